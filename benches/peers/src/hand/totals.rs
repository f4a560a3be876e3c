//! One result per key at the end.

use foldhash::HashMap;

use super::{Stage, shuffle};
use crate::data::Load;
use crate::digest::Digest;

/// Each thread sums its own events' values by key, and only the sums are routed and merged.
pub fn totals(load: Load) -> Vec<Digest> {
    let own_totals = |thread| {
        let mut totals = Totals::default();
        load.events(thread).for_each(|event| totals.add(event.key, event.value));
        totals.0.into_iter()
    };
    shuffle(load.parallelism, own_totals, |total| total.0, |_| 0, Totals::default)
}

#[derive(Default)]
struct Totals(HashMap<u64, u64>);

impl Totals {
    #[inline]
    fn add(&mut self, key: u64, value: u64) {
        *self.0.entry(key).or_default() += value;
    }
}

impl Stage<(u64, u64)> for Totals {
    type Out = (u64, u64);

    #[inline]
    fn record(&mut self, (key, value): (u64, u64), _: &mut impl Extend<Self::Out>) {
        self.add(key, value);
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        if time == i64::MAX {
            out.extend(self.0.drain());
        }
    }
}
