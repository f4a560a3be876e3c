//! How much a worker does at a time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use catchment::{BoxError, DataStream, Environment, JobHandle};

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

/// Stands for user code that turns slow: it is shown each record, and cancels its job at one.
type Spy = Arc<dyn Fn(u64) + Send + Sync>;

/// The most records that the spy is still shown, wherever in a batch the cancel comes.
fn calls_after_cancel(build: fn(DataStream<u64>, Spy)) -> u64 {
    let cancelled_at = |at: u64| {
        let env = Environment::inline();
        let (job, last) = (Arc::new(OnceLock::<JobHandle>::new()), Arc::new(AtomicU64::new(0)));
        let (own_job, seen) = (job.clone(), last.clone());
        let spy = move |n| {
            seen.store(n, Relaxed);
            own_job.get().filter(|_| n == at).inspect(|job| job.cancel());
        };
        build(env.generate(|_, _| 0_u64..), Arc::new(spy));
        assert!(job.get_or_init(|| env.execute_async().unwrap()).wait().is_err());
        last.load(Relaxed) - at
    };
    [50_000, 51_000, 52_000, 53_000].map(cancelled_at).into_iter().max().unwrap()
}

#[test]
fn cancel_cuts_a_batch_of_cheap_records_short() {
    let jobs: [fn(DataStream<u64>, Spy); 9] = [
        |all, spy| drop(all.for_each(move |n| spy(n))),
        |all, spy| drop(all.map(move |n| vec![spy(n)]).for_each(drop)),
        |all, spy| drop(all.map(Box::new).inspect(move |n| spy(**n)).for_each(drop)),
        |all, spy| drop(all.try_map(move |n| Ok::<_, BoxError>([spy(n)])).for_each(drop)),
        |all, spy| drop(all.flat_map(move |n| [spy(n)]).for_each(drop)),
        |all, spy| drop(all.process(move |n, cx| cx.extend([spy(n)])).for_each(drop)),
        |all, spy| drop(all.key_by(|_| ()).reduce(move |_, n| (spy(n), n).1).for_each(drop)),
        |all, spy| drop(all.flat_map(move |_| spied(spy.clone())).for_each(drop)),
        |all, spy| drop(all.environment().generate(|_, _| spied(spy)).for_each(drop)),
    ];
    within_deadline(move || {
        let calls = jobs.map(calls_after_cancel);
        assert!(calls.iter().all(|&calls| calls < 1024), "{calls:?}");
        Ok(())
    });
}

fn spied(spy: Spy) -> impl Iterator<Item = u64> {
    (0..).inspect(move |&n| spy(n))
}

#[test]
fn a_source_learns_at_once_of_a_sink_that_has_turned_slow() {
    within_deadline(|| {
        let (env, slow) = (Environment::inline(), Arc::new(AtomicBool::new(false)));
        let is_slow = slow.clone();
        env.set_batch_size(128).generate(|_, _| 0_u64..).map(|n| n).for_each(move |_| {
            let start = Instant::now();
            eventually(|| !is_slow.load(Relaxed) || start.elapsed() > Duration::from_millis(1));
        });
        let job = env.execute_async()?;
        let read = || job.operator("generate").records_out;
        eventually(|| {
            let before = read();
            job.step() && read() - before == 128
        });
        let before = read();
        slow.store(true, Relaxed);
        (0..4).for_each(|_| assert!(job.step()));
        assert!(read() - before < 256, "{} records for `stop` to drain", read() - before);
        Ok(())
    });
}
