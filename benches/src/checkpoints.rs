//! What checkpoints cost a running job, and what it costs to restore one.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::thread;
use std::time::{Duration, Instant};

use catchment::{Checkpoints, DataStream, Environment, Input, JobHandle};
use catchment_peers::digest::{Digest, Tally};

use crate::workload::{CATCHMENT, timed};
use crate::{Sample, Scale, Section, Target, Unit, Workload};

const PLAIN: &str = "rmp-serde";
const WITHOUT: &str = "no checkpoints";
const SUMS: &str = "sums";
const SECOND: Duration = Duration::from_secs(1);

/// A key, and what to add to its sum. Adding nothing asks for the sum.
type Record = (u64, u64);

pub(crate) fn section(scale: Scale) -> Section {
    let many = scale.of(1_000_000);
    let slow_sink = Workload::new("checkpoints/slow_sink", Unit::Time)
        .with(CATCHMENT, behind_a_slow_sink)
        .target(Target::Under(SECOND / 2));
    Section {
        title: "Checkpoints",
        method: "A job at parallelism 2 keeps a sum for each integer key, from sources that never \
                 rest. The pause is `last_checkpoint`'s, and rmp-serde encodes or decodes a \
                 `HashMap` of as many sums on one thread. `every_second` counts the records in a \
                 second that holds one checkpoint of a million keys, written to a directory. \
                 `restore` times `execute_async` on a checkpoint of a million keys in memory. The \
                 slow sink takes a millisecond for each record, and the figure is the longest of \
                 three pauses.",
        workloads: vec![
            pause("1k", 1_000, 21).target(Target::Under(Duration::from_millis(2))),
            pause("1m", many, 3).target(Target::Within(1.5, &[PLAIN])),
            every_second(many).target(Target::Within(1.05, &[WITHOUT])),
            restore(many).target(Target::Within(2.0, &[PLAIN])),
            slow_sink,
        ],
    }
}

fn environment(checkpoints: Checkpoints) -> Environment {
    Environment::new().set_parallelism(2).set_checkpoints(checkpoints)
}

fn on_demand() -> Checkpoints {
    Checkpoints::in_memory().every(3600 * SECOND)
}

fn sums(records: DataStream<Record>) -> DataStream<Record> {
    let keyed = records.key_by(|record| record.0).persist(SUMS);
    let sums = keyed.flat_map_with_state(|sum: &mut u64, (key, more)| {
        *sum += more;
        (more == 0).then_some((key, *sum))
    });
    sums.name(SUMS)
}

/// The `n`th record of those that go through all keys, again and again, in a scattered order.
fn record(n: u64, keys: u64) -> Record {
    const PRIME: u64 = 2_654_435_761;
    let key = n % keys * PRIME % keys;
    (key, 1_000 + key % 1_000)
}

fn table(keys: u64) -> HashMap<u64, u64> {
    (0..keys).map(|n| record(n, keys)).collect()
}

/// Starts a job that never rests, and waits until it has every key.
fn busy(env: &Environment, keys: u64) -> JobHandle {
    let records =
        env.generate(move |subtask, _| (subtask as u64 * keys / 2..).map(move |n| record(n, keys)));
    sums(records).for_each(drop);
    let job = env.execute_async().unwrap();
    while summed(&job) < 3 * keys {
        thread::sleep(Duration::from_millis(1));
    }
    job
}

fn summed(job: &JobHandle) -> u64 {
    job.operator(SUMS).records_in
}

/// Takes so many checkpoints, with `gap` before each, and ends the job. The shortest pause is first.
fn pauses(job: JobHandle, count: usize, gap: Duration) -> Vec<Duration> {
    let take = |_| {
        thread::sleep(gap);
        job.checkpoint().unwrap();
        job.last_checkpoint().unwrap().pause
    };
    let mut pauses = Vec::from_iter((0..count).map(take));
    end(job);
    pauses.sort();
    pauses
}

fn end(job: JobHandle) {
    job.cancel();
    job.wait().unwrap_err();
}

/// A sample of a job that is cut off, and so has no result to compare.
fn unchecked(time: Duration) -> Sample {
    (time, Digest::default()).into()
}

fn pause(name: &str, keys: u64, count: usize) -> Workload {
    let sums = LazyCell::new(move || table(keys));
    Workload::new(format!("checkpoints/pause/keys={name}"), Unit::Time)
        .with(PLAIN, move || {
            let sums = &*sums;
            unchecked(timed(|| rmp_serde::to_vec_named(sums).unwrap()).0)
        })
        .with(CATCHMENT, move || {
            let job = busy(&environment(on_demand()), keys);
            unchecked(pauses(job, count, Duration::from_millis(5))[count / 2])
        })
}

fn every_second(keys: u64) -> Workload {
    // The first checkpoint is due a second after the start, and has the rest of this to be written.
    let time_per_record = move |env: Environment, checkpoints: Option<u64>| {
        let start = Instant::now();
        let job = busy(&env, keys);
        thread::sleep((SECOND / 4).saturating_sub(start.elapsed()));
        let before = summed(&job);
        let (time, ()) = timed(|| thread::sleep(SECOND));
        let records = summed(&job) - before;
        while job.last_checkpoint().map(|last| last.id) < checkpoints {
            assert!(start.elapsed() < 60 * SECOND, "no checkpoint was taken");
            thread::sleep(Duration::from_millis(1));
        }
        end(job);
        Sample { figures: vec![time.as_secs_f64() / records as f64], digest: Digest::default() }
    };
    Workload::per_record("checkpoints/every_second", 1)
        .with(WITHOUT, move || time_per_record(Environment::new().set_parallelism(2), None))
        .with(CATCHMENT, move || {
            let folder = tempfile::tempdir().unwrap();
            time_per_record(environment(Checkpoints::in_dir(folder.path()).every(SECOND)), Some(1))
        })
}

fn restore(keys: u64) -> Workload {
    let saved = Rc::new(LazyCell::new(move || {
        let checkpoints = on_demand();
        fed(&checkpoints, (0..keys).map(|n| record(n, keys)));
        (checkpoints, rmp_serde::to_vec_named(&table(keys)).unwrap())
    }));
    let own = Rc::clone(&saved);
    Workload::new("checkpoints/restore", Unit::Time)
        .reading(&saved)
        .timing(
            PLAIN,
            move || rmp_serde::from_slice::<HashMap<u64, u64>>(&saved.1).unwrap(),
            Digest::of,
        )
        .with(CATCHMENT, move || fed(&own.0, (0..keys).map(|key| (key, 0))))
}

/// Resumes a job, sends it the records and suspends it. Gives the time that it took to start, and its
/// answers.
fn fed(checkpoints: &Checkpoints, records: impl Iterator<Item = Record>) -> (Duration, Digest) {
    let (env, tally) = (environment(checkpoints.clone()), Tally::default());
    let (input, stream): (Input<Record>, _) = env.input();
    sums(stream.replayable()).for_each(tally.sink());
    let (time, job) = timed(|| env.execute_async().unwrap());
    records.for_each(|record| input.send(record).unwrap());
    job.suspend().unwrap();
    job.wait().unwrap();
    (time, tally.total())
}

fn behind_a_slow_sink() -> Sample {
    let env = environment(on_demand());
    let questions = env.generate(|_, _| (0..).map(|n| (n % 1_000, 0)));
    sums(questions).for_each(|_| thread::sleep(Duration::from_millis(1)));
    unchecked(pauses(env.execute_async().unwrap(), 3, Duration::from_millis(50))[2])
}
