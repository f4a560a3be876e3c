//! A schedule under which a test fails, in words.

use std::error::Error;
use std::fmt;

use super::explore::REPLAY;
use super::schedule::Run;
use crate::driver::{Arrival, RaceLog};

/// The most lines for one receiver.
const MOST_LINES: usize = 40;

/// A schedule under which a test fails.
///
/// It prints as the test's message, what each operator with several inputs received, and the line
/// that replays it. `Debug` prints the same, so that `unwrap` and `?` show it well.
#[derive(Clone)]
pub struct Counterexample {
    message: String,
    schedule: String,
    switches: usize,
    text: String,
}

impl Counterexample {
    /// The test failed as `found` says, with the message `first`. `run` is what that has shrunk to.
    pub(super) fn new(found: &str, first: &str, run: &Run) -> Self {
        let (schedule, switches) = (run.schedule.to_string(), run.switches());
        let mut lines = vec![format!("the test failed {found}: {first}")];
        let count = format!("{switches} switch{}", if switches == 1 { "" } else { "es" });
        match &run.failure {
            None => lines.push("it passed when run again, so the schedule is not the cause".into()),
            Some(message) if message != first => lines.push(format!("with {count}: {message}")),
            Some(_) if switches > 0 => lines.push(format!("it fails with {count}:")),
            Some(_) => {}
        }
        let has_several_attempts = run.log.races.iter().any(|race| race.attempt > 1);
        for race in run.log.races.iter().filter(|_| run.failure.is_some()) {
            lines.extend(describe(race, has_several_attempts));
        }
        lines.push(format!(
            "replay it with {REPLAY}={schedule}, or with testing::replay(\"{schedule}\", test)"
        ));
        let message = run.failure.as_deref().unwrap_or(first).to_owned();
        Self { message, schedule, switches, text: lines.join("\n") }
    }

    /// The test's error or panic under this schedule.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line for [`replay`](super::replay) or `CATCHMENT_SEED`.
    pub fn schedule(&self) -> &str {
        &self.schedule
    }

    /// How often an operator went from one of its inputs to another.
    pub fn switches(&self) -> usize {
        self.switches
    }
}

/// What one receiver got. Each sender's records to it are numbered from 1.
fn describe(race: &RaceLog, shows_attempt: bool) -> Vec<String> {
    let mut counts = vec![0; race.senders.len()];
    let mut lines = Vec::new();
    let arrivals = Vec::from_iter(race.telling_arrivals());
    for stretch in arrivals.chunk_by(|a, b| a.0 == b.0) {
        let lane = stretch[0].0;
        let what = describe_stretch(stretch, &mut counts[lane]);
        lines.push(format!("    {what} from {}", race.senders[lane]));
    }
    if let more @ 1.. = lines.len().saturating_sub(MOST_LINES) {
        lines.truncate(MOST_LINES);
        lines.push(format!("    and {more} more stretches"));
    }
    if !lines.is_empty() {
        let attempt = shows_attempt.then(|| format!(", in start {} of a job,", race.attempt));
        lines.insert(0, format!("  {}{} received", race.receiver, attempt.unwrap_or_default()));
    }
    lines
}

/// What came in a row from one sender, which has sent `count` records before.
fn describe_stretch(stretch: &[(usize, Arrival)], count: &mut usize) -> String {
    let describe = |&(_, arrival): &(usize, Arrival)| match arrival {
        Arrival::Records(more) => {
            *count += more;
            match more {
                1 => format!("record {count}"),
                _ => format!("records {} to {count}", *count - more + 1),
            }
        }
        Arrival::Watermark(i64::MAX) => "the end".to_owned(),
        Arrival::Watermark(time) => format!("watermark {time}"),
        Arrival::Idleness => "idleness".to_owned(),
    };
    let mut parts = Vec::from_iter(stretch.iter().map(describe));
    if parts.len() > 6 {
        parts.splice(3..parts.len() - 3, ["...".to_owned()]);
    }
    parts.join(", ")
}

impl fmt::Display for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Error for Counterexample {}
