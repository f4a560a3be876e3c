//! What a job reports about itself.

use std::fmt::Write;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use catchment_collect::Origin;
use catchment_core::plumbing::{Batch, Gauges};
use crossbeam_utils::CachePadded;

use crate::util::lock;

/// What a finished job did.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "JobExecutionResult")]
pub struct JobResult {
    /// The time from its start until its last worker stopped.
    pub duration: Duration,
    /// Late records that were dropped, rather than sent to a side output that was read.
    pub late_records: u64,
    /// Processing-time timers that were set as the input ended, and never fired.
    pub unfired_timers: usize,
    /// Each operator's final counters, in the order in which they were added.
    pub operators: Vec<OperatorMetrics>,
}

/// An operator's counters, summed over its subtasks. They are updated after every batch.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OperatorMetrics {
    /// Which operator this is.
    pub operator: Origin,
    /// Its number of subtasks.
    pub parallelism: usize,
    /// Records that it has taken.
    pub records_in: u64,
    /// Records that it has emitted, to its main output and to side outputs that are read.
    pub records_out: u64,
    /// Late records that it has dropped.
    pub late_records: u64,
    /// Records that it holds, in windows and joins.
    pub buffered: usize,
    /// Entries of keyed state. A key counts once for each window that it is in.
    pub keys: usize,
    /// Timers and windows that have yet to fire or be cleared.
    pub timers: usize,
    /// The least of its subtasks' watermarks. It is `i64::MIN` until each has seen one.
    pub watermark: i64,
    /// Time spent in the operator and its user code.
    pub busy: Duration,
    /// Time during which it had work but was held back by a slow consumer, or was a source that
    /// waited for others to catch up.
    pub back_pressured: Duration,
}

/// Where one subtask stands.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) records_in: u64,
    pub(crate) records_out: u64,
    pub(crate) gauges: Gauges,
    pub(crate) watermark: i64,
    pub(crate) idle: bool,
    pub(crate) wake_at: Option<i64>,
    pub(crate) busy: Duration,
    /// How many times it was held back, for how long in all, and since when if it still is.
    pub(crate) holds: u64,
    held: Duration,
    pub(crate) held_since: Option<Instant>,
    pub(crate) finished: bool,
    pub(crate) unfired_timers: usize,
}

impl Default for Reading {
    fn default() -> Self {
        Self {
            records_in: 0,
            records_out: 0,
            gauges: Gauges::default(),
            watermark: i64::MIN,
            idle: false,
            wake_at: None,
            busy: Duration::ZERO,
            holds: 0,
            held: Duration::ZERO,
            held_since: None,
            finished: false,
            unfired_timers: 0,
        }
    }
}

impl Reading {
    /// Follows the marks of a batch.
    pub(crate) fn see<T>(&mut self, batch: &Batch<T>) {
        self.watermark = batch.watermark().unwrap_or(self.watermark);
        self.idle = batch.idleness().unwrap_or(self.idle);
    }

    /// Notes that the subtask is held back, and says whether that is news.
    pub(crate) fn hold(&mut self) -> bool {
        let news = self.held_since.is_none();
        if news {
            (self.holds, self.held_since) = (self.holds + 1, Some(Instant::now()));
        }
        news
    }

    pub(crate) fn release(&mut self, now: Instant) {
        self.held += self.held_since.take().map_or(Duration::ZERO, |since| now - since);
    }
}

/// A subtask's latest [`Reading`], for other threads to see.
#[derive(Debug, Default)]
pub(crate) struct Probe(CachePadded<Mutex<Reading>>);

impl Probe {
    pub(crate) fn publish(&self, reading: &Reading) {
        *lock(&self.0) = *reading;
    }

    pub(crate) fn read(&self) -> Reading {
        *lock(&self.0)
    }
}

/// An operator as the job's handle sees it.
#[derive(Debug)]
pub(crate) struct Watched {
    pub(crate) origin: Origin,
    pub(crate) node: usize,
    pub(crate) timed: bool,
    /// The nodes whose watermarks reach it.
    pub(crate) generators: Vec<usize>,
    pub(crate) probes: Vec<Arc<Probe>>,
}

impl Watched {
    pub(crate) fn readings(&self) -> impl Iterator<Item = Reading> {
        self.probes.iter().map(|probe| probe.read())
    }

    pub(crate) fn metrics(&self) -> OperatorMetrics {
        let all: Vec<Reading> = self.readings().collect();
        let held = |r: &Reading| r.held + r.held_since.map_or(Duration::ZERO, |t| t.elapsed());
        OperatorMetrics {
            operator: self.origin.clone(),
            parallelism: all.len(),
            records_in: all.iter().map(|r| r.records_in).sum(),
            records_out: all.iter().map(|r| r.records_out).sum(),
            late_records: all.iter().map(|r| r.gauges.late).sum(),
            buffered: all.iter().map(|r| r.gauges.buffered).sum(),
            keys: all.iter().map(|r| r.gauges.keys).sum(),
            timers: all.iter().map(|r| r.gauges.timers).sum(),
            watermark: all.iter().map(|r| r.watermark).min().unwrap_or(i64::MIN),
            busy: all.iter().map(|r| r.busy).sum(),
            back_pressured: all.iter().map(held).sum(),
        }
    }
}

impl JobResult {
    pub(crate) fn new(duration: Duration, watched: &[Watched]) -> Self {
        let operators: Vec<_> = watched.iter().map(Watched::metrics).collect();
        Self {
            duration,
            late_records: operators.iter().map(|operator| operator.late_records).sum(),
            unfired_timers: watched
                .iter()
                .flat_map(Watched::readings)
                .map(|r| r.unfired_timers)
                .sum(),
            operators,
        }
    }
}

/// The earliest processing time after `now` that an operator waits for.
pub(crate) fn next_timer(operators: &[Watched], now: i64) -> Option<i64> {
    let readings = operators.iter().flat_map(Watched::readings).filter(|reading| !reading.finished);
    readings.filter_map(|reading| reading.wake_at).filter(|&time| time > now).min()
}

/// A line for each operator: what it has seen and holds, and what it is waiting for.
pub(crate) fn describe(operators: &[Watched]) -> Result<String, std::fmt::Error> {
    let mut text = String::from("operators:");
    for watched in operators {
        let OperatorMetrics {
            operator,
            records_in,
            records_out,
            timers,
            watermark,
            late_records,
            ..
        } = watched.metrics();
        write!(text, "\n  {operator}: {records_in} in, {records_out} out")?;
        if late_records > 0 {
            write!(text, ", {late_records} dropped as late")?;
        }
        if watched.readings().all(|reading| reading.finished) {
            text += ", finished";
            continue;
        }
        if watched.timed {
            write!(text, ", {}", show_watermark(watermark))?;
        }
        if watched.readings().all(|reading| reading.idle) {
            text += ", idle";
        }
        if watched.readings().any(|reading| reading.held_since.is_some()) {
            text += ", held back";
        }
        if timers > 0 {
            write!(text, ", pending timers: {timers}")?;
        }
        if let Some(time) = watched.readings().filter_map(|reading| reading.wake_at).min() {
            write!(text, "\n    waits for processing time {time}")?;
        }
        if let Some((origin, subtask, watermark)) =
            laggard(watched, operators).filter(|_| timers > 0)
        {
            let watermark = show_watermark(watermark);
            write!(
                text,
                "\n    its watermark is held back by {origin}, subtask {subtask}: {watermark}"
            )?;
        }
    }
    Ok(text)
}

/// The generator subtask that is furthest behind, among those that `watched` waits for.
fn laggard<'a>(watched: &Watched, all: &'a [Watched]) -> Option<(&'a Origin, usize, i64)> {
    let generators = all.iter().filter(|other| watched.generators.contains(&other.node));
    let subtasks = generators.flat_map(|generator| {
        let live = generator.readings().enumerate().filter(|(_, r)| !r.idle && !r.finished);
        live.map(|(subtask, reading)| (&generator.origin, subtask, reading.watermark))
    });
    subtasks.min_by_key(|&(_, _, watermark)| watermark)
}

fn show_watermark(watermark: i64) -> String {
    match watermark {
        i64::MIN => "no watermark yet".to_owned(),
        time => format!("watermark {time}"),
    }
}
