//! The job whose checkpoint is the fixture, and what it is sent before and after that.

use std::fs;
use std::ops::Range;
use std::path::Path;

use catchment::windows::Global;
use catchment::{BoxError, CollectingSink, DataStream, Environment, Input, JobHandle, Timed};

use super::operators::{Operators, millis, time_of};

/// How many records each bounded source has.
const LENGTH: u64 = 60;

pub(super) fn text() -> String {
    (0..LENGTH).map(|n| format!("line {n}\n")).collect()
}

pub(super) struct Job {
    pub(super) events: Input<u64, Timed>,
    pub(super) rules: Input<u64>,
    pub(super) results: CollectingSink<String>,
}

impl Job {
    /// Adds the inputs, and all that they feed.
    pub(super) fn new(env: &Environment) -> Self {
        let ((events, numbers), (rules, rule_stream)) = (env.timed_input(), env.input());
        let results = CollectingSink::new();
        let operators = Operators {
            events: numbers.replayable().name("event input"),
            rules: rule_stream.replayable().name("rule input"),
            results: &results,
        };
        operators.add();
        Self { events, rules, results }
    }

    pub(super) fn send(&self, numbers: Range<u64>) -> Result<(), BoxError> {
        numbers.into_iter().try_for_each(|n| Ok(self.events.send_at(n, time_of(n))?))
    }

    /// Each barrier rules out a race between two inputs, or between an input and the clock.
    pub(super) fn play_first_half(&self, job: &JobHandle) -> Result<(), BoxError> {
        self.rules.send_all([3, 5])?;
        job.advance_clock(millis(7))?;
        self.send(0..40)?;
        self.events.watermark(165);
        job.barrier()?;
        // One is within the allowed lateness, and the other is late for all.
        self.events.send_at(41, 151)?;
        self.events.send_at(1000, 3)?;
        Ok(job.advance_clock(millis(3))?)
    }

    pub(super) fn play_second_half(&self, job: &JobHandle) -> Result<(), BoxError> {
        self.events.send_at(1001, 153)?;
        self.events.send_at(40, 4)?;
        self.send(42..50)?;
        job.advance_clock(millis(150))?;
        self.send(50..60)?;
        job.barrier()?;
        self.close();
        Ok(())
    }

    pub(super) fn close(&self) {
        self.events.close();
        self.rules.close();
    }
}

/// Adds each kind of bounded source, and gives the sink for their totals. One copies a file in `folder`.
pub(super) fn add_bounded_sources(
    env: &Environment,
    folder: &Path,
) -> Result<CollectingSink<(u8, f64)>, BoxError> {
    fs::write(folder.join("in"), text())?;
    env.read_lines(folder.join("in")).write_lines(folder.join("out"));
    let sources = [
        env.from_data(0..LENGTH).replayable(),
        env.from_sequence(0..LENGTH),
        // Its second subtask has finished by the checkpoint.
        env.generate(|subtask, _| [0..LENGTH, 7..8][subtask % 2].clone()).set_parallelism(2),
    ];
    let tagged = (0..).zip(sources).map(|(tag, numbers)| numbers.map(move |n| (tag, n)));
    let all = tagged.reduce(DataStream::union).expect("there are three");
    let windows = all.key_by(|&(tag, _): &(u8, u64)| tag).persist("totals").window(Global);
    let totals = CollectingSink::new();
    windows.sum(|&(_, n)| n as f64 + 1.0).map(|total| (total.key, total.value)).sink_to(&totals);
    Ok(totals)
}
