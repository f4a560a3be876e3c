//! What a running job allocates.

use std::time::Duration;

use catchment::windows::Tumbling;
use catchment::{DataStream, Environment, Watermarks};

use crate::meter::Meter;
use crate::support::{eventually, within_deadline};

/// An endless job with a fork, a union, exchanges of each kind, keyed state and a window. It has one
/// watermark, since the windows between two that drift apart are state that grows.
fn busy(env: &Environment) -> DataStream<u64> {
    let numbers = env.set_parallelism(2).generate(|_, _| 0_u64..).set_parallelism(1);
    let numbers = numbers.assign_timestamps(|&n| n as i64, Watermarks::monotonic()).map(|n| n);
    let windows =
        numbers.clone().key_by(|n| n % 16).window(Tumbling::of(Duration::from_millis(256)));
    let rolling = numbers.filter(|n| n % 4 != 0).rebalance().flat_map(|n| [n]).key_by(|n| n % 16);
    rolling.reduce(u64::max).union(windows.reduce(u64::max))
}

/// A queue may fill further than ever before at any time, and then needs one more buffer. So not
/// every stretch of 500 batches is free of allocation, but soon one is, which no cost per record or
/// batch would allow.
#[test]
fn a_steady_job_allocates_nothing() {
    within_deadline(|| {
        for env in [Environment::inline(), Environment::new()] {
            let meter = Meter::start(&env);
            let mut output = busy(&env.set_batch_size(64)).execute_and_collect()?;
            let mut stretches = (0..200).map(|_| {
                let before = meter.usage().allocations;
                output.nth(500 * 64).unwrap().unwrap();
                meter.usage().allocations - before
            });
            assert_ne!(stretches.next(), Some(0), "warming up allocates");
            assert!(stretches.any(|allocations| allocations == 0));
        }
        Ok(())
    });
}

#[test]
fn an_endless_job_with_a_slow_reader_stays_under_32_mib() {
    fn peak<T: Send + 'static>(record: fn(u64) -> T) -> isize {
        let env = Environment::new();
        let meter = Meter::start(&env);
        let mut output = busy(&env).map(record).collect_async();
        let job = env.execute_async().unwrap();
        for _ in 0..10 {
            output.nth(20_000).unwrap().ok().unwrap();
            // The reader does nothing until the job has had to wait for it.
            let held = || job.operator("generate").back_pressured;
            let before = held();
            eventually(|| held() > before + Duration::from_millis(20));
        }
        meter.usage().peak_bytes
    }
    within_deadline(|| {
        for peak in [peak(|n| n), peak(|n| [n; 128]), peak(|n| vec![n; 128])] {
            assert!((1 << 19..32 << 20).contains(&peak), "{peak} bytes");
        }
        Ok(())
    });
}
