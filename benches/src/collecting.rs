//! Pushing to a sink, looking at it, and reading a live output.

use std::hint::black_box;
use std::sync::Arc;

use catchment::{CollectingSink, Environment};
use catchment_peers::containers::{self, SNAPSHOTS, StartingLine, Timed, sum_in_a_loop};
use catchment_peers::digest::Digest;

use crate::workload::{CATCHMENT, timed};
use crate::{Scale, Section, Target, Unit, Workload};

const SIZES: [(&str, u64); 2] = [("200k", 200_000), ("10m", 10_000_000)];
const CONTAINERS: &[&str] = &["std Mutex", "parking_lot", "SegQueue", "boxcar", "orx bag"];

pub(crate) fn sections(scale: Scale) -> Vec<Section> {
    let pushes = SIZES.iter().flat_map(|&(size, elements)| {
        [1, 2, 8].map(|threads| push(size, scale.of(elements), threads))
    });
    let million = scale.of(1_000_000);
    vec![
        Section {
            title: "Pushing",
            method: "Threads push `u64`s into a container that starts empty, and are running \
                     before the clock starts. A figure is the elapsed time over all elements. \
                     `sink.push` and the shared containers keep the order of arrival.",
            workloads: pushes.collect(),
        },
        Section {
            title: "Snapshots",
            method: "A container holds a million `u64`s. The peers have to copy them to give a \
                     view that later pushes and clears leave alone. Reading adds them up, with a \
                     `for` loop or with `sum`.",
            workloads: vec![
                snapshot(million),
                read(
                    "for",
                    million,
                    |n| sum_in_a_loop(n.iter().copied()),
                    |n| sum_in_a_loop(n.iter().copied()),
                ),
                read("sum", million, |n| n.iter().sum(), |n| n.iter().sum()),
            ],
        },
        Section {
            title: "Reading a live output",
            method: "One thread writes `u64`s, and another adds them up in a `for` loop. Both are \
                     running before the clock starts. The channels hold 16,384 records.",
            workloads: SIZES.map(|(size, elements)| live(size, scale.of(elements))).into(),
        },
    ]
}

fn push(size: &str, elements: u64, threads: usize) -> Workload {
    Workload::new(format!("push/{size}/threads={threads}"), Unit::Each(elements, "element"))
        .with("private Vec", move || containers::private_vec(elements, threads))
        .with("writer.push", move || writer_push(elements, threads))
        .with("sink.push", move || sink_push(elements, threads))
        .with("std Mutex", move || containers::std_mutex(elements, threads))
        .with("parking_lot", move || containers::parking_lot_mutex(elements, threads))
        .with("SegQueue", move || containers::seg_queue(elements, threads))
        .with("boxcar", move || containers::boxcar(elements, threads))
        .with("orx bag", move || containers::orx_bag(elements, threads))
        .target_for("writer.push", Target::Within(1.25, &["private Vec"]))
        .target_for("sink.push", Target::Faster(2.0, CONTAINERS))
}

fn writer_push(elements: u64, threads: usize) -> Timed {
    let sink = CollectingSink::new();
    let (time, _) = containers::race(elements, threads, |share| {
        let mut writer = sink.writer();
        share.for_each(|n| writer.push(n));
    });
    (time, Digest::of(sink.elements().iter()))
}

fn sink_push(elements: u64, threads: usize) -> Timed {
    let sink = CollectingSink::new();
    (
        containers::push_shared(elements, threads, |n| sink.push(n)),
        Digest::of(sink.elements().iter()),
    )
}

/// A sink that was filled one element at a time.
fn filled(elements: u64) -> CollectingSink<u64> {
    let sink = CollectingSink::new();
    (0..elements).for_each(|n| sink.push(n));
    sink
}

fn snapshot(elements: u64) -> Workload {
    Workload::new("snapshot/take", Unit::Each(SNAPSHOTS, "snapshot"))
        .with("Vec", move || containers::std_mutex_snapshots(elements))
        .with(CATCHMENT, move || {
            let sink = filled(elements);
            containers::snapshots(|| sink.elements(), Digest::of)
        })
        .with("boxcar", move || containers::boxcar_snapshots(elements))
        .target(Target::Faster(100.0, &["Vec", "boxcar"]))
}

fn read(
    how: &str,
    elements: u64,
    slice: fn(&[u64]) -> u64,
    snapshot: fn(&catchment::Snapshot<u64>) -> u64,
) -> Workload {
    /// Times a second reading, so that both contenders find the caches as warm.
    fn again<N: ?Sized>(numbers: &N, sum: fn(&N) -> u64) -> Timed {
        black_box(sum(numbers));
        let (time, sum) = timed(|| sum(black_box(numbers)));
        (time, Digest::of([sum]))
    }
    Workload::new(format!("snapshot/read/{how}"), Unit::Each(elements, "element"))
        .with("Vec", move || again(&Vec::from_iter(0..elements)[..], slice))
        .with(CATCHMENT, move || again(&filled(elements).elements(), snapshot))
        .target(Target::Within(1.25, &["Vec"]))
}

fn live(size: &str, elements: u64) -> Workload {
    Workload::per_record(format!("collect_async/{size}"), elements)
        .with("std channel", move || containers::std_channel(elements))
        .with(CATCHMENT, move || collect_async(elements))
        .with("crossbeam channel", move || containers::crossbeam_channel(elements))
        .target(Target::Faster(5.0, &["std channel", "crossbeam channel"]))
}

fn collect_async(elements: u64) -> Timed {
    let (env, line) = (Environment::new(), Arc::new(StartingLine::new(2)));
    let writers_line = Arc::clone(&line);
    let numbers = env.generate(move |_, _| {
        writers_line.wait();
        0..elements
    });
    let output = numbers.collect_async();
    let job = env.execute_async().unwrap();
    let timed = containers::read_all(&line, output.map(Result::unwrap));
    job.wait().unwrap();
    timed
}
