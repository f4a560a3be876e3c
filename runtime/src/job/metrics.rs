//! What a job reports about itself.

use std::sync::Arc;
use std::time::Duration;

use catchment_collect::Origin;

use super::{Probe, Reading, StageId};

/// What a finished job did.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[doc(alias = "JobExecutionResult")]
pub struct JobResult {
    /// The time from its start until its last worker stopped.
    pub duration: Duration,
    /// Late records that were dropped by `drop_late_data`, or sent to a side output with no reader.
    pub late_records: u64,
    /// Processing-time timers that were set by the last firing of timers, at the end of the input,
    /// and so never fired.
    pub unfired_timers: usize,
    /// The sources that were still blocked in a read when the grace of
    /// [`stop`](crate::JobHandle::stop) ran out. What such a read gives is dropped.
    pub blocked_sources: Vec<Origin>,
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
    /// Records that its function has pushed to a side output which the job does not read.
    pub unread_side_records: u64,
    /// Late records that it has dropped.
    pub late_records: u64,
    /// Records that it holds, in windows, joins and lookups.
    pub buffered: usize,
    /// Entries of keyed state. A key counts once for each window that it is in.
    pub keys: usize,
    /// Timers and windows that have yet to fire or be cleared.
    pub timers: usize,
    /// The least of its subtasks' watermarks. It is `i64::MIN` until each has seen one.
    pub watermark: i64,
    /// Time spent in the operator and its user code. A simulation times nothing, so there it is zero.
    pub busy: Duration,
    /// Time during which it had work but was held back by a slow consumer, or waited for other
    /// inputs' watermarks to catch up.
    pub back_pressured: Duration,
}

/// A stage as the job's handle sees it.
#[derive(Debug)]
pub(crate) struct StageMetrics {
    pub(crate) id: StageId,
    pub(crate) origin: Origin,
    pub(crate) timed: bool,
    /// The stages whose watermarks reach it.
    pub(crate) generators: Vec<StageId>,
    /// How many ordered streams its subtasks carry. Subtask `i` has turns of stream `i % sequences`.
    pub(crate) sequences: usize,
    /// One per subtask.
    pub(crate) probes: Vec<Arc<Probe>>,
    /// The stages that fold its records before the exchange. Users see them as a part of it.
    pub(crate) early_halves: Vec<StageMetrics>,
}

impl StageMetrics {
    pub(super) fn readings(&self) -> impl Iterator<Item = Reading> {
        self.probes.iter().map(|probe| probe.read())
    }

    pub(crate) fn metrics(&self) -> OperatorMetrics {
        self.sum_up(&Vec::from_iter(self.readings()))
    }

    /// The metrics, given `all` its readings.
    fn sum_up(&self, all: &[Reading]) -> OperatorMetrics {
        let early: Vec<Reading> = self.early_halves.iter().flat_map(Self::readings).collect();
        let takers = if early.is_empty() { all } else { &early };
        let held = |r: &Reading| r.held + r.held_since.map_or(Duration::ZERO, |t| t.elapsed());
        // Of subtasks that take turns, the one with the latest turn has the stream's watermark.
        let watermarks = (0..self.sequences).filter_map(|sequence| {
            all[sequence..].iter().step_by(self.sequences).map(|r| r.marks.watermark()).max()
        });
        OperatorMetrics {
            operator: self.origin.clone(),
            parallelism: all.len(),
            records_in: takers.iter().map(|r| r.totals.records_in).sum(),
            records_out: all.iter().map(|r| r.totals.records_out).sum(),
            unread_side_records: all.iter().map(|r| r.unread_side_records).sum(),
            late_records: all.iter().map(|r| r.gauges.late).sum(),
            buffered: all.iter().map(|r| r.gauges.buffered).sum(),
            keys: all.iter().chain(&early).map(|r| r.gauges.keys).sum(),
            timers: all.iter().map(|r| r.gauges.timers).sum(),
            watermark: watermarks.min().unwrap_or(i64::MIN),
            busy: Duration::from_nanos(all.iter().chain(&early).map(|r| r.totals.busy_nanos).sum()),
            back_pressured: all.iter().map(held).sum(),
        }
    }
}

impl JobResult {
    pub(super) fn new(duration: Duration, stages: &[StageMetrics]) -> Self {
        let mut result = Self {
            duration,
            late_records: 0,
            unfired_timers: 0,
            blocked_sources: Vec::new(),
            operators: Vec::with_capacity(stages.len()),
        };
        let mut readings = Vec::new();
        for stage in stages {
            readings.clear();
            readings.extend(stage.readings());
            let metrics = stage.sum_up(&readings);
            result.late_records += metrics.late_records;
            result.unfired_timers += readings.iter().map(|r| r.unfired_timers).sum::<usize>();
            if readings.iter().any(|r| r.left_blocked) {
                result.blocked_sources.push(stage.origin.clone());
            }
            result.operators.push(metrics);
        }
        result
    }
}
