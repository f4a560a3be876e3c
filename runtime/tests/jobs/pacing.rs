//! How much a worker does at a time, and which sources wait for which.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use catchment::windows::Tumbling;
use catchment::{DataStream, Environment, Watermarks};

use crate::support::{eventually, on_every_engine, within_deadline};

#[test]
fn slow_user_code_gets_one_record_at_a_time() {
    within_deadline(|| {
        let (env, slow) = (Environment::inline(), Arc::new(AtomicBool::new(false)));
        let is_slow = slow.clone();
        let numbers = env.set_batch_size(16).generate(|_, _| 0_u64..).map(move |n| {
            let start = Instant::now();
            eventually(|| !is_slow.load(Relaxed) || start.elapsed() > Duration::from_millis(1));
            n
        });
        numbers.for_each(drop);
        let job = env.execute_async()?;
        let step = || {
            let before = job.operator("map").records_in;
            job.step();
            job.operator("map").records_in - before
        };
        eventually(|| step() == 16);
        slow.store(true, Relaxed);
        step();
        assert_eq!([(); 20].map(|()| step()), [1; 20]);
        Ok(())
    });
}

#[test]
fn a_rare_record_leaves_a_worker_that_is_never_idle() {
    on_every_engine(|env| {
        let rare = env.set_parallelism(2).generate(|_, _| 0_u64..).filter(|&n| n == 7).rebalance();
        assert_eq!(rare.execute_and_collect()?.wait_for(2)?, [7, 7]);
        Ok(())
    });
}

/// An endless source that counts what it emits, with `density` records per millisecond.
fn ticking(env: &Environment, density: u64, emitted: &Arc<AtomicU64>) -> DataStream<u64> {
    let emitted = emitted.clone();
    env.generate(move |_, _| (0..).inspect(move |&n| emitted.store(n, Relaxed)))
        .assign_timestamps(move |n| (n / density) as i64, Watermarks::monotonic())
}

fn meet(a: DataStream<u64>, b: DataStream<u64>) -> DataStream<u64> {
    a.union(b).window_all(Tumbling::of(Duration::from_secs(1))).count().map(|count| count.value)
}

#[test]
fn a_source_waits_for_one_that_is_behind_and_can_run() {
    on_every_engine(|env| {
        let [sparse, dense] = [(); 2].map(|()| Arc::new(AtomicU64::new(0)));
        let counts = meet(ticking(env, 1, &sparse), ticking(env, 100, &dense));
        assert_eq!(counts.execute_and_collect()?.wait_for(1)?, [101_000]);
        let (ahead, behind) = (sparse.load(Relaxed), dense.load(Relaxed) / 100);
        assert!(ahead < behind + 32_768, "one is at {ahead} ms and the other at {behind}");
        Ok(())
    });
}

#[test]
fn a_source_never_waits_for_one_that_is_blocked() {
    on_every_engine(|env| {
        let ((_silent, behind), emitted) = (env.timed_input(), Arc::new(AtomicU64::new(0)));
        meet(ticking(env, 1, &emitted), behind).for_each(drop);
        let job = env.execute_async()?;
        eventually(|| {
            job.step();
            emitted.load(Relaxed) > 60_000
        });
        job.cancel();
        Ok(())
    });
}
