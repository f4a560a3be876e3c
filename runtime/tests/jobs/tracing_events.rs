//! What a job tells `tracing`.

use std::io;

use catchment::{CollectingSink, Environment};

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
        });
        let log = log.elements().to_vec().concat();
        for expected in [
            "job starting",
            "subtask finished operator=`discard`",
            "job finished",
            "job stopped early",
            "boom",
        ] {
            assert!(log.contains(expected), "{expected:?} is not in:\n{log}");
        }
        Ok(())
    });
}
