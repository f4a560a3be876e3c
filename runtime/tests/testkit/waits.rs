//! Waits end, and say what they saw.

use std::time::Duration;

use catchment::testing::WaitErrorKind;
use catchment::windows::Tumbling;
use catchment::{CollectingSink, Environment};

use crate::sink_waits::met_by_a_later_push;
use crate::support::{on_every_engine, within_deadline};

#[test]
fn waits_return_what_they_waited_for() {
    on_every_engine(|env| {
        let ((input, numbers), sink) = (env.input(), CollectingSink::new());
        numbers.clone().sink_to(&sink);
        let mut output = numbers.collect_async();
        let job = env.execute_async()?;
        input.send_all([1, 2, 3])?;
        assert_eq!(output.wait_for(2)?, [1, 2]);
        assert_eq!(job.wait_for(&sink, 3)?, [1, 2, 3]);
        input.send(4)?;
        assert_eq!(output.wait_until(|seen| seen.contains(&4))?, [3, 4]);
        assert_eq!(job.wait_until(&sink, |seen| seen.contains(&4))?.len(), 4);
        Ok(())
    });
}

#[test]
fn a_wait_on_a_sink_ends_while_the_job_is_never_idle() {
    on_every_engine(|env| {
        let sink = CollectingSink::new();
        env.generate(|_, _| 0_u64..).filter(|&n| n == 5000).sink_to(&sink);
        let job = env.execute_async()?;
        assert_eq!(job.wait_for(&sink, 1)?, [5000]);
        job.cancel();
        Ok(())
    });
}

#[test]
fn a_wait_fails_at_once_if_the_job_has_ended_or_not_begun() {
    on_every_engine(|env| {
        env.set_wait_timeout(Duration::MAX);
        let (numbers, sink) = (env.from_data([1, 2]), CollectingSink::new());
        numbers.clone().sink_to(&sink);
        let mut output = numbers.collect_async();
        assert!(matches!(output.wait_for(1).unwrap_err().kind(), WaitErrorKind::NotStarted));
        let job = env.execute_async()?;

        let expected = "waiting for 3 records: the stream has finished\narrived: [1, 2]\n";
        assert!(output.wait_for(3).unwrap_err().to_string().starts_with(expected));
        assert!(job.wait_for(&sink, 3).unwrap_err().to_string().starts_with(expected));
        assert_eq!(output.try_to_vec()?, [1, 2]);

        let mut output = env.try_from_iter([Ok(1), Err("boom")]).collect_async();
        let job = env.execute_async()?;
        assert!(output.wait_for(2).unwrap_err().to_string().ends_with("boom\narrived: [1]"));
        assert!(matches!(job.barrier().unwrap_err().kind(), WaitErrorKind::Failed(_)));
        Ok(())
    });
}

#[test]
fn a_wait_on_a_finished_stream_shows_where_records_were_dropped() {
    on_every_engine(|env| {
        let (input, events) = env.timed_input();
        let tens = events.window_all(Tumbling::of(Duration::from_millis(10)));
        let mut counts = tens.drop_late_data().count().collect_async();
        input.watermark(50);
        input.send_at('a', 5)?;
        input.close();
        env.execute()?;
        let message = counts.wait_for(1).unwrap_err().to_string();
        assert!(message.contains("1 in, 0 out, 1 dropped as late, finished"), "{message}");
        Ok(())
    });
}

#[test]
fn a_failed_wait_names_the_input_that_holds_the_watermark_back() {
    within_deadline(|| {
        let threads = Environment::new();
        threads.set_wait_timeout(Duration::from_millis(20));
        for (env, reason) in
            [(threads, "timed out after 20ms"), (Environment::simulated(1), "cannot progress")]
        {
            let ((clicks, left), (views, right)) = (env.timed_input(), env.timed_input());
            let both = left.name("clicks").union(right.name("views"));
            let counts =
                both.key_by(|&user: &char| user).window(Tumbling::of(Duration::from_millis(10)));
            let mut counts = counts.count().map(|count| count.value).collect_async();
            let job = env.execute_async()?;
            clicks.send_at('a', 1)?;
            clicks.watermark(50);
            while job.barrier().is_err() {}

            let message = counts.wait_for(1).unwrap_err().to_string();
            for expected in [reason, "arrived: []", "pending timers: 1", "held back by `views`"] {
                assert!(message.contains(expected), "{expected:?} is not in:\n{message}");
            }
            views.mark_idle();
            while job.barrier().is_err() {}
            assert_eq!(counts.try_drain()?, [1]);
        }
        Ok(())
    });
}

#[test]
fn waits_on_an_endless_job_time_out() {
    on_every_engine(|env| {
        env.set_wait_timeout(Duration::from_millis(10));
        let mut output = env.generate(|_, _| 0_u64..).filter(|n| n % 64 == 0).collect_async();
        let job = env.execute_async()?;
        for error in [output.wait_until(|_| false).unwrap_err(), job.barrier().unwrap_err()] {
            assert!(matches!(error.kind(), WaitErrorKind::TimedOut), "{error}");
        }
        Ok(())
    });
}

#[test]
fn a_barrier_returns_after_a_cancel_that_came_too_late() {
    on_every_engine(|env| {
        env.from_data([1]).for_each(drop);
        let job = env.execute_async()?;
        job.wait()?;
        job.cancel();
        Ok(job.barrier()?)
    });
}

#[test]
fn a_wait_on_an_idle_job_sees_a_push_from_another_thread() {
    within_deadline(|| {
        for env in [Environment::new(), Environment::inline()] {
            let (sink, (_input, numbers)) = (CollectingSink::new(), env.input());
            numbers.sink_to(&sink);
            let job = env.set_wait_timeout(Duration::MAX).execute_async()?;
            job.barrier()?;
            assert_eq!(job.wait_until(&sink, met_by_a_later_push(&sink))?, [1]);
        }
        Ok(())
    });
}

#[test]
fn a_wait_comes_back_to_records_that_it_passed_over() {
    // After the last record the job is idle, or else busy for ever.
    for is_busy in [false, true] {
        on_every_engine(move |env| {
            env.set_wait_timeout(Duration::MAX);
            let ((input, numbers), sink) = (env.input(), CollectingSink::new());
            numbers.clone().sink_to(&sink);
            let mut output = numbers.collect_async();
            if is_busy {
                env.generate(|_, _| 0_u64..).for_each(drop);
            }
            let job = env.execute_async()?;
            input.send_all(0..2_000)?;
            output.wait_until(|seen| {
                if seen.len() == 2_000 {
                    input.send(2_000).unwrap();
                }
                seen.len() > 2_000
            })?;
            let mut last = Some(-1);
            job.wait_until(&sink, |seen| {
                last.take().into_iter().for_each(|last| input.send(last).unwrap());
                seen.contains(&-1)
            })?;
            job.cancel();
            Ok(())
        });
    }
}

#[test]
fn a_condition_reads_each_record_a_bounded_number_of_times() {
    const RECORDS: usize = 50_000;
    within_deadline(|| {
        for is_on_sink in [false, true] {
            let (env, sink) = (Environment::simulated(0), CollectingSink::new());
            env.set_wait_timeout(Duration::MAX).set_batch_size(8);
            let numbers = env.from_sequence(0..RECORDS as u64);
            let mut read = 0;
            let mut are_all = |len| {
                read += len;
                len == RECORDS
            };
            if is_on_sink {
                numbers.sink_to(&sink);
                env.execute_async()?.wait_until(&sink, |seen| are_all(seen.len()))?;
            } else {
                numbers.execute_and_collect()?.wait_until(|seen| are_all(seen.len()))?;
            }
            assert!(read < 500 * RECORDS, "{read}");
        }
        Ok(())
    });
}

#[test]
#[ignore = "it fills 1 GiB, twice"]
fn a_condition_that_is_never_met_holds_at_most_the_limit() {
    fn most_held<T: Clone + std::fmt::Debug + Send + 'static>(record: T) -> usize {
        let env = Environment::new().set_wait_timeout(Duration::MAX);
        let records = env.generate(move |_, _| std::iter::repeat(record.clone()));
        let mut most = 0;
        let waited = records.execute_and_collect().unwrap().wait_until(|held| {
            most = held.len();
            most > 1_500_000
        });
        assert!(matches!(waited.map(drop).unwrap_err().kind(), WaitErrorKind::TooManyRecords));
        most
    }
    assert!(most_held([1_u64; 128]) < 1_100_000);
    assert!(most_held(vec![1_u64; 128]) < 1_100_000);
}
