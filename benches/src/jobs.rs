//! Whole jobs, from building them to holding their results.

use std::thread;
use std::time::Duration;

use catchment::{CollectingSink, DataStream, Environment};
use catchment_peers::data::{Event, Load, WINDOW, keep, mix, roll};
use catchment_peers::digest::Digest;
use catchment_peers::{hand, renoir, timely};

use crate::streams::{TUMBLING, add, by_key, collect, environment, events, timed_events};
use crate::workload::{CATCHMENT, HAND};
use crate::{Contender, Scale, Section, Target, Unit, Workload};

pub(crate) fn section(scale: Scale) -> Section {
    let load = |keys| Load { records: scale.of(20_000_000), parallelism: 2, keys };
    Section {
        title: "Jobs",
        method: "Twenty million generated records at parallelism 2, timed from building the job \
                 to holding all its results. Peers advance time every 16,384 records. timely has \
                 no windows, so it runs the hand-written ones. A running sum depends on how the \
                 subtasks interleave, so `rolling_sum` is compared by the keys that it emits. \
                 `after_a_pause` sleeps for five seconds before each run.",
        workloads: vec![
            map_collect(load(0)),
            rolling_sum("1k", load(1_000)),
            rolling_sum("1m", load(1_000_000)),
            tumbling("1k", load(1_000)),
            tumbling("100k", load(100_000)),
            after_a_pause(map_collect(load(0)), scale),
            start_up(),
        ],
    }
}

/// One job, as each contender runs it.
struct Job<T> {
    hand: fn(Load) -> Vec<Vec<T>>,
    catchment: fn(Load) -> DataStream<T>,
    timely: fn(Load) -> Vec<Vec<T>>,
    renoir: fn(Load) -> Vec<T>,
}

impl<T: Send + Sync + 'static> Job<T> {
    /// `view` picks the part of a result on which all must agree.
    fn workload(self, name: &str, load: Load, view: fn(&T) -> [u64; 3]) -> Workload {
        let of_parts = move |parts: Vec<Vec<T>>| Digest::of(parts.iter().flatten().map(view));
        Workload::per_record(format!("jobs/{name}"), load.records)
            .timing(HAND, move || (self.hand)(load), of_parts)
            .timing(
                CATCHMENT,
                move || collect((self.catchment)(load)),
                move |all| Digest::of(all.iter().map(view)),
            )
            .timing("timely", move || (self.timely)(load), of_parts)
            .timing("renoir", move || vec![(self.renoir)(load)], of_parts)
            .target(Target::Faster(2.0, &["timely"]))
    }
}

fn map_collect(load: Load) -> Workload {
    let job = Job {
        hand: hand::map_collect,
        catchment: |load| {
            let indices = environment(load).generate(move |subtask, _| load.indices(subtask));
            indices.map(mix).filter(keep)
        },
        timely: timely::map_collect,
        renoir: renoir::map_collect,
    };
    job.workload("map_collect", load, |&number| [number, 0, 0])
}

fn rolling_sum(keys: &str, load: Load) -> Workload {
    let job = Job {
        hand: hand::rolling_sum,
        catchment: |load| by_key(events(load)).flat_map_with_state(roll),
        timely: timely::rolling_sum,
        renoir: renoir::rolling_sum,
    };
    job.workload(&format!("rolling_sum/keys={keys}"), load, |&(key, _)| [key, 0, 0])
}

fn tumbling(keys: &str, load: Load) -> Workload {
    let job = Job {
        hand: hand::tumbling,
        catchment: |load| by_key(timed_events(load)).window(TUMBLING).reduce(add),
        timely: timely::tumbling,
        renoir: renoir::tumbling,
    };
    let view = |sum: &Event| [sum.key, (sum.time / WINDOW) as u64, sum.value];
    job.workload(&format!("tumbling/keys={keys}"), load, view)
        .timing(
            "renoir's own windows",
            move || renoir::tumbling_built_in(load),
            move |sums| Digest::of(sums.iter().map(view)),
        )
        .known_fault(
            "renoir starts a key's windows at the first record to arrive, not at a multiple of \
             their size, and drops an on-time record that precedes that start. The `renoir` \
             column uses aligned windows, written on its interface for custom ones.",
        )
}

/// The same work on a machine that has been idle, as for a program that runs only once.
fn after_a_pause(mut workload: Workload, scale: Scale) -> Workload {
    let pause = Duration::from_millis(scale.of(5_000).min(5_000));
    workload.name = workload.name.replace("jobs/", "after_a_pause/");
    let contenders = workload.contenders.into_iter().filter(|contender| contender.name != "renoir");
    let paused = contenders.map(|contender| {
        let run = Box::new(move || {
            thread::sleep(pause);
            (contender.run)()
        });
        Contender { run, ..contender }
    });
    Workload { contenders: paused.collect(), ..workload }
}

fn start_up() -> Workload {
    let two_records = || {
        let (env, sink) = (Environment::new(), CollectingSink::new());
        env.from_data([0_u64, 1]).sink_to(&sink).set_parallelism(2);
        env.execute().unwrap();
        sink.elements()
    };
    Workload::new("jobs/start_up", Unit::Time)
        .timing(HAND, hand::start_up, Digest::of)
        .timing(CATCHMENT, two_records, Digest::of)
        .timing("timely", timely::start_up, |parts| Digest::of(parts.concat()))
        .timing("renoir", renoir::start_up, Digest::of)
        .target(Target::Faster(1.0, &["timely"]))
}
