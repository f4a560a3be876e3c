//! A resource for each thread: a table of prices, which is parsed when the thread starts.

use std::num::ParseIntError;

use foldhash::HashMap;

use super::on_threads;
use crate::data::{Event, Load, mix};
use crate::digest::Digest;

/// The price of each key. It stands for a connection or a cache, and so is not `Clone`.
#[derive(Debug)]
pub struct Prices(HashMap<u64, u64>);

impl Prices {
    /// Parses a price for each of the load's keys.
    ///
    /// # Errors
    /// If one is not a number.
    pub fn open(load: Load) -> Result<Self, ParseIntError> {
        let price = |key| Ok((key, (mix(key) % 10_000).to_string().parse()?));
        (0..load.keys).map(price).collect::<Result<_, _>>().map(Self)
    }

    /// An event's key and what it costs, if the key has a price.
    #[inline]
    pub fn bill(&self, event: Event) -> Option<(u64, u64)> {
        self.0.get(&event.key).map(|price| (event.key, price * event.value))
    }
}

/// Bills each of the load's events.
pub fn bills(load: Load) -> Vec<Digest> {
    on_threads(0..load.parallelism, |thread| {
        let prices = Prices::open(load).unwrap();
        Digest::of(load.events(thread).filter_map(|event| prices.bill(event)))
    })
}
