//! The queries as loops over the whole input on one thread. The engines must agree with these.

use foldhash::HashMap;

use super::{
    Bid, Events, SLIDE, bid, in_euros, is_watched, local_seller, sale, sale_in_category, seller,
    time,
};
use crate::data::WINDOW;
use crate::digest::Digest;

fn bids(events: Events) -> impl Iterator<Item = Bid> {
    events.iter().filter_map(bid)
}

/// Every bid.
pub fn q0(events: Events) -> Digest {
    Digest::of(bids(events))
}

/// Every bid, in euros.
pub fn q1(events: Events) -> Digest {
    Digest::of(bids(events).map(in_euros))
}

/// The bids for a few auctions.
pub fn q2(events: Events) -> Digest {
    Digest::of(bids(events).filter(is_watched))
}

/// The auctions in one category whose sellers are in three states.
pub fn q3(events: Events) -> Digest {
    let sellers: HashMap<_, _> = events.iter().filter_map(local_seller).collect();
    let sales = events.iter().filter_map(sale_in_category);
    Digest::of(sales.filter_map(|(seller, auction)| Some((sellers.get(&seller)?, auction))))
}

/// The most bids that an auction got in each sliding window, and the last auction that got them.
pub fn q5(events: Events) -> Digest {
    let mut windows = HashMap::<i64, HashMap<usize, u64>>::default();
    for bid in bids(events) {
        for back in 0..WINDOW / SLIDE {
            let counts = windows.entry(bid.time / SLIDE - back).or_default();
            *counts.entry(bid.auction).or_default() += 1;
        }
    }
    let hottest = |counts: &HashMap<usize, u64>| counts.iter().map(|(&id, &n)| (n, id)).max();
    Digest::of(windows.values().filter_map(hottest))
}

/// The highest bid in each tumbling window.
pub fn q7(events: Events) -> Digest {
    let mut highest = HashMap::default();
    for bid in bids(events) {
        let best = highest.entry(bid.time / WINDOW).or_insert(bid);
        *best = bid.max(*best);
    }
    Digest::of(highest.values())
}

/// The auctions that were opened in the tumbling window in which their sellers joined.
pub fn q8(events: Events) -> Digest {
    let windows = events.chunk_by(|a, b| time(&a) / WINDOW == time(&b) / WINDOW);
    let join = |window: Events| {
        let names: HashMap<_, _> = window.iter().filter_map(seller).collect();
        let sales = window.iter().filter_map(sale);
        Digest::of(sales.filter_map(|(seller, auction)| Some((names.get(&seller)?, auction))))
    };
    windows.map(join).sum()
}

/// The bidder, start and number of bids of each session.
pub fn q11(events: Events) -> Digest {
    let (mut sessions, mut digest) = (HashMap::default(), Digest::default());
    for Bid { bidder, time, .. } in bids(events) {
        let (start, latest, count) = sessions.entry(bidder).or_insert((time, time, 0_u64));
        if time > *latest + WINDOW {
            digest.extend([(bidder, *start, *count)]);
            (*start, *count) = (time, 0);
        }
        (*latest, *count) = (time, *count + 1);
    }
    digest.extend(sessions.into_iter().map(|(bidder, (start, _, count))| (bidder, start, count)));
    digest
}
