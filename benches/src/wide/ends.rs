//! Sources, and the ways of collecting.

use std::thread;

use catchment::{CollectIter, Collector, DataStream, Environment, Input};
use catchment_peers::data::Load;
use catchment_peers::digest::Digest;
use catchment_peers::hand::{in_batches, on_threads, one_by_one};

use super::{total, twins, twins_within};
use crate::Section;
use crate::streams::{collect, digest, environment, numbers};

pub(super) fn section(load: Load) -> Section {
    let single = Load { records: load.records / 4, parallelism: 1, ..load };
    let stream = |load| numbers(&environment(load), load);
    let in_place = |load: Load| {
        total(on_threads(0..load.parallelism, |thread| Digest::of(load.numbers(thread))))
    };
    let batches = |load: Load| in_batches((0..load.parallelism).map(|t| load.numbers(t)));
    let records = |load: Load| one_by_one(load.numbers(0));
    let workloads = vec![
        twins("source/generate", load, move |load| digest(stream(load)), in_place),
        twins(
            "source/from_sequence",
            load,
            |load| digest(environment(load).from_sequence(0..load.records)),
            |load| total(on_threads(0..load.parallelism, |t| Digest::of(load.indices(t)))),
        ),
        twins(
            "source/from_data",
            single,
            |load| digest(Environment::new().from_data(load.numbers(0))),
            |load| total(on_threads([Vec::from_iter(load.numbers(0))], Digest::of)),
        ),
        twins(
            "source/from_iter",
            single,
            |load| digest(Environment::new().from_iter(load.numbers(0))),
            records,
        ),
        twins(
            "source/input_send",
            single,
            |load| fed(move |input| load.numbers(0).for_each(|n| input.send(n).unwrap())),
            records,
        ),
        twins(
            "source/input_send_batch",
            single,
            |load| {
                fed(move |input| {
                    let (mut numbers, mut batch) = (load.numbers(0).peekable(), Vec::new());
                    while numbers.peek().is_some() {
                        batch.extend(numbers.by_ref().take(4096));
                        input.send_batch(&mut batch).unwrap();
                    }
                })
            },
            batches,
        ),
        twins(
            "collect/sink_to",
            load,
            move |load| Digest::of(collect(stream(load)).iter()),
            |load| {
                let parts = on_threads(0..load.parallelism, |t| Vec::from_iter(load.numbers(t)));
                Digest::of(parts.iter().flatten())
            },
        ),
        twins_within(1.0, "collect/collect_async", load, move |load| live(stream(load)), batches),
        twins("collect/collector", load, move |load| through_collector(stream(load)), batches),
        twins(
            "collect/execute_and_collect",
            load,
            move |load| read(stream(load).execute_and_collect().unwrap()),
            batches,
        ),
        twins(
            "collect/try_to_vec",
            load,
            move |load| {
                Digest::of(stream(load).execute_and_collect().unwrap().try_to_vec().unwrap())
            },
            |load| {
                let parts = on_threads(0..load.parallelism, |t| Vec::from_iter(load.numbers(t)));
                Digest::of(parts.concat())
            },
        ),
    ];
    Section {
        title: "Sources and ways of collecting",
        method: "Eight million `u64`s, or two million from the sources that have one subtask. \
                 `from_iter` and `Input::send` pass each record on before the next, so their twin \
                 sends single records over a channel. The twins of live outputs send batches.",
        workloads,
    }
}

/// Runs a job whose input another thread feeds.
fn fed(feed: impl FnOnce(Input<u64>) + Send) -> Digest {
    let (input, numbers) = Environment::new().input();
    thread::scope(|scope| {
        scope.spawn(|| feed(input));
        digest(numbers)
    })
}

fn read(output: CollectIter<u64>) -> Digest {
    Digest::of(output.map(Result::unwrap))
}

fn live(numbers: DataStream<u64>) -> Digest {
    let (env, output) = (numbers.environment().clone(), numbers.collect_async());
    env.execute_async().unwrap();
    read(output)
}

fn through_collector(numbers: DataStream<u64>) -> Digest {
    let (env, collector) = (numbers.environment().clone(), Collector::new());
    numbers.collect_async_into(&collector);
    env.execute_async().unwrap();
    read(collector.into_output().unwrap())
}
