//! Waits end, and say what they saw.

use std::time::Duration;

use catchment::testing::WaitErrorKind;
use catchment::windows::Tumbling;
use catchment::{CollectingSink, Environment};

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
