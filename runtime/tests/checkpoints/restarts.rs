//! Restarting after a failure in user code.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::channel;
use std::time::{Duration, Instant};

use catchment::{
    BoxError, Checkpoints, CollectingSink, Environment, JobError, ReplayableSource, Source,
    SourceOutput, SourceStatus,
};

use crate::support::{eventually, on_every_engine, sorted, within_deadline};
use crate::{counts, expected_counts, failing, in_memory};

#[test]
fn a_job_goes_on_after_failures_with_each_record_once() {
    on_every_engine(|env| {
        let env = env.set_parallelism(3).set_checkpoints(in_memory().every(Duration::ZERO));
        let numbers = failing(env.from_sequence(0..3000).set_parallelism(1), 2000, 3);
        let mut output = counts(numbers, 10).collect_async();
        let job = env.execute_async()?;
        assert_eq!(sorted(output.try_to_vec()?), expected_counts(3000, 10));
        job.wait()?;
        assert_eq!(job.restarts(), 3);
        Ok(())
    });
}

#[test]
fn past_the_limit_the_cause_is_reported_and_nothing_uncommitted_shows() {
    on_every_engine(|env| {
        let (input, numbers) = env.set_checkpoints(in_memory()).input();
        let sink = CollectingSink::new();
        failing(numbers.replayable(), 9, 4).sink_to(&sink);
        let job = env.execute_async()?;
        input.send_all([1, 2])?;
        job.checkpoint()?;
        assert_eq!(sink.elements(), [1, 2]);
        input.send_batch(&mut vec![3, 9])?;
        assert_eq!(job.wait().unwrap_err().failure().unwrap().message, "poison");
        assert_eq!(job.restarts(), 3);
        assert_eq!(sink.len() as u64, input.committed());
        assert!(input.send(4).is_err());
        Ok(())
    });
}

#[test]
fn an_input_that_fails_is_not_taken_for_one_that_ended() {
    on_every_engine(|env| {
        let (input, numbers) = env.set_checkpoints(in_memory()).input::<u8>();
        numbers.replayable().for_each(drop);
        input.fail("broken");
        assert_eq!(env.execute().unwrap_err().failure().unwrap().message, "broken");
        Ok(())
    });
}

#[test]
fn the_back_off_doubles() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline()] {
            env.set_checkpoints(Checkpoints::in_memory().restarts(3, Duration::from_millis(10)));
            failing(env.from_sequence(0..5), 3, 3).for_each(drop);
            let start = Instant::now();
            env.execute()?;
            assert!(start.elapsed() >= Duration::from_millis(10 + 20 + 40));
        }
        Ok(())
    });
}

#[test]
fn cancel_ends_a_back_off() {
    within_deadline(|| {
        let env =
            Environment::new().set_checkpoints(Checkpoints::in_memory().restarts(1, Duration::MAX));
        failing(env.from_sequence(0..5), 3, 1).for_each(drop);
        let job = env.execute_async()?;
        eventually(|| job.restarts() == 1);
        job.cancel();
        assert!(matches!(job.wait(), Err(JobError::Cancelled)));
        Ok(())
    });
}

#[test]
fn stop_holds_through_a_restart() {
    on_every_engine(|env| {
        let (input, numbers) = env.set_checkpoints(in_memory()).input();
        let mut output = counts(failing(numbers.replayable(), 2, 2), 2).collect_async();
        input.send_all(0..4)?;
        env.execute_async()?.stop();
        assert_eq!(output.try_to_vec()?, expected_counts(4, 2));
        Ok(())
    });
}

#[test]
fn a_job_that_nobody_holds_restarts_and_then_drops_its_functions() {
    within_deadline(|| {
        let (env, (sender, received)) =
            (Environment::new().set_checkpoints(in_memory()), channel());
        failing(env.from_sequence(0..5), 3, 2).for_each(move |n| sender.send(n).unwrap());
        drop((env.execute_async()?, env));
        assert_eq!(received.into_iter().last(), Some(4));
        Ok(())
    });
}

/// Emits a few records with each read, on a thread of its own.
struct Pages(u64);

impl Source for Pages {
    type Item = u64;

    fn read(&mut self, out: &mut SourceOutput<'_, u64>) -> Result<SourceStatus, BoxError> {
        for _ in 0..4 {
            out.push(self.0);
            self.0 += 1;
        }
        Ok(if self.0 == 20_000 { SourceStatus::Finished } else { SourceStatus::More })
    }
}

impl ReplayableSource for Pages {
    type Position = u64;

    fn position(&self) -> u64 {
        self.0
    }
}

#[test]
fn a_source_that_reads_ahead_resumes_after_what_the_job_had() {
    within_deadline(|| {
        let env = Environment::new().set_checkpoints(in_memory().every(Duration::ZERO));
        let resumed_at = Arc::new(AtomicU64::new(0));
        let seen = resumed_at.clone();
        let numbers = env.add_replayable_source(move |_, _, position| {
            seen.store(position.unwrap_or(0), Ordering::Relaxed);
            Ok::<_, BoxError>(Pages(position.unwrap_or(0)))
        });
        let mut output =
            counts(failing(numbers.set_batch_size(64), 19_000, 2), 5).execute_and_collect()?;
        assert_eq!(output.try_to_vec()?, expected_counts(20_000, 5));
        assert!(resumed_at.load(Ordering::Relaxed) > 0);
        Ok(())
    });
}
