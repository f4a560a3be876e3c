//! Suspending a job, and resuming it as another.

use std::time::Duration;

use catchment::testing::explore;
use catchment::windows::Tumbling;
use catchment::{
    BoxError, CheckpointError, Checkpoints, Environment, Input, JobHandle, Timed, Watermarks,
};
use catchment::{CollectIter, DataStream, JobError};
use serde::{Deserialize, Serialize};

use crate::support::{on_every_engine, sorted, within_deadline};
use crate::{checkpoint_error, counts, expected_counts, in_memory};

fn tens() -> Tumbling {
    Tumbling::of(Duration::from_millis(10))
}

/// Runs a job on an input until it has had the `records`, and suspends it.
fn run<T: Send + 'static>(
    env: &Environment,
    records: impl IntoIterator<Item = u64>,
    job: impl FnOnce(DataStream<u64>) -> DataStream<T>,
) -> Result<Vec<T>, JobError> {
    let (input, numbers) = env.input();
    let mut output = job(numbers.replayable()).collect_async();
    let job = env.execute_async()?;
    input.send_all(records).unwrap();
    job.suspend()?;
    job.wait()?;
    assert!(input.send(0).is_err());
    Ok(output.try_to_vec().unwrap())
}

#[test]
fn keyed_state_moves_to_any_parallelism() {
    on_every_engine(|env| {
        env.set_checkpoints(in_memory()).simulate_crashes();
        let mut all = Vec::new();
        for (run_number, parallelism) in (0..).zip([1, 4, 2, 7, 1]) {
            let records = run_number * 100..(run_number + 1) * 100;
            all.extend(run(&env.set_parallelism(parallelism), records, |n| counts(n, 13))?);
        }
        assert_eq!(sorted(all), expected_counts(500, 13));
        Ok(())
    });
}

#[test]
fn suspending_fires_nothing_and_splits_no_window() {
    on_every_engine(|env| {
        env.set_checkpoints(in_memory());
        let job = |times: DataStream<u64>| {
            let stamped = times.assign_timestamps(|&time| time as i64, Watermarks::monotonic());
            let windows = stamped.key_by(|_| ()).persist("w").window(tens()).drop_late_data();
            windows.count().map(|count| (count.window.start(), count.value))
        };
        assert_eq!(run(env, [1, 2, 11], job)?, [(0, 2)]);
        // The watermark is restored too, so 3 is late.
        assert_eq!(run(&env.set_parallelism(3), [3, 12, 25], job)?, [(10, 2)]);
        Ok(())
    });
}

#[test]
fn a_parallel_source_keeps_its_partitions_apart() {
    within_deadline(|| {
        explore(100, |env| {
            env.set_checkpoints(in_memory()).simulate_crashes().set_batch_size(8);
            let mut all = Vec::new();
            for (parallelism, suspends) in [(4, true), (1, true), (6, true), (2, false)] {
                // Each subtask is in order, and far from the others.
                let times = env
                    .set_parallelism(parallelism)
                    .generate(|subtask, _| subtask as i64 * 200..subtask as i64 * 200 + 200);
                let stamped =
                    times.map(|time| time).assign_timestamps(|&time| time, Watermarks::monotonic());
                let windows = stamped.key_by(|time| time % 2).persist("w").window(tens()).count();
                let mut output = windows
                    .map(|count| (count.window.start(), count.key, count.value))
                    .collect_async();
                let job = env.execute_async()?;
                if suspends {
                    (0..10).for_each(|_| _ = job.step());
                    job.suspend()?;
                }
                all.extend(output.try_to_vec()?);
                job.wait()?;
            }
            let expected = (0..80).flat_map(|window| [(window * 10, 0, 5), (window * 10, 1, 5)]);
            assert_eq!(sorted(all), Vec::from_iter(expected));
            Ok(())
        });
        Ok(())
    });
}

type TwoInputs = ([Input<u8, Timed>; 2], CollectIter<(u8, i64, u64)>, JobHandle);

fn count_two_inputs(env: &Environment) -> Result<TwoInputs, BoxError> {
    let [(a, left), (b, right)] = [(); 2].map(|()| env.timed_input());
    let both = left.replayable().name("a").union(right.replayable().name("b"));
    let windows = both.key_by(|&key| key).persist("w").window(tens()).drop_late_data();
    let counts = windows.allowed_lateness(Duration::from_millis(100)).count();
    let output = counts.map(|count| (count.key, count.window.start(), count.value)).collect_async();
    Ok(([a, b], output, env.execute_async()?))
}

#[test]
fn an_input_that_is_ahead_fires_nothing_early_after_a_restore() {
    on_every_engine(|env| {
        env.set_checkpoints(in_memory()).set_parallelism(2);
        let ([a, b], _output, job) = count_two_inputs(env)?;
        a.watermark(500);
        b.watermark(20);
        b.send_at(1, 25)?;
        job.suspend()?;
        job.wait()?;

        let ([_a, b], mut output, job) = count_two_inputs(&env.set_parallelism(3))?;
        // A watermark that is below the restored one counts for nothing.
        b.watermark(5);
        b.send_at(1, 26)?;
        job.barrier()?;
        assert_eq!(output.try_drain()?, []);
        b.watermark(30);
        assert_eq!(output.wait_for(1)?, [(1, 20, 2)]);
        Ok(())
    });
}

/// Some subtasks see the watermark while `a` is idle, and others after it has come back.
#[test]
fn subtasks_that_idleness_has_set_apart_fire_each_window_once() {
    within_deadline(|| {
        explore(300, |env| {
            env.set_checkpoints(in_memory()).set_parallelism(4);
            let ([a, b], mut first, job) = count_two_inputs(env)?;
            (0..8).try_for_each(|key| b.send_at(key, 5))?;
            a.mark_idle();
            job.barrier()?;
            b.watermark(50);
            a.watermark(1);
            job.suspend()?;
            let mut all = first.try_to_vec()?;
            job.wait()?;

            let (inputs, mut second, _job) = count_two_inputs(&env.set_parallelism(1))?;
            drop(inputs);
            all.extend(second.try_to_vec()?);
            assert_eq!(sorted(all), Vec::from_iter((0..8).map(|key| (key, 0, 1))));
            Ok(())
        });
        Ok(())
    });
}

#[test]
fn a_changed_program_may_add_operators_and_fields_and_must_name_what_it_drops() {
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct Old {
        sum: u64,
    }
    #[derive(Clone, Default, Serialize, Deserialize)]
    struct New {
        #[serde(default)]
        count: u64,
        sum: u64,
    }

    within_deadline(|| {
        let checkpoints = in_memory();
        let env = Environment::new().set_checkpoints(checkpoints.clone());
        let old = |numbers: DataStream<u64>| {
            numbers.key_by(|_| ()).persist("stats").flat_map_with_state(|old: &mut Old, n| {
                old.sum += n;
                [old.sum]
            })
        };
        let new = |numbers: DataStream<u64>| {
            numbers.key_by(|_| ()).persist("stats").flat_map_with_state(|new: &mut New, n| {
                (new.sum, new.count) = (new.sum + n, new.count + 1);
                [new.sum * 10 + new.count]
            })
        };
        assert_eq!(run(&env, [1, 2], old)?, [1, 3]);
        assert_eq!(run(&env, [4], |numbers| counts(new(numbers), 1))?, [(71, 1)]);

        let error = run(&env, [], new).unwrap_err();
        assert!(
            matches!(checkpoint_error(&error), CheckpointError::Unclaimed { uid, .. } if uid == "counts")
        );
        env.set_checkpoints(checkpoints.discard("counts"));
        let error = run(&env, [], old).unwrap_err();
        assert!(error.to_string().contains("no longer has the field `count`"), "{error}");
        assert_eq!(run(&env, [1], new)?, [82]);
        Ok(())
    });
}

#[test]
fn an_input_counts_on_from_what_was_committed() {
    on_every_engine(|env| {
        env.set_checkpoints(in_memory());
        run(env, 0..7, |numbers| numbers)?;
        let (input, numbers) = env.input::<u64>();
        numbers.replayable().for_each(drop);
        let job = env.execute_async()?;
        assert_eq!(input.committed(), 7);
        input.send_all(7..10)?;
        job.checkpoint()?;
        assert_eq!(input.committed(), 10);
        input.send(10)?;
        input.close();
        job.wait()?;
        assert_eq!(input.committed(), 11);
        Ok(())
    });
}

#[test]
fn a_finished_job_has_nothing_to_repeat_and_a_stopped_one_says_so() {
    on_every_engine(|env| {
        env.set_checkpoints(in_memory());
        for expected in [5, 0] {
            env.from_sequence(0..5).for_each(drop);
            assert_eq!(env.execute()?.operators[0].records_out, expected);
        }
        env.set_checkpoints(in_memory());
        env.from_sequence(0..u64::MAX).for_each(drop);
        let job = env.execute_async()?;
        job.stop();
        job.wait()?;
        env.from_sequence(0..u64::MAX).for_each(drop);
        assert!(matches!(checkpoint_error(&env.execute().unwrap_err()), CheckpointError::Stopped));
        Ok(())
    });
}

#[test]
fn a_reader_that_goes_away_ends_the_job_but_not_its_stream() {
    on_every_engine(|env| {
        env.set_checkpoints(Checkpoints::in_memory().every(Duration::ZERO));
        let mut firsts = Vec::new();
        for _ in 0..2 {
            let mut output = env.from_sequence(0..u64::MAX).collect_async();
            let job = env.execute_async()?;
            firsts.push(output.next().unwrap()?);
            drop(output);
            job.wait()?;
        }
        assert!(firsts[0] == 0 && firsts[1] > 0, "{firsts:?}");
        Ok(())
    });
}

#[test]
fn an_input_that_reaches_no_sink_is_closed() {
    on_every_engine(|env| {
        let [(unread, _), (_read, numbers)] = [(); 2].map(|()| env.input::<u64>());
        numbers.replayable().for_each(drop);
        let _job = env.set_checkpoints(in_memory()).execute_async()?;
        assert_eq!(unread.send(1), Err(catchment::SendError::Closed(1)));
        Ok(())
    });
}
