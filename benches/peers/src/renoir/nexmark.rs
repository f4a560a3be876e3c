//! Nexmark on renoir. Query 11 is missing: renoir's sessions follow the wall clock.

use std::hash::Hash;

use renoir::operator::Operator;
use renoir::{Stream, StreamContext};

use super::aligned::Aligned;
use super::{context, source, watermarks};
use crate::data::WINDOW;
use crate::digest::{Digest, Tally};
use crate::nexmark::{
    Event, Events, PARALLELISM, SLIDE, bid, in_euros, is_watched, local_seller, sale,
    sale_in_category, seller, share, time,
};

/// See [`q0`](crate::nexmark::sequential::q0).
pub fn q0(events: Events) -> Digest {
    run(|context| read(context, events).filter_map(bid))
}

/// See [`q1`](crate::nexmark::sequential::q1).
pub fn q1(events: Events) -> Digest {
    run(|context| read(context, events).filter_map(bid).map(in_euros))
}

/// See [`q2`](crate::nexmark::sequential::q2).
pub fn q2(events: Events) -> Digest {
    run(|context| read(context, events).filter_map(bid).filter(is_watched))
}

/// See [`q3`](crate::nexmark::sequential::q3).
pub fn q3(events: Events) -> Digest {
    run(|context| {
        let sellers = read(context, events).filter_map(local_seller);
        let sales = read(context, events).filter_map(sale_in_category);
        let pairs = sellers.join(sales, |seller| seller.0, |sale| sale.0);
        pairs.drop_key().map(|(seller, sale)| (seller.1, sale.1))
    })
}

/// See [`q5`](crate::nexmark::sequential::q5).
pub fn q5(events: Events) -> Digest {
    run(|context| {
        read_timed(context, events)
            .filter_map(|event| Some(bid(event)?.auction))
            .group_by(|&auction| auction)
            .window(Aligned { size: WINDOW, slide: SLIDE })
            .count()
            .unkey()
            .map(|(auction, count)| (count as u64, auction))
            .window_all(Aligned::tumbling(SLIDE))
            .max()
            .drop_key()
    })
}

/// See [`q7`](crate::nexmark::sequential::q7). Each subtask finds its own highest bid first.
pub fn q7(events: Events) -> Digest {
    run(|context| {
        let bids = read_timed(context, events).filter_map(bid);
        let local = bids.key_by(|_| ()).window(Aligned::tumbling(WINDOW)).max().drop_key();
        local.window_all(Aligned::tumbling(WINDOW)).max().drop_key()
    })
}

/// See [`q8`](crate::nexmark::sequential::q8).
pub fn q8(events: Events) -> Digest {
    run(|context| {
        let sellers = read_timed(context, events).filter_map(seller).group_by(|seller| seller.0);
        let sales = read_timed(context, events).filter_map(sale).group_by(|sale| sale.0);
        let pairs = sellers.window_join(Aligned::tumbling(WINDOW), sales);
        pairs.drop_key().map(|(seller, sale)| (seller.1, sale.1))
    })
}

fn run<O>(query: impl FnOnce(&StreamContext) -> Stream<O>) -> Digest
where
    O: Operator<Out: Hash> + 'static,
{
    let (context, tally) = (context(PARALLELISM), Tally::default());
    query(&context).for_each(tally.sink());
    context.execute_blocking();
    tally.total()
}

fn read(
    context: &StreamContext,
    events: Events,
) -> Stream<impl Operator<Out = &'static Event> + use<>> {
    source(context, move |subtask| share(events, subtask))
}

fn read_timed(
    context: &StreamContext,
    events: Events,
) -> Stream<impl Operator<Out = &'static Event> + use<>> {
    read(context, events).add_timestamps(time, watermarks())
}
