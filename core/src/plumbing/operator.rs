//! What an operator owes its driver, and the driver its operator.

use core::fmt;
use core::time::Duration;

use super::{Batch, Outlet, Resolution, Stretch};
use crate::BoxError;
use crate::time::Clock;

/// One subtask of a transformation.
///
/// A driver calls [`resolve`](Self::resolve) once, then [`process`](Self::process) with an empty
/// outlet whenever there is input, the last call was not `Done`, or [`wake_at`](Self::wake_at) is
/// due. When the input has ended and `process` is `Done`, it calls [`end`](Self::end).
///
/// Marks pass from input to outlet in their place among the records, after whatever they cause
/// to be emitted.
pub trait Operator<In, Out> {
    /// Takes elements from the front of `input` and emits to `out`.
    ///
    /// # Errors
    /// An error fails the job. What was emitted before it still counts.
    fn process(
        &mut self,
        input: &mut Batch<In>,
        out: &mut Outlet<Out>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError>;

    /// Emits what is still pending when the input has ended and `process` is `Done`. It is called
    /// again, with an empty outlet, for as long as it is `Paused`.
    ///
    /// # Errors
    /// As for [`process`](Self::process).
    fn end(&mut self, _out: &mut Outlet<Out>, _cx: &Context<'_>) -> Result<Progress, BoxError> {
        Ok(Progress::Done)
    }

    /// Says whether it holds records only in order to emit fewer. If so, it emits them from the next
    /// call of `process` on. It is asked when that is `Done`, and no more input is to be had for now.
    fn flush(&mut self) -> bool {
        false
    }

    /// Learns how long the last call took over its records, if the driver goes by real time.
    fn learn_cost(&mut self, _records: usize, _took: Duration) {}

    /// Given the watermarks that its consumers can tell apart, says which it needs to be sent.
    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        downstream.clone()
    }

    /// Says that timestamps matter to it only by their [span](Resolution::span), so that a record
    /// may arrive with any timestamp of the same one.
    fn timestamp_resolution(&self) -> Option<Resolution> {
        None
    }

    /// The processing time at which to call `process`, even with no input.
    fn wake_at(&self) -> Option<i64> {
        None
    }

    /// What is known of its waits, if it is ever [`Waiting`](Progress::Waiting).
    fn wait(&self) -> Wait {
        Wait::default()
    }

    /// What the operator holds now. Called after every batch, so it must not walk the state.
    fn gauges(&self) -> Gauges {
        Gauges::default()
    }
}

/// Why [`Operator::process`] returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The input is used up, and nothing is left to emit.
    Done,
    /// The outlet is full, or time is up. Empty it and call again, with what is left of the input.
    Paused,
    /// Something outside the job is not ready. The operator has its worker woken when it is.
    Waiting,
}

/// How an operator waits for something outside the job.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Wait {
    /// What that adds to the time that each record takes, when there are as many as it can take.
    pub nanos_per_record: f32,
    /// Whether a barrier need not wait for it, just as for a timer.
    pub is_settled: bool,
}

/// A reading of an operator's state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gauges {
    /// Entries of keyed state. A key counts once for each window that it is in.
    pub keys: usize,
    /// Timers and windows that have yet to fire or be cleared.
    pub timers: usize,
    /// No event-time timer or window fires before the watermark reaches this. `None` if none waits.
    pub next_due: Option<i64>,
    /// Records held back, such as those that wait in a window or a join.
    pub buffered: usize,
    /// Late records that were dropped so far.
    pub late: u64,
    /// The first of those.
    pub first_late: Option<LateRecord>,
}

/// When a record that was dropped as late came.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LateRecord {
    /// The record's timestamp.
    pub timestamp: i64,
    /// The operator's watermark at the time.
    pub watermark: i64,
}

/// What an operator may know of its surroundings during one call.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// Which subtask this is, from 0.
    pub subtask: usize,
    /// How many subtasks the operator has.
    pub subtasks: usize,
    /// The source of processing time.
    pub clock: &'a dyn Clock,
    /// Whether the job has held back a source of this operator since the last call, so that
    /// silence does not mean that the source is idle. Only set for an operator that has a
    /// `wake_at` or is idle.
    pub held_back: bool,
    /// Whether this call has lasted long enough that the operator should pause. It may read a
    /// clock, so it is not to be asked for every record.
    pub out_of_time: &'a dyn Fn() -> bool,
    /// The least watermark at or above a time that the exchange has [skipped](super::Spread) in the
    /// input at hand. Only for an operator that [says so](Resolution::with_lookups).
    pub skipped: &'a dyn Fn(i64) -> Option<i64>,
    /// How a loop that calls user code for each record learns that it should pause.
    pub stretch: Stretch<'a>,
    /// Whether nothing that the operator emits will be used any more. It reads no clock.
    pub is_halted: &'a dyn Fn() -> bool,
}

/// The only subtask, with a clock that stands at 0 and no time limit.
impl Default for Context<'_> {
    fn default() -> Self {
        Self {
            subtask: 0,
            subtasks: 1,
            clock: &|| 0,
            held_back: false,
            out_of_time: &|| false,
            skipped: &|_| None,
            stretch: Stretch { len: usize::MAX, must_pause: &|| false },
            is_halted: &|| false,
        }
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context")
            .field("subtask", &self.subtask)
            .field("subtasks", &self.subtasks)
            .finish_non_exhaustive()
    }
}
