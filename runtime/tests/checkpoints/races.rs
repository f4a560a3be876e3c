//! Calls and failures that come at an awkward moment.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::vec::Drain;
use std::{io, mem, thread};

use catchment::testing::explore;
use catchment::windows::Tumbling;
use catchment::{
    BoxError, Checkpoints, CollectingSink, Environment, JobError, JobHandle, ReplayableSource,
    Sink, Source, SourceOutput, SourceStatus, TwoPhaseSink,
};

use crate::support::{eventually, on_every_engine, sorted, within_deadline};
use crate::{counts, expected_counts, failing, in_memory};

#[test]
fn a_request_outlives_a_crash_before_its_checkpoint_is_published() {
    explore(300, |env| {
        let (input, numbers) = env.simulate_crashes().set_parallelism(2).input();
        counts(numbers.replayable(), 2).for_each(drop);
        let job = env.execute_async()?;
        for sent in 1..10 {
            input.send(sent)?;
            job.checkpoint()?;
            assert_eq!(input.committed(), sent);
        }
        Ok(())
    });
}

#[test]
fn requests_from_several_threads_are_all_met_through_restarts() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline()] {
            let env = env.set_parallelism(3).set_checkpoints(in_memory().every(Duration::MAX));
            let ((input, numbers), sink) = (env.input(), CollectingSink::new());
            failing(numbers.replayable(), 40, 3).sink_to(&sink);
            let job = env.execute_async()?;
            let send = |first: u64| {
                for n in first..first + 30 {
                    input.send(n).unwrap();
                    if first == 0 {
                        job.barrier().unwrap()
                    } else {
                        job.checkpoint().unwrap()
                    }
                    assert!(sink.elements().iter().any(|&seen| seen == n), "{n}");
                }
            };
            thread::scope(|scope| drop([0, 30, 60].map(|first| scope.spawn(move || send(first)))));
            input.close();
            job.wait()?;
            assert_eq!(sorted(sink.elements().to_vec()), Vec::from_iter(0..90));
        }
        Ok(())
    });
}

#[test]
fn nothing_that_follows_suspend_ends_a_stream() {
    let endings: [fn(&JobHandle); 2] = [|_| {}, JobHandle::stop];
    for ending in endings {
        on_every_engine(move |env| {
            let checkpoints = in_memory();
            for is_last in [false, true] {
                let (input, ones) = env.set_checkpoints(checkpoints.clone()).timed_input::<u8>();
                let all = ones.replayable().key_by(|_| ()).persist("count");
                let counts = all.window(Tumbling::of(Duration::from_secs(1))).count();
                let mut counts = counts.map(|count| count.value).collect_async();
                let job = env.execute_async()?;
                input.send_at(1, 0)?;
                if !is_last {
                    job.suspend()?;
                    assert!(input.send_at(1, 0).is_err());
                    ending(&job);
                }
                drop(input);
                assert_eq!(counts.try_to_vec()?, Vec::from_iter(is_last.then_some(2)));
                job.wait()?;
            }
            Ok(())
        });
    }
}

#[test]
fn suspend_lets_a_side_input_come_to_its_end() {
    on_every_engine(|env| {
        let (side, first) = env.set_checkpoints(in_memory()).input();
        let (_open, data) = env.input();
        let mut output = first.replayable().read_first().union(data.replayable()).collect_async();
        let job = env.execute_async()?;
        job.suspend()?;
        side.send(1)?;
        side.close();
        assert_eq!(output.try_to_vec()?, [1]);
        job.wait()?;
        Ok(())
    });
}

#[test]
fn all_that_an_input_accepts_while_it_is_suspended_comes_out_once() {
    within_deadline(|| {
        let (checkpoints, mut all) = (in_memory().every(Duration::ZERO), Vec::new());
        for run in 0..40 {
            let env = if run % 4 == 3 { Environment::inline() } else { Environment::new() };
            env.set_parallelism(run % 3 + 1).set_checkpoints(checkpoints.clone());
            let (input, numbers) = env.input();
            let from = all.len() as u64;
            let numbers = failing(numbers.replayable(), from + 45, run as u32 % 2);
            let mut output = counts(numbers.set_parallelism(1), 7).collect_async();
            let job = env.execute_async()?;
            let sender = thread::spawn(move || (from..).find(|&n| input.send(n).is_err()));
            all.extend(output.wait_for(10)?);
            job.suspend()?;
            all.extend(output.try_to_vec()?);
            job.wait()?;
            assert_eq!(sender.join().unwrap(), Some(all.len() as u64));
        }
        let expected = expected_counts(all.len() as u64, 7);
        assert!(sorted(all) == expected);
        Ok(())
    });
}

#[test]
fn a_back_off_is_no_overrun() {
    within_deadline(|| {
        let timeout = Duration::from_millis(500);
        let env = Environment::new();
        env.set_checkpoints(
            Checkpoints::in_memory().restarts(1, 2 * timeout).drain_timeout(timeout),
        );
        let (input, numbers) = env.input();
        let mut output = failing(numbers.replayable(), 1, 1).collect_async();
        let job = env.execute_async()?;
        input.send(1)?;
        eventually(|| job.restarts() == 1);
        job.suspend()?;
        assert_eq!(output.try_to_vec()?, [1]);
        Ok(())
    });
}

/// It fails at each multiple of ten in turn, in a read that has emitted that number.
struct Stumbling {
    next: u64,
    failures: Arc<AtomicU32>,
}

impl Source for Stumbling {
    type Item = u64;

    fn read(&mut self, out: &mut SourceOutput<'_, u64>) -> Result<SourceStatus, BoxError> {
        out.push(self.next);
        if self.next == 10 * u64::from(self.failures.load(Ordering::Relaxed)) {
            self.failures.fetch_add(1, Ordering::Relaxed);
            return Err("stumbled".into());
        }
        self.next += 1;
        Ok(if self.next == 500 { SourceStatus::Finished } else { SourceStatus::More })
    }
}

impl ReplayableSource for Stumbling {
    type Position = u64;

    fn position(&self) -> u64 {
        self.next
    }
}

#[test]
fn what_a_failed_read_has_emitted_is_in_no_checkpoint() {
    within_deadline(|| {
        let env = Environment::new();
        env.set_checkpoints(in_memory().every(Duration::ZERO).restarts(50, Duration::ZERO));
        let failures = Arc::<AtomicU32>::default();
        let numbers = env.add_replayable_source(move |_, _, position| {
            Ok::<_, BoxError>(Stumbling { next: position.unwrap_or(0), failures })
        });
        assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, Vec::from_iter(0..500));
        Ok(())
    });
}

#[test]
fn a_spawner_that_fails_at_a_restart_ends_the_job_and_frees_its_checkpoints() {
    within_deadline(|| {
        let checkpoints = in_memory();
        for (limit, panics) in [(2, false), (3, false), (2, true), (3, true)] {
            let env = Environment::new().set_parallelism(2).set_checkpoints(checkpoints.clone());
            let spawned = AtomicUsize::new(0);
            env.set_thread_spawner(move |job_thread| {
                if spawned.fetch_add(1, Ordering::Relaxed) < limit {
                    return thread::Builder::new().spawn(|| job_thread.run());
                }
                assert!(!panics, "no more threads");
                Err(io::Error::other("no more threads"))
            });
            failing(env.from_sequence(0..9), 0, 1).for_each(drop);
            assert!(matches!(env.execute(), Err(JobError::Spawn(_))));
        }
        Ok(())
    });
}

#[test]
fn an_input_does_not_keep_shared_records_alive_for_a_whole_period() {
    within_deadline(|| {
        let env = Environment::new().set_checkpoints(in_memory().every(Duration::MAX));
        let (input, blocks) = env.input::<Arc<Vec<u8>>>();
        blocks.replayable().for_each(drop);
        // A job that idled would take its checkpoint for that reason.
        env.from_sequence(0..u64::MAX).for_each(drop);
        let job = env.execute_async()?;
        for sent in (0..).take_while(|_| input.committed() == 0) {
            assert!(sent < 1000);
            input.send(Arc::new(vec![1; 1 << 20]))?;
        }
        job.cancel();
        Ok(())
    });
}

/// It fails now and then, in any of its calls but `write`.
#[derive(Clone, Default)]
struct Shaky {
    calls: Arc<AtomicU32>,
    written: Vec<u64>,
    transactions: Arc<Mutex<BTreeSet<Vec<u64>>>>,
}

impl Shaky {
    fn call(&self) -> Result<(), BoxError> {
        let call = self.calls.fetch_add(1, Ordering::Relaxed);
        assert!(call % 22 != 7 || call > 200, "shaken");
        if call % 22 == 18 && call < 200 { Err("shaken".into()) } else { Ok(()) }
    }
}

impl Sink<u64> for Shaky {
    fn write(&mut self, records: Drain<'_, u64>) -> Result<(), BoxError> {
        self.written.extend(records);
        Ok(())
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.call()
    }
}

impl TwoPhaseSink<u64> for Shaky {
    type Transaction = Vec<u64>;

    fn prepare(&mut self) -> Result<Vec<u64>, BoxError> {
        self.call().map(|()| mem::take(&mut self.written))
    }

    fn commit(&mut self, transaction: Vec<u64>) -> Result<(), BoxError> {
        self.call()?;
        self.transactions.lock().unwrap().insert(transaction);
        self.call()
    }

    fn abort(&mut self) -> Result<(), BoxError> {
        self.call()
    }
}

#[test]
fn a_sink_may_fail_in_any_phase() {
    on_every_engine(|env| {
        for parallelism in 1..4 {
            let checkpoints = in_memory().every(Duration::ZERO).restarts(20, Duration::ZERO);
            env.set_parallelism(parallelism).set_checkpoints(checkpoints);
            let (numbers, sink) = (env.from_sequence(0..2000).rebalance(), Shaky::default());
            let transactions = sink.transactions.clone();
            numbers.clone().add_two_phase_sink(move |_, _| Ok::<_, BoxError>(sink));
            let mut output = numbers.collect_async();
            env.execute()?;
            let committed = transactions.lock().unwrap().iter().flatten().copied().collect();
            assert!(sorted(committed) == Vec::from_iter(0..2000));
            assert!(sorted(output.try_to_vec()?) == Vec::from_iter(0..2000));
        }
        Ok(())
    });
}
