//! Nexmark's queries. `catchment_peers::nexmark::sequential` says what each one answers.

use std::cell::LazyCell;
use std::rc::Rc;

use catchment::windows::{Session, Sliding, Tumbling};
use catchment::{DataStream, Either, Environment, Watermarks};
use catchment_peers::data::WINDOW;
use catchment_peers::digest::Digest;
use catchment_peers::nexmark::{
    Event, Events, PARALLELISM, SLIDE, bid, generate, in_euros, is_watched, local_seller, sale,
    sale_in_category, seller, sequential, share, time,
};
use catchment_peers::renoir::nexmark as renoir;

use crate::streams::{TUMBLING, digest, millis};
use crate::workload::{CATCHMENT, timed};
use crate::{Scale, Section, Target, Workload};

type Query = fn(Events) -> Digest;

pub(crate) fn section(scale: Scale) -> Section {
    let queries: [(u32, Query, Query, Option<Query>); 8] = [
        (0, sequential::q0, q0, Some(renoir::q0)),
        (1, sequential::q1, q1, Some(renoir::q1)),
        (2, sequential::q2, q2, Some(renoir::q2)),
        (3, sequential::q3, q3, Some(renoir::q3)),
        (5, sequential::q5, q5, Some(renoir::q5)),
        (7, sequential::q7, q7, Some(renoir::q7)),
        (8, sequential::q8, q8, Some(renoir::q8)),
        (11, sequential::q11, q11, None),
    ];
    let count = scale.of(2_000_000);
    let events = Rc::new(LazyCell::new(move || generate(count)));
    let contender = |query: Query| {
        let events = Rc::clone(&events);
        move || {
            let events: Events = **events;
            timed(|| query(events))
        }
    };
    let workloads = queries.map(|(number, sequential, catchment, renoir)| {
        let workload = Workload::per_record(format!("nexmark/q{number:02}"), count)
            .reading(&events)
            .with("sequential", contender(sequential))
            .with(CATCHMENT, contender(catchment));
        let Some(renoir) = renoir else { return workload };
        // The first three do little but read the events.
        let factor = if number < 3 { 1.0 } else { 2.0 };
        workload.with("renoir", contender(renoir)).target(Target::Faster(factor, &["renoir"]))
    });
    Section {
        title: "Nexmark",
        method: "Two million events from the `nexmark` crate are generated before the clock \
                 starts. Two subtasks read alternate blocks of 1,024 events by reference, and a query copies the \
                 columns that it needs; a join reads the events once for each side. Results are \
                 hashed as they come, and checked against loops on one thread. renoir runs on the \
                 aligned windows of the jobs above, and has no event-time sessions for query 11.",
        workloads: workloads.into(),
    }
}

fn read(env: &Environment, events: Events) -> DataStream<&'static Event> {
    env.set_parallelism(PARALLELISM).generate(move |subtask, _| share(events, subtask))
}

/// The millisecond of slack keeps a session open for a bid that comes just as it ends.
fn read_timed(env: &Environment, events: Events) -> DataStream<&'static Event> {
    read(env, events).assign_timestamps(time, Watermarks::bounded_out_of_orderness(millis(1)))
}

fn q0(events: Events) -> Digest {
    digest(read(&Environment::new(), events).filter_map(bid))
}

fn q1(events: Events) -> Digest {
    digest(read(&Environment::new(), events).filter_map(bid).map(in_euros))
}

fn q2(events: Events) -> Digest {
    digest(read(&Environment::new(), events).filter_map(bid).filter(is_watched))
}

fn q3(events: Events) -> Digest {
    /// A seller's details, and the auctions that came before them.
    type State = (Option<[String; 3]>, Vec<usize>);

    let env = Environment::new();
    let sellers = read(&env, events).filter_map(local_seller).key_by(|seller| seller.0);
    let sales = read(&env, events).filter_map(sale_in_category).key_by(|sale| sale.0);
    digest(sellers.connect(sales).process(|state: &mut Option<State>, record, cx| {
        let (details, auctions) = state.get_or_insert_default();
        match record {
            Either::Left(seller) => *details = Some(seller.1),
            Either::Right(sale) => auctions.push(sale.1),
        }
        if let Some(details) = details {
            cx.extend(auctions.drain(..).map(|auction| (details.clone(), auction)));
        }
    }))
}

fn q5(events: Events) -> Digest {
    let hottest = read_timed(&Environment::new(), events)
        .filter_map(|event| Some(bid(event)?.auction))
        .key_by(|&auction| auction)
        .window(Sliding::of(millis(WINDOW), millis(SLIDE)))
        .count()
        .map(|count| (count.value, count.key))
        .window_all(Tumbling::of(millis(SLIDE)))
        .reduce(Ord::max);
    digest(hottest)
}

fn q7(events: Events) -> Digest {
    let mut highest = (i64::MIN, 0);
    // As on renoir, each subtask weeds out its own bids first.
    let bids = read(&Environment::new(), events).filter_map(move |event| {
        let bid = bid(event)?;
        let rank = (bid.time / WINDOW, bid.price);
        highest = highest.max(rank);
        (rank == highest).then_some(bid)
    });
    let bids = bids.assign_timestamps(|bid| bid.time, Watermarks::monotonic());
    digest(bids.window_all(TUMBLING).reduce(Ord::max))
}

fn q8(events: Events) -> Digest {
    let env = Environment::new();
    let sellers = read_timed(&env, events).filter_map(seller).key_by(|seller| seller.0);
    let sales = read_timed(&env, events).filter_map(sale).key_by(|sale| sale.0);
    digest(sellers.connect(sales).window(TUMBLING).join(|seller, sale| (seller.1.clone(), sale.1)))
}

fn q11(events: Events) -> Digest {
    let sessions = read_timed(&Environment::new(), events)
        .filter_map(|event| Some(bid(event)?.bidder))
        .key_by(|&bidder| bidder)
        .window(Session::with_gap(millis(WINDOW)))
        .count();
    digest(sessions.map(|session| (session.key, session.window.start(), session.value)))
}
