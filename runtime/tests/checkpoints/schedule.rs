//! When checkpoints are taken, and what happens if they cannot be.

use std::sync::mpsc::channel;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use catchment::{CheckpointError, Environment, Watermarks};

use crate::support::{eventually, on_every_engine, within_deadline};
use crate::{checkpoint_error, counts, in_memory};

#[test]
fn a_busy_job_takes_them_by_its_period_and_shows_their_cost() {
    within_deadline(|| {
        let env = Environment::new().set_parallelism(2);
        env.set_checkpoints(in_memory().every(Duration::from_millis(5)));
        counts(env.from_sequence(0..u64::MAX), 100).for_each(drop);
        let job = env.execute_async()?;
        eventually(|| job.last_checkpoint().is_some_and(|last| last.id >= 3 && last.size > 500));
        let last = job.last_checkpoint().unwrap();
        assert!(last.pause > Duration::ZERO && last.age >= last.pause);
        job.cancel();
        Ok(())
    });
}

#[test]
fn a_job_that_idles_commits_without_waiting_for_its_period_and_then_takes_no_more() {
    on_every_engine(|env| {
        let (input, numbers) =
            env.set_parallelism(2).set_checkpoints(in_memory().every(Duration::MAX)).input();
        let mut output = counts(numbers.replayable(), 1).collect_async();
        let job = env.execute_async()?;
        for n in 0..3 {
            input.send(n)?;
            assert_eq!(output.wait_for(1)?, [(n, n + 1)]);
        }
        job.barrier()?;
        let last = job.last_checkpoint().unwrap().id;
        job.barrier()?;
        assert_eq!(job.last_checkpoint().unwrap().id, last);
        Ok(())
    });
}

#[test]
fn many_results_bring_one_on_and_a_reader_that_pauses_holds_the_source_back() {
    within_deadline(|| {
        let env = Environment::new().set_checkpoints(in_memory().every(Duration::MAX));
        let mut output = env.from_sequence(0..u64::MAX).map(|n| [n; 1024]).collect_async();
        let job = env.execute_async()?;
        assert_eq!(output.next().unwrap()?[0], 0);
        let read = || job.operator("from_sequence");
        eventually(|| read().records_out * 8192 >= 120 << 20);
        let held = read().back_pressured;
        eventually(|| read().back_pressured > held + Duration::from_millis(100));
        assert!(read().records_out * 8192 < 200 << 20, "{} records", read().records_out);
        // It never holds a checkpoint up.
        job.checkpoint()?;
        for (n, record) in (1..30_000).zip(&mut output) {
            assert_eq!(record?[0], n);
        }
        Ok(())
    });
}

#[test]
fn a_drain_that_overruns_is_given_up_and_names_the_operator() {
    within_deadline(|| {
        for parallelism in [1, 3] {
            let env = Environment::new().set_parallelism(parallelism);
            env.set_checkpoints(
                in_memory().every(Duration::MAX).drain_timeout(Duration::from_millis(50)),
            );
            let ((enter, entered), (release, released)) = (channel(), channel::<()>());
            let released = Arc::new(Mutex::new(released));
            let blocked = env.generate(|subtask, _| (subtask == 0).then_some(())).map(move |()| {
                enter.send(()).unwrap();
                released.lock().unwrap().recv().unwrap_err();
            });
            blocked.name("blocked").for_each(drop);
            let job = env.execute_async()?;
            entered.recv()?;
            let error = job.checkpoint().unwrap_err();
            let CheckpointError::Overrun { operator, .. } = checkpoint_error(&error) else {
                panic!("{error}")
            };
            assert_eq!(&*operator.name, "blocked");
            drop(release);
            job.wait()?;
        }
        Ok(())
    });
}

#[test]
fn a_job_that_can_never_drain_fails() {
    within_deadline(|| {
        let env = Environment::new();
        env.set_checkpoints(
            in_memory().every(Duration::from_millis(20)).drain_timeout(Duration::from_millis(20)),
        );
        env.from_sequence(0..1).flat_map(|_| 0_u64..).for_each(drop);
        let error = env.execute().unwrap_err();
        assert!(matches!(checkpoint_error(&error), CheckpointError::Overrun { .. }));
        Ok(())
    });
}

#[test]
fn a_checkpoint_waits_for_a_side_input() {
    within_deadline(|| {
        let env = Environment::new()
            .set_checkpoints(in_memory().drain_timeout(Duration::from_millis(200)));
        let (side, first) = env.input();
        let both = first.replayable().read_first().union(env.from_data([2]).replayable());
        let mut output = both.map(|n| n).name("meet").collect_async();
        let job = env.execute_async()?;
        let error = job.checkpoint().unwrap_err();
        assert!(error.to_string().contains("`meet`"), "{error}");
        side.send(1)?;
        side.close();
        assert_eq!(output.try_to_vec()?, [1, 2]);
        Ok(())
    });
}

#[test]
fn a_source_that_no_side_input_needs_is_held_back_until_that_has_ended() {
    within_deadline(|| {
        let env = Environment::new().set_checkpoints(in_memory());
        let (side, first) = env.input::<u8>();
        let data = env.from_data([2]).replayable();
        first.replayable().read_first().union(data).for_each(drop);
        let mut output = env.from_sequence(0..u64::MAX).map(|n| [n; 1024]).collect_async();
        let job = env.execute_async()?;
        let read = || job.operator("from_sequence");
        eventually(|| read().records_out * 8192 >= 120 << 20);
        let held = read().back_pressured;
        eventually(|| read().back_pressured > held + Duration::from_millis(100));
        assert!(read().records_out * 8192 < 200 << 20, "{} records", read().records_out);
        side.close();
        assert_eq!(output.next().unwrap()?[0], 0);
        Ok(())
    });
}

#[test]
fn frequent_checkpoints_do_not_keep_an_input_from_going_idle() {
    within_deadline(|| {
        let env = Environment::new().set_checkpoints(in_memory().every(Duration::ZERO));
        let watermarks = Watermarks::monotonic().with_idleness(Duration::from_millis(200));
        let (_silent, quiet) = env.input::<u64>();
        let stamp = |times: catchment::DataStream<u64>| {
            times.assign_timestamps(|&time| time as i64, watermarks.clone())
        };
        stamp(quiet.replayable()).union(stamp(env.from_sequence(0..1 << 60))).for_each(drop);
        let job = env.execute_async()?;
        eventually(|| job.operator("for_each").watermark > 0);
        job.cancel();
        Ok(())
    });
}
