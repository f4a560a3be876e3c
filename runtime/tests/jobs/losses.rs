//! Nothing is lost in silence.

use std::error::Error;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use catchment::windows::Tumbling;
use catchment::{
    DataStream, EngineError, Environment, JobError, JobHandle, JobStatus, OutputTag, Watermarks,
};

use crate::support::{DEADLINE, child, eventually, is_child, on_every_engine, within_deadline};

const WINDOWS: Tumbling = Tumbling::of(Duration::from_millis(30));

/// Times of which 15 and 16 are late for `WINDOWS`.
fn times(env: &Environment) -> DataStream<i64> {
    let times = env.from_data([10, 200, 15, 16]).name("sensor");
    times.assign_timestamps(|&time| time, Watermarks::monotonic())
}

#[test]
fn late_records_end_the_job_in_an_error_after_all_its_results() {
    on_every_engine(|env| {
        let times = times(&env.set_parallelism(3));
        let mut untouched = times.clone().collect_async();
        let sums = times.key_by(|_| ()).window(WINDOWS).reduce(|a, b| a + b).name("sums");
        let sums = sums.collect_async();
        let job = env.execute_async()?;

        let items: Vec<_> = sums.collect();
        let [Ok(10), Ok(200), Err(read_error)] = &items[..] else { panic!("{items:?}") };
        let Err(JobError::Late(late)) = job.wait() else { panic!("the job did not say so") };
        assert_eq!((&*late.operator.name, late.count), ("sums", 2));
        assert_eq!((late.timestamp, late.watermark, &*late.input.name), (15, 199, "sensor"));
        assert_eq!(read_error.to_string(), late.to_string());
        assert_eq!(job.status(), JobStatus::Failed);
        assert_eq!(untouched.try_to_vec()?.len(), 4);
        Ok(())
    });
}

#[test]
fn the_late_error_names_the_input_that_ran_ahead_of_an_idle_one() {
    on_every_engine(|env| {
        let ((ahead, first), (idle, second)) = (env.timed_input(), env.timed_input());
        let pairs =
            first.name("ahead").key_by(|&()| ()).interval_join(second.key_by(|&()| ()), 0..=0);
        pairs.apply(|_, _| ()).for_each(drop);
        let job = env.execute_async()?;
        ahead.watermark(100);
        job.barrier()?;
        idle.mark_idle();
        job.barrier()?;
        idle.send_at((), 7)?;
        job.barrier()?;
        job.stop();
        let Err(JobError::Late(late)) = job.wait() else { panic!("the job did not say so") };
        assert_eq!((late.timestamp, late.watermark, &*late.input.name), (7, 100, "ahead"));
        Ok(())
    });
}

#[test]
fn late_records_are_counted_when_their_reader_has_gone() {
    const LATE: OutputTag<i64> = OutputTag::new("late");
    on_every_engine(|env| {
        for has_map in [false, true] {
            let windows = times(&env.set_parallelism(2)).window_all(WINDOWS);
            let sums = windows.side_output_late_data(LATE).count();
            let late = sums.side_output(LATE);
            drop(if has_map { late.map(|time| time) } else { late }.collect_async());
            sums.for_each(drop);
            assert_eq!(env.execute()?.late_records, 2);
        }
        Ok(())
    });
}

#[test]
fn records_pushed_to_an_unread_side_output_are_counted() {
    const ODD: OutputTag<u64> = OutputTag::new("odd");
    on_every_engine(|env| {
        let numbers = env.from_sequence(0..7);
        let evens = numbers
            .flat_map_into(|n, out| if n % 2 == 0 { out.push(n) } else { out.push_to(ODD, n) });
        evens.for_each(drop);
        assert_eq!(env.execute()?.operators[1].unread_side_records, 3);
        Ok(())
    });
}

/// A job whose source is in a read, which returns what the sender is given.
fn blocked_in_a_read(
    env: &Environment,
) -> (mpsc::Sender<u8>, catchment::CollectIter<u8>, JobHandle) {
    let (sender, receiver) = mpsc::channel();
    let (reading, is_reading) = mpsc::channel();
    let records =
        std::iter::from_fn(move || reading.send(()).ok().and_then(|()| receiver.recv().ok()));
    let output = env.from_iter(records).name("socket").collect_async();
    let job = env.execute_async().unwrap();
    eventually(|| !job.step() && is_reading.try_recv().is_ok());
    (sender, output, job)
}

#[test]
fn stop_waits_for_the_read_in_flight() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline()] {
            let (sender, mut output, job) = blocked_in_a_read(&env.set_stop_grace(DEADLINE));
            job.stop();
            job.barrier()?;
            sender.send(7)?;
            assert_eq!(output.try_to_vec()?, [7]);
            assert_eq!(job.wait()?.blocked_sources, []);
        }
        Ok(())
    });
}

#[test]
fn the_result_names_a_source_that_is_still_blocked_after_the_grace() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline()] {
            let (_sender, _output, job) =
                blocked_in_a_read(&env.set_stop_grace(Duration::from_millis(1)));
            job.stop();
            let blocked = job.wait()?.blocked_sources;
            assert_eq!(Vec::from_iter(blocked.iter().map(|source| &*source.name)), ["socket"]);
        }
        Ok(())
    });
}

#[test]
fn a_producer_that_dies_fails_the_job_whoever_else_holds_the_input() {
    on_every_engine(|env| {
        let (input, numbers) = env.input();
        let mut output = numbers.execute_and_collect()?;
        let clone = input.clone();
        let producer = thread::spawn(move || {
            clone.send(1).unwrap();
            panic!("died before sending 2");
        });
        assert!(producer.join().is_err());
        assert_eq!(output.next().unwrap()?, 1);
        let error = output.next().unwrap().unwrap_err();
        assert_eq!(error.downcast_ref(), Some(&EngineError::SenderPanicked));
        Ok(())
    });
}

#[test]
fn a_failure_that_nobody_can_ask_for_is_printed() {
    if is_child() {
        for (message, is_watched) in [("seen", true), ("unseen", false)] {
            let env = Environment::inline();
            env.from_data([1]).try_for_each(move |_| Err(message));
            let job = env.execute_async().unwrap();
            while job.step() {}
            assert!(!is_watched || job.wait().is_err());
        }
        return;
    }
    within_deadline(|| {
        let output = child("losses::a_failure_that_nobody_can_ask_for_is_printed").output()?;
        let printed = String::from_utf8(output.stderr)?;
        assert!(printed.contains("subtask 0: unseen") && !printed.contains("0: seen"), "{printed}");
        Ok(())
    });
}

#[test]
fn a_walk_of_the_error_chain_shows_each_cause_once() {
    #[derive(Debug)]
    struct Outer(std::num::ParseIntError);

    impl std::fmt::Display for Outer {
        fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("bad row")
        }
    }

    impl Error for Outer {
        fn source(&self) -> Option<&(dyn Error + 'static)> {
            Some(&self.0)
        }
    }

    let env = Environment::simulated(0);
    env.from_data(["x"]).try_map(|row| row.parse::<u8>().map_err(Outer)).for_each(drop);
    let error = env.execute().unwrap_err();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    let report = Vec::from_iter(chain.map(ToString::to_string)).join(": ");
    assert!(report.ends_with("subtask 0: bad row: invalid digit found in string"), "{report}");
    assert!(error.downcast_ref::<Outer>().is_some());
}
