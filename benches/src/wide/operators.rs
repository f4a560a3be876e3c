//! Operators without keys.

use std::hash::Hash;
use std::hint::black_box;
use std::mem;
use std::num::TryFromIntError;

use catchment::{DataStream, Either, OutputTag};
use catchment_peers::containers::Timed;
use catchment_peers::data::{Load, keep};
use catchment_peers::digest::Digest;
use catchment_peers::hand::{Forward, added_by, scatter};

use super::{total, twins};
use crate::streams::{digest, environment, numbers};
use crate::workload::{CATCHMENT, timed};
use crate::{Section, Target, Workload};

const ODD: OutputTag<u64> = OutputTag::new("odd");

const LOOP: &str = "a plain loop";
const WITHOUT: &str = "the job without it";

/// A workload whose plain loop is an expression over a batch's numbers.
macro_rules! local {
    ($name:expr, $load:expr, $catchment:expr, |$numbers:ident| $hand:expr) => {
        operator($name, $load, $catchment, |input, [out, _]| {
            let $numbers = input.iter().copied();
            out.extend($hand);
        })
    };
}

pub(super) fn section(load: Load) -> Section {
    let workloads = vec![
        local!("map", load, |s| s.map(stir), |n| n.map(stir)),
        local!("try_map", load, |s| s.try_map(signed), |n| n.map(|n| signed(n).unwrap())),
        local!("filter", load, |s| s.filter(keep), |n| n.filter(keep)),
        local!("filter_map", load, |s| s.filter_map(kept), |n| n.filter_map(kept)),
        local!("flat_map", load, |s| s.flat_map(both), |n| n.flat_map(both)),
        local!("flat_map_into", load, |s| s.flat_map_into(|n, out| out.extend(both(n))), |n| {
            n.flat_map(both)
        }),
        local!("inspect", load, |s| s.inspect(look), |n| n.inspect(look)),
        local!("process", load, |s| s.process(|n, cx| cx.push(stir(n))), |n| n.map(stir)),
        local!("process_with", load, with_resource, |n| n.map(stir)),
        local!("fork_and_union", load, |s| s.clone().map(stir).union(s), |n| n.flat_map(both)),
        operator("side_output", load, split, |input, [evens, odds]| {
            input.iter().for_each(|&n| if n % 2 == 0 { evens.push(stir(n)) } else { odds.push(n) });
        }),
        connect(load),
        exchange("rebalance", load, DataStream::rebalance, |load| {
            deal(load, |number, nth, buffers| buffers[nth & (buffers.len() - 1)].push(number))
        }),
        exchange("broadcast", load, DataStream::broadcast, |load| {
            deal(load, |number, _, buffers| buffers.iter_mut().for_each(|b| b.push(number)))
        }),
        chain::<1>(load),
        chain::<2>(load),
        chain::<5>(load),
        chain::<10>(load),
        chain::<20>(load),
    ];
    Section {
        title: "Operators",
        method: "Here and in the next five tables, a job runs at parallelism 2 beside hand-written \
                 threads, and both hash their results as they come. These take eight million \
                 `u64`s. What an operator adds to the job without it is set against one plain loop \
                 from `Vec` to `Vec`, over batches of 4,096. A chain is that many `map`s of one \
                 multiplication each, and as many loops.",
        workloads,
    }
}

fn operator<U: Hash + Send + 'static>(
    name: &str,
    load: Load,
    catchment: fn(DataStream<u64>) -> DataStream<U>,
    pass: fn(&mut Vec<u64>, &mut [Vec<U>; 2]),
) -> Workload {
    let job = move || digest(catchment(numbers(&environment(load), load)));
    added(name, load, job, move || added_by(load, pass))
}

/// Sets what `job` adds to a source and a sink against a plain loop.
fn added(
    name: &str,
    load: Load,
    job: impl Fn() -> Digest + 'static,
    plain_loop: impl Fn() -> Timed + 'static,
) -> Workload {
    Workload::per_record(format!("wide/operator/{name}"), load.records)
        .with(LOOP, plain_loop)
        .with(CATCHMENT, move || timed(&job))
        .with(WITHOUT, move || timed(|| digest(numbers(&environment(load), load))))
        .partial()
        .target(Target::Adds { factor: 1.25, base: WITHOUT, rival: LOOP })
}

fn exchange(
    name: &str,
    load: Load,
    catchment: fn(DataStream<u64>) -> DataStream<u64>,
    hand: fn(Load) -> Digest,
) -> Workload {
    let job = move |load| digest(catchment(numbers(&environment(load), load)));
    twins(&format!("operator/{name}"), load, job, hand)
}

fn chain<const LENGTH: usize>(load: Load) -> Workload {
    let maps = |stream| (0..LENGTH).fold(stream, |stream: DataStream<u64>, _| stream.map(stir));
    operator(&format!("chain={LENGTH:02}"), load, maps, |input, [out, _]| {
        for _ in 0..LENGTH {
            out.extend(input.drain(..).map(stir));
            mem::swap(input, black_box(out));
        }
        mem::swap(input, out);
    })
}

fn with_resource(numbers: DataStream<u64>) -> DataStream<u64> {
    numbers.process_with(|_, _| "0".parse::<u64>(), |&mut offset, n, cx| cx.push(stir(n) + offset))
}

fn split(numbers: DataStream<u64>) -> DataStream<u64> {
    let evens = numbers.flat_map_into(|n, out| match n % 2 {
        0 => out.push(stir(n)),
        _ => out.push_to(ODD, n),
    });
    evens.side_output(ODD).union(evens)
}

fn connect(load: Load) -> Workload {
    let half = Load { records: load.records / 2, ..load };
    let job = move || {
        let env = environment(half);
        digest(numbers(&env, half).connect(numbers(&env, half)).map(|record| match record {
            Either::Left(n) => stir(n),
            Either::Right(n) => n,
        }))
    };
    added("connect", load, job, move || {
        let left = added_by(half, |input, [out, _]| out.extend(input.drain(..).map(stir)));
        let right = added_by(half, |input, [out, _]| out.append(input));
        (left.0 + right.0, total(vec![left.1, right.1]))
    })
}

fn deal(load: Load, place: impl Fn(u64, usize, &mut [Vec<u64>]) + Sync) -> Digest {
    total(scatter(load.parallelism, |thread| load.numbers(thread), place, |_| 0, || Forward))
}

/// A step that cannot be merged with the next.
fn stir(n: u64) -> u64 {
    n.rotate_left(17).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

fn signed(n: u64) -> Result<i64, TryFromIntError> {
    n.try_into()
}

fn kept(n: u64) -> Option<u64> {
    keep(&n).then(|| stir(n))
}

fn both(n: u64) -> [u64; 2] {
    [n, stir(n)]
}

fn look(n: &u64) {
    black_box(*n);
}
