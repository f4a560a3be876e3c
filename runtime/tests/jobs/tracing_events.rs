//! What a job tells `tracing`.

use std::io;
use std::time::Duration;

use catchment::windows::Tumbling;
use catchment::{CollectingSink, Environment, Watermarks};

use crate::support::within_deadline;

struct Lines(CollectingSink<String>);

impl io::Write for Lines {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.push(String::from_utf8_lossy(line).into_owned());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_job_reports_its_start_its_subtasks_and_its_end() {
    within_deadline(|| {
        let (env, log) = (Environment::inline(), CollectingSink::new());
        let lines = log.clone();
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
        let subscriber = subscriber.with_writer(move || Lines(lines.clone())).finish();
        // With one subscriber, tracing would cache the silence of the other tests' threads.
        let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
        tracing::subscriber::with_default(subscriber, || {
            env.from_data([1]).for_each(drop).name("discard");
            env.execute().unwrap();
            env.from_data([1]).try_for_each(|_| Err("boom"));
            env.execute().unwrap_err();
            let times = env.from_data([9, 1]).assign_timestamps(|&t| t, Watermarks::monotonic());
            times.window_all(Tumbling::of(Duration::from_millis(2))).count().for_each(drop);
            env.execute().unwrap_err();
        });
        let log = log.elements().to_vec().concat();
        for expected in [
            "job starting",
            "subtask finished operator=`discard`",
            "job finished",
            "job stopped early",
            "boom",
            "WARN catchment: late records are being dropped",
        ] {
            assert!(log.contains(expected), "{expected:?} is not in:\n{log}");
        }
        Ok(())
    });
}

/// A log whose pipe is closed.
struct Broken;

impl io::Write for Broken {
    fn write(&mut self, _: &[u8]) -> io::Result<usize> {
        panic!("failed printing to stdout")
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn a_subscriber_that_panics_does_not_harm_the_job() {
    within_deadline(|| {
        let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG);
        let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
        tracing::subscriber::with_default(subscriber.with_writer(|| Broken).finish(), || {
            let mut numbers = Environment::inline().from_data([1]).execute_and_collect()?;
            assert_eq!(numbers.try_to_vec()?, [1]);
            Ok(())
        })
    });
}
