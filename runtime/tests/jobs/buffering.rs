//! When an output pushes back, grows, or fails the job.

use std::time::Duration;

use catchment::{Buffering, Collector, Environment, JobError, JobHandle};

use crate::support::{eventually, on_every_engine, within_deadline};

/// Steps an inline job until it can do no more, without counting as waiting on it.
fn run_unwatched(job: &JobHandle) -> u64 {
    while job.step() {}
    job.operator("collect").records_in
}

#[test]
fn a_full_output_holds_the_job_while_nobody_waits() {
    within_deadline(|| {
        let env = Environment::inline();
        env.set_batch_size(10).set_buffering(Buffering::new().capacity(100));
        let mut numbers = env.generate(|_, _| 0_u64..).collect_async();
        let job = env.execute_async()?;
        assert_eq!(run_unwatched(&job), 100);
        assert_eq!(numbers.try_drain()?.len(), 100);
        assert_eq!(run_unwatched(&job), 200);
        Ok(())
    });
}

#[test]
fn an_unread_output_grows_to_its_limit_and_no_further() {
    within_deadline(|| {
        let env = Environment::new();
        env.set_buffering(Buffering::new().capacity(10).limit(5000).patience(Duration::MAX));
        let mut numbers = env.generate(|_, _| 0_u64..).collect_async();
        let job = env.execute_async()?;
        eventually(|| {
            assert!(job.wait_timeout(Duration::from_millis(1)).unwrap().is_none());
            job.operator("collect").records_in >= 5000
        });
        assert!(job.wait_timeout(Duration::from_millis(100))?.is_none());
        assert_eq!(job.operator("collect").records_in, 5000);
        assert_eq!(numbers.nth(20_000).unwrap()?, 20_000);
        Ok(())
    });
}

#[test]
fn an_output_that_stays_unread_at_its_limit_fails_the_job_by_name() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline()] {
            let buffering = Buffering::bounded(50).patience(Duration::from_millis(20));
            let mut collector = Collector::with_buffering(buffering);
            env.from_sequence(0..51).name("numbers").collect_async_into(&collector);
            let error = env.execute().unwrap_err();
            assert!(matches!(error, JobError::Unread { limit: 50, .. }), "{error}");
            assert!(
                error.to_string().contains(&format!("`collect numbers` ({}:", file!())),
                "{error}"
            );

            let output = collector.output()?;
            assert!(output.try_to_vec().is_err());
            assert_eq!(output.try_drain()?, Vec::from_iter(0..50));
        }
        Ok(())
    });
}

#[test]
fn strictly_bounded_outputs_can_be_read_in_step() {
    on_every_engine(|env| {
        let numbers = env.set_buffering(Buffering::bounded(3)).from_sequence(0..2000);
        let (a, b) = (numbers.clone().collect_async(), numbers.map(|n| n + 1).collect_async());
        env.execute_async()?;
        let mut pairs = 0;
        for (a, b) in a.zip(b) {
            assert_eq!(a? + 1, b?);
            pairs += 1;
        }
        assert_eq!(pairs, 2000);
        Ok(())
    });
}

#[test]
fn an_output_that_is_being_read_does_not_grow_for_a_waiter() {
    within_deadline(|| {
        let env = Environment::new();
        env.set_buffering(Buffering::new().capacity(100));
        let mut numbers = env.generate(|_, _| 0_u64..).collect_async();
        let job = env.execute_async()?;
        for read in 1..=40 {
            numbers.next().unwrap()?;
            let wait = || job.wait_timeout(Duration::from_millis(2));
            assert!(wait()?.is_none());
            assert!(std::thread::scope(|scope| scope.spawn(wait).join().unwrap())?.is_none());
            // The capacity, and the batch that the reader has begun.
            assert!(job.operator("collect").records_in <= read + 200);
        }
        Ok(())
    });
}
