//! Nexmark's events, and the parts of its queries that every contender shares.

pub mod sequential;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
pub use nexmark::event::Event;
use serde::{Deserialize, Serialize};

/// The number of subtasks.
pub const PARALLELISM: usize = 2;
/// The slide of query 5, in milliseconds.
pub const SLIDE: i64 = 2_000;

/// All the events, in order of time.
pub type Events = &'static [Event];

/// The generator's first `count` events, with its default settings and a fixed start.
pub fn generate(count: u64) -> Events {
    let config = NexmarkConfig { base_time: 1_700_000_000_000, ..NexmarkConfig::default() };
    Vec::from_iter(EventGenerator::new(config).take(count as usize)).leak()
}

/// The events that one subtask reads.
#[inline]
pub fn share(events: Events, subtask: usize) -> impl Iterator<Item = &'static Event> + Send {
    events.chunks(1024).skip(subtask).step_by(PARALLELISM).flatten()
}

/// An event's time.
#[inline]
pub fn time(event: &&Event) -> i64 {
    event.timestamp() as i64
}

/// The columns of a bid that the queries use. Bids are ordered by price first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Bid {
    /// The amount.
    pub price: usize,
    /// What it is for.
    pub auction: usize,
    /// Who made it.
    pub bidder: usize,
    /// When, in milliseconds.
    pub time: i64,
}

/// A person's id, and some of their details.
pub type Seller<Details> = (usize, Details);
/// The id of an auction's seller, and that of the auction.
pub type Sale = (usize, usize);

/// Query 0: the event, if it is a bid.
#[inline]
pub fn bid(event: &Event) -> Option<Bid> {
    let Event::Bid(bid) = event else { return None };
    Some(Bid { price: bid.price, auction: bid.auction, bidder: bid.bidder, time: time(&event) })
}

/// Query 1: the bid in another currency.
#[inline]
pub fn in_euros(bid: Bid) -> Bid {
    Bid { price: bid.price * 908 / 1000, ..bid }
}

/// Query 2: whether the bid is for one of a few auctions.
#[inline]
pub fn is_watched(bid: &Bid) -> bool {
    bid.auction.is_multiple_of(123)
}

/// Query 3: the name, city and state of a person in one of three states.
#[inline]
pub fn local_seller(event: &Event) -> Option<Seller<[String; 3]>> {
    let Event::Person(person) = event else { return None };
    let details = || [&person.name, &person.city, &person.state].map(String::clone);
    ["or", "id", "ca"].contains(&&*person.state).then(|| (person.id, details()))
}

/// Query 3: an auction in category 10.
#[inline]
pub fn sale_in_category(event: &Event) -> Option<Sale> {
    sale(event).filter(|_| matches!(event, Event::Auction(auction) if auction.category == 10))
}

/// Query 8: the name of any person.
#[inline]
pub fn seller(event: &Event) -> Option<Seller<String>> {
    let Event::Person(person) = event else { return None };
    Some((person.id, person.name.clone()))
}

/// Query 8: any auction.
#[inline]
pub fn sale(event: &Event) -> Option<Sale> {
    let Event::Auction(auction) = event else { return None };
    Some((auction.seller, auction.id))
}
