//! What a second core gives, beside two jobs that share nothing.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::hash::Hash;
use std::rc::Rc;

use catchment::{DataStream, Environment, Snapshot, Watermarks};
use catchment_peers::data::{Event, Load, mix};
use catchment_peers::digest::Digest;
use catchment_peers::hand::on_threads;

use super::total;
use crate::streams::{TUMBLING, collect, digest, environment};
use crate::workload::{CATCHMENT, timed};
use crate::{Section, Target, Workload};

const APART: &str = "two separate jobs";

pub(super) fn section(load: Load) -> Section {
    let names: &[String] =
        Vec::from_iter((0..load.keys).map(|n| format!("customer-{n:08}"))).leak();
    Section {
        title: "A second core",
        method: "One job at parallelism 2, beside two at parallelism 1 that run at once, each on \
                 half of the input. The sums take four million events into tumbling windows, under \
                 1,000 `String` keys or under one number. `parse_in_order` reads 500,000 lines \
                 from one subtask, parses twelve numbers in each, and keeps a state per key that \
                 depends on their order.",
        workloads: vec![
            sums("string_keys", load, |key| names[key as usize].clone()),
            sums("hot_key", Load { keys: 1, ..load }, |key| key),
            parse_in_order(Load { records: load.records / 8, ..load }),
        ],
    }
}

fn sums<K: Hash + Eq + Clone + Send + Sync + 'static>(
    name: &str,
    load: Load,
    key: impl Fn(u64) -> K + Copy + Send + Sync + 'static,
) -> Workload {
    let job = move |env: Environment, first: usize| {
        let keyed = move |event: Event| (key(event.key), event.time, event.value);
        let sums = env
            .generate(move |subtask, _| load.events(first + subtask).map(keyed))
            .assign_timestamps(|record| record.1, Watermarks::monotonic())
            .key_by_ref(|record| &record.0)
            .window(TUMBLING)
            .sum(|record| record.2);
        collect(sums.map(|sum| ((sum.key, sum.window.start()), sum.value)))
    };
    let merged = |halves: Vec<Snapshot<((K, i64), u64)>>| {
        let mut sums = HashMap::<_, u64>::new();
        halves.iter().flatten().for_each(|(of, sum)| *sums.entry(of).or_default() += sum);
        Digest::of(sums)
    };
    Workload::per_record(format!("wide/scaling/{name}"), load.records)
        .timing(APART, move || on_threads(0..2, |half| job(Environment::new(), half)), merged)
        .timing(CATCHMENT, move || job(environment(load), 0), |sums| Digest::of(sums.iter()))
        .target(Target::Faster(0.8, &[APART]))
}

fn parse_in_order(load: Load) -> Workload {
    type Lines = &'static [&'static str];
    fn job(env: &Environment, lines: Lines) -> DataStream<(u64, u64)> {
        let parse = |line: &str| {
            let (key, readings) = line.split_once(',').unwrap();
            let sum: f64 = readings.split(',').map(|text| text.parse::<f64>().unwrap()).sum();
            (key.parse::<u64>().unwrap(), sum.to_bits())
        };
        let lines = env.generate(move |_, _| lines.iter().copied()).set_parallelism(1);
        let readings = lines.map(parse).key_by(|reading| reading.0);
        readings.flat_map_with_state(|history: &mut u64, (key, bits)| {
            *history = mix(*history ^ bits);
            Some((key, *history))
        })
    }
    // All the lines, and then those of the even keys and those of the odd ones.
    let input = Rc::new(LazyCell::new(move || -> (Lines, [Lines; 2]) {
        let (mut all, mut halves) = (Vec::new(), [Vec::new(), Vec::new()]);
        for index in 0..load.records {
            let key = mix(index) % load.keys;
            let readings =
                (0..11).map(|n| format!(",{}", (mix(index * 11 + n) >> 24) as f64 / 1e3));
            let line = &*(key.to_string() + &String::from_iter(readings)).leak();
            halves[key as usize % 2].push(line);
            all.push(line);
        }
        (all.leak(), halves.map(|half| &*half.leak()))
    }));
    let halves = Rc::clone(&input);
    Workload::per_record("wide/scaling/parse_in_order", load.records)
        .reading(&input)
        .with(APART, move || {
            let halves = halves.1;
            timed(|| total(on_threads(halves, |half| digest(job(&Environment::new(), half)))))
        })
        .with(CATCHMENT, move || {
            let all = input.0;
            timed(|| digest(job(&environment(load), all)))
        })
        .target(Target::Faster(0.85, &[APART]))
}
