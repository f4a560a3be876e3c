//! Operators without keys.

use std::hash::Hash;
use std::hint::black_box;
use std::num::TryFromIntError;

use catchment::{DataStream, Either, OutputTag};
use catchment_peers::data::{Load, keep};
use catchment_peers::digest::Digest;
use catchment_peers::hand::{Forward, on_threads, scatter};

use super::{total, twins};
use crate::streams::{digest, environment, numbers};
use crate::{Section, Workload};

const ODD: OutputTag<u64> = OutputTag::new("odd");

/// A workload whose twin is an expression over one thread's numbers.
macro_rules! local {
    ($name:expr, $load:expr, $catchment:expr, |$numbers:ident| $hand:expr) => {
        operator($name, $load, $catchment, |load| {
            total(on_threads(0..load.parallelism, |thread| {
                let $numbers = load.numbers(thread);
                Digest::of($hand)
            }))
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
        local!("fork_and_union", load, |s| s.clone().map(stir).union(s), |n| n.flat_map(both)),
        local!("side_output", load, split, |n| n.map(|n| if n % 2 == 0 { stir(n) } else { n })),
        connect(load),
        operator("rebalance", load, DataStream::rebalance, |load| {
            deal(load, |number, nth, buffers| buffers[nth & (buffers.len() - 1)].push(number))
        }),
        operator("broadcast", load, DataStream::broadcast, |load| {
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
                 threads that do the same work, and both hash their results as they come. These \
                 take eight million `u64`s. Most twins are one loop that the compiler fuses, and a \
                 chain is that many `map`s of one multiplication each.",
        workloads,
    }
}

fn operator<U: Hash + Send + 'static>(
    name: &str,
    load: Load,
    catchment: fn(DataStream<u64>) -> DataStream<U>,
    hand: fn(Load) -> Digest,
) -> Workload {
    let job = move |load| digest(catchment(numbers(&environment(load), load)));
    twins(&format!("operator/{name}"), load, job, hand)
}

fn chain<const LENGTH: usize>(load: Load) -> Workload {
    let maps = |stream| (0..LENGTH).fold(stream, |stream: DataStream<u64>, _| stream.map(stir));
    local!(&format!("chain={LENGTH:02}"), load, maps, |numbers| {
        numbers.map(|n| (0..LENGTH).fold(n, |n, _| stir(n)))
    })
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
    let job = move |_| {
        let env = environment(half);
        digest(numbers(&env, half).connect(numbers(&env, half)).map(|record| match record {
            Either::Left(n) => stir(n),
            Either::Right(n) => n,
        }))
    };
    let thread =
        move |thread| Digest::of(half.numbers(thread).map(stir).chain(half.numbers(thread)));
    twins("operator/connect", load, job, move |_| total(on_threads(0..half.parallelism, thread)))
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
