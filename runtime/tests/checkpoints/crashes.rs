//! Crashes at every step, as the simulation's seeds choose them.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::vec::Drain;

use catchment::testing::explore;
use catchment::windows::{ProcessingTime, Tumbling};
use catchment::{BoxError, CollectingSink, Environment, JobError, Sink, TwoPhaseSink, Watermarks};

use crate::support::{panic_message, sorted, within_deadline};
use crate::{counts, expected_counts};

#[test]
fn iterators_and_sinks_show_each_record_once() {
    within_deadline(|| {
        let mut restarts = 0;
        explore(300, |env| {
            let sink = CollectingSink::new();
            let counted =
                counts(env.simulate_crashes().set_parallelism(3).from_data(0..60).replayable(), 7);
            counted.clone().sink_to(&sink);
            let mut output = counted.collect_async();
            let job = env.execute_async()?;
            assert_eq!(sorted(output.try_to_vec()?), expected_counts(60, 7));
            job.wait()?;
            assert_eq!(sorted(sink.elements().to_vec()), expected_counts(60, 7));
            restarts += job.restarts();
            Ok(())
        });
        assert!(restarts > 300, "only {restarts} crashes");
        Ok(())
    });
}

#[test]
fn an_input_loses_nothing_and_says_what_is_committed() {
    within_deadline(|| {
        explore(300, |env| {
            let (input, numbers) = env.simulate_crashes().set_parallelism(2).input();
            let mut output = counts(numbers.replayable(), 3).collect_async();
            let job = env.execute_async()?;
            let mut seen = Vec::new();
            for end in [10, 20, 30] {
                input.send_all(end - 10..end)?;
                job.barrier()?;
                seen.extend(output.try_drain()?);
                assert_eq!(
                    (sorted(seen.clone()), input.committed()),
                    (expected_counts(end, 3), end)
                );
            }
            input.close();
            assert_eq!(output.try_to_vec()?, []);
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn a_late_record_is_counted_once_and_never_forgotten() {
    within_deadline(|| {
        explore(200, |env| {
            let times =
                env.simulate_crashes().set_parallelism(2).from_data([1, 25, 2, 3, 26, 40, 41, 55]);
            let stamped =
                times.replayable().assign_timestamps(|&time| time, Watermarks::monotonic());
            let windows = stamped
                .key_by(|time| time % 2)
                .persist("w")
                .window(Tumbling::of(Duration::from_millis(10)));
            windows.count().for_each(drop);
            let Err(JobError::Late(late)) = env.execute() else {
                panic!("the loss was not reported")
            };
            assert_eq!((late.count, &*late.generator.name), (2, "assign_timestamps"));
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn windows_of_processing_time_fire_once() {
    within_deadline(|| {
        explore(200, |env| {
            let (input, clicks) = env.simulate_crashes().set_parallelism(2).input::<u8>();
            let minutes = ProcessingTime(Tumbling::of(Duration::from_secs(60)));
            let windows = clicks.replayable().key_by(|&user| user).persist("w").window(minutes);
            let mut output = windows.count().map(|count| (count.key, count.value)).collect_async();
            let job = env.execute_async()?;
            for _ in 0..2 {
                input.send_all([1, 2, 1])?;
                job.advance_clock(Duration::from_secs(60))?;
                assert_eq!(sorted(output.try_drain()?), [(1, 2), (2, 1)]);
            }
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn a_side_input_is_applied_first_after_a_crash_too() {
    within_deadline(|| {
        explore(200, |env| {
            let env = env.simulate_crashes().set_parallelism(2);
            let banned = env.from_data(0..20_u64).replayable();
            let numbers = env.from_sequence(0..40);
            let ban = |all: &mut BTreeSet<u64>, n| _ = all.insert(n);
            let allowed =
                numbers.connect_broadcast(banned, ban).persist("bans").process(|n, cx| {
                    if !cx.broadcast_state().contains(&n) {
                        cx.push(n);
                    }
                });
            assert_eq!(
                sorted(allowed.execute_and_collect()?.try_to_vec()?),
                Vec::from_iter(20..40)
            );
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn lookups_in_flight_are_not_lost() {
    within_deadline(|| {
        explore(200, |env| {
            let numbers = env.simulate_crashes().from_sequence(0..30);
            let answers = numbers.map_async(4, Duration::MAX, async |n| {
                tokio::task::yield_now().await;
                Ok::<_, BoxError>(n)
            });
            assert_eq!(
                counts(answers, 4).execute_and_collect()?.try_to_vec()?,
                expected_counts(30, 4)
            );
            Ok(())
        });
        Ok(())
    });
}

/// A store outside the job, and the transactions that it has committed.
#[derive(Default)]
struct Ledger {
    rows: Vec<u64>,
    committed: BTreeSet<u64>,
    next_id: u64,
}

struct Entries {
    ledger: Arc<Mutex<Ledger>>,
    rows: Vec<u64>,
    bug: Option<Bug>,
}

#[derive(Clone, Copy, PartialEq)]
enum Bug {
    CommitsTwice,
    ShowsWhatIsPrepared,
    KeepsPreparedRowsInMemory,
}

impl Sink<u64> for Entries {
    fn write(&mut self, records: Drain<'_, u64>) -> Result<(), BoxError> {
        self.rows.extend(records);
        Ok(())
    }
}

impl TwoPhaseSink<u64> for Entries {
    type Transaction = (u64, Vec<u64>);

    fn prepare(&mut self) -> Result<Self::Transaction, BoxError> {
        let mut ledger = self.ledger.lock().unwrap();
        ledger.next_id += 1;
        match self.bug {
            Some(Bug::ShowsWhatIsPrepared) => ledger.rows.append(&mut self.rows),
            Some(Bug::KeepsPreparedRowsInMemory) => return Ok((ledger.next_id, Vec::new())),
            _ => {}
        }
        Ok((ledger.next_id, std::mem::take(&mut self.rows)))
    }

    fn commit(&mut self, (id, mut rows): Self::Transaction) -> Result<(), BoxError> {
        let mut ledger = self.ledger.lock().unwrap();
        if self.bug == Some(Bug::KeepsPreparedRowsInMemory) {
            rows.append(&mut self.rows);
        }
        if ledger.committed.insert(id) || self.bug == Some(Bug::CommitsTwice) {
            ledger.rows.extend(rows);
        }
        Ok(())
    }
}

fn write_entries(env: &Environment, bug: Option<Bug>) -> Result<(), BoxError> {
    let ledger = Arc::<Mutex<Ledger>>::default();
    let shared = ledger.clone();
    let numbers = env.simulate_crashes().set_parallelism(2).from_sequence(0..50);
    numbers.add_two_phase_sink(move |_, _| {
        Ok::<_, BoxError>(Entries { ledger: shared, rows: Vec::new(), bug })
    });
    env.execute()?;
    let rows = sorted(ledger.lock().unwrap().rows.clone());
    if rows == Vec::from_iter(0..50) { Ok(()) } else { Err("wrong rows".into()) }
}

#[test]
fn a_two_phase_sink_shows_each_record_once() {
    within_deadline(|| {
        explore(300, |env| write_entries(env, None));
        write_entries(&Environment::new(), None)
    });
}

/// The first needs a crash after a commit, the second one before publishing, and the third one between.
#[test]
fn the_crashes_find_the_faults_of_a_two_phase_sink() {
    within_deadline(|| {
        for bug in [Bug::CommitsTwice, Bug::ShowsWhatIsPrepared, Bug::KeepsPreparedRowsInMemory] {
            let message = panic_message(|| explore(100, |env| write_entries(env, Some(bug))));
            assert!(message.contains("wrong rows"), "{message}");
        }
        Ok(())
    });
}

#[test]
fn a_crash_after_the_last_checkpoint_of_a_suspension_reads_no_more() {
    within_deadline(|| {
        explore(200, |env| {
            env.set_checkpoints(crate::in_memory()).simulate_crashes().set_batch_size(1);
            let mut all = Vec::new();
            for suspends in [true, true, true, false] {
                let mut output = env.from_sequence(0..20).collect_async();
                // It is still at work when that output has ended.
                counts(env.from_sequence(0..20), 3).rebalance().sink_to(&CollectingSink::new());
                let job = env.set_parallelism(2).execute_async()?;
                if suspends {
                    (0..5).for_each(|_| _ = job.step());
                    job.suspend()?;
                }
                all.extend(output.try_to_vec()?);
                job.wait()?;
            }
            assert_eq!(sorted(all), Vec::from_iter(0..20));
            Ok(())
        });
        Ok(())
    });
}
