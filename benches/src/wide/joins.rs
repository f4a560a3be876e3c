//! Operators with two inputs.

use std::hash::Hash;
use std::hint::black_box;

use catchment::{DataStream, Either, Watermarks};
use catchment_peers::data::{Event, Load};
use catchment_peers::digest::Digest;
use catchment_peers::hand::{
    AsOfJoin, CoGroups, Group, IntervalJoin, OuterJoin, PerKey, Stage, on_threads, shuffle,
};

use super::{total, twins};
use crate::streams::{TUMBLING, by_key, digest, environment, numbers};
use crate::{Section, Workload};

const REACH: i64 = 50;

pub(super) fn section(load: Load) -> Section {
    let sparse = Load { keys: 100_000, ..load };
    Section {
        title: "Two inputs",
        method: "A million events on each side. The as-of and interval joins have 1,000 keys, and the latter \
                 reach 50 ms each way; the window join and co-group have 100,000 keys.",
        workloads: vec![
            connect(load),
            join(
                "interval",
                load,
                |l, r| {
                    let pairs = by_key(l).interval_join(by_key(r), -REACH..=REACH);
                    pairs.apply(|l, r| (l.value, r.value))
                },
                || IntervalJoin::new(REACH),
            ),
            left_outer(load),
            right_outer(load),
            full_outer(load),
            as_of(load),
            window_join(sparse),
            co_group(sparse),
            broadcast_state(load),
        ],
    }
}

fn join<U: Hash + Send + 'static, S: Stage<Event, Out = U>>(
    name: &str,
    load: Load,
    catchment: fn(DataStream<Event>, DataStream<Event>) -> DataStream<U>,
    stage: impl Fn() -> S + Sync + 'static,
) -> Workload {
    let job = move |load: Load| {
        let env = environment(load);
        let [left, right] = [0, 1].map(|side| {
            let events = env.generate(move |subtask, _| load.side(side, subtask));
            events.assign_timestamps(|event| event.time, Watermarks::monotonic())
        });
        digest(catchment(left, right))
    };
    twins(&format!("join/{name}"), load, job, move |load| {
        let both = |thread| load.side(0, thread).zip(load.side(1, thread)).flat_map(<[_; 2]>::from);
        total(shuffle(load.parallelism, both, |e| e.key, |e| e.time, &stage))
    })
}

/// Counts each key's events on each side.
fn connect(load: Load) -> Workload {
    fn count(counts: &mut [u64; 2], event: Event) -> Option<(u64, usize, u64)> {
        counts[event.side()] += 1;
        Some((event.key, event.side(), counts[event.side()]))
    }
    join(
        "connect",
        load,
        |left, right| {
            by_key(left).connect(by_key(right)).process(|counts: &mut Option<_>, record, cx| {
                let (Either::Left(event) | Either::Right(event)) = record;
                cx.extend(count(counts.get_or_insert_default(), event));
            })
        },
        || PerKey::new(Event::key, count),
    )
}

fn values(sides: [Option<&Event>; 2]) -> [Option<u64>; 2] {
    sides.map(|side| side.map(|event| event.value))
}

fn left_outer(load: Load) -> Workload {
    join(
        "left_outer",
        load,
        |left, right| {
            let pairs = by_key(left).interval_join(by_key(right), -REACH..=REACH);
            pairs.left_outer(|l, r| values([Some(l), r]))
        },
        || OuterJoin::new(REACH, [true, false]),
    )
}

fn right_outer(load: Load) -> Workload {
    join(
        "right_outer",
        load,
        |left, right| {
            let pairs = by_key(left).interval_join(by_key(right), -REACH..=REACH);
            pairs.right_outer(|l, r| values([l, Some(r)]))
        },
        || OuterJoin::new(REACH, [false, true]),
    )
}

fn full_outer(load: Load) -> Workload {
    join(
        "full_outer",
        load,
        |left, right| {
            let pairs = by_key(left).interval_join(by_key(right), -REACH..=REACH);
            pairs.full_outer(|l, r| values([l, r]))
        },
        || OuterJoin::new(REACH, [true, true]),
    )
}

fn as_of(load: Load) -> Workload {
    join(
        "as_of",
        load,
        |l, r| by_key(l).as_of_join(by_key(r)).apply(|l, r| (l.value, r.map(|r| r.time))),
        AsOfJoin::default,
    )
}

/// Every pair of a left and a right value.
struct Pairs;

impl Group for Pairs {
    type Out = (u64, u64);

    fn fire(&self, _: u64, _: i64, [left, right]: [&[Event]; 2], out: &mut impl Extend<Self::Out>) {
        out.extend(left.iter().flat_map(|l| right.iter().map(|r| (l.value, r.value))));
    }
}

fn window_join(load: Load) -> Workload {
    join(
        "window",
        load,
        |l, r| by_key(l).connect(by_key(r)).window(TUMBLING).join(|l, r| (l.value, r.value)),
        || CoGroups::new(Pairs),
    )
}

/// The sum of each side's values.
struct Sums;

impl Group for Sums {
    type Out = (u64, i64, [u64; 2]);

    fn fire(&self, key: u64, start: i64, sides: [&[Event]; 2], out: &mut impl Extend<Self::Out>) {
        out.extend([(key, start, sides.map(|side| side.iter().map(|event| event.value).sum()))]);
    }
}

fn co_group(load: Load) -> Workload {
    join(
        "co_group",
        load,
        |left, right| {
            let windows = by_key(left).connect(by_key(right)).window(TUMBLING);
            windows.co_group(|key, window, l, r, out| Sums.fire(key, window.start(), [l, r], out))
        },
        || CoGroups::new(Sums),
    )
}

/// Each number looks up one of a few rules. Rules and numbers race, so the rule is not emitted.
fn broadcast_state(load: Load) -> Workload {
    const RULES: usize = 16;
    fn consult(rules: &[usize; RULES], number: u64) -> u64 {
        black_box(rules[number as usize % RULES]);
        number
    }
    let job = |load| {
        let env = environment(load);
        let learn = |rules: &mut [usize; RULES], rule: usize| rules[rule] = rule;
        let both = numbers(&env, load).connect_broadcast(env.from_data(0..RULES), learn);
        digest(both.process(|number, cx| cx.push(consult(cx.broadcast_state(), number))))
    };
    twins("join/broadcast_state", load, job, |load| {
        let rules = black_box(std::array::from_fn(|rule| rule));
        let thread = |thread| Digest::of(load.numbers(thread).map(|n| consult(&rules, n)));
        total(on_threads(0..load.parallelism, thread))
    })
}
