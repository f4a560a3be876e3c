//! What a process function sees: the time, its key, its timers and its outputs.

use core::fmt;
use core::ops::{Deref, DerefMut};

use crate::plumbing::Context;
use crate::time::{Clock, Timers};
use crate::{BoxError, Output, OutputTag};

/// What a process function returns: nothing, or a `Result` whose error fails the job.
#[diagnostic::on_unimplemented(
    message = "a process function must return `()` or `Result<(), BoxError>`, not `{Self}`",
    note = "emit records with `cx.push(record)`, and convert errors with `?`",
    note = "for a function with another error type, such as anyhow's, write `Ok(function(..)?)`"
)]
pub trait ProcessResult {
    /// The value as a `Result`.
    ///
    /// # Errors
    /// The function's own.
    fn into_result(self) -> Result<(), BoxError>;
}

impl ProcessResult for () {
    #[inline(always)]
    fn into_result(self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl ProcessResult for Result<(), BoxError> {
    #[inline(always)]
    fn into_result(self) -> Self {
        self
    }
}

/// Like [`ProcessResult`], with any error that converts to [`BoxError`]. So a closure that uses `?`
/// must name its error type.
#[diagnostic::on_unimplemented(
    message = "this function must return `()` or `Result<(), E>`, not `{Self}`",
    note = "emit records with `cx.push(record)`; the error must convert to `BoxError`"
)]
pub trait AnyProcessResult {
    /// The value as a `Result`.
    ///
    /// # Errors
    /// The function's own.
    fn into_boxed(self) -> Result<(), BoxError>;
}

impl AnyProcessResult for () {
    #[inline(always)]
    fn into_boxed(self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<E: Into<BoxError>> AnyProcessResult for Result<(), E> {
    #[inline(always)]
    fn into_boxed(self) -> Result<(), BoxError> {
        self.map_err(Into::into)
    }
}

/// The surroundings of one call of a process function that emits `U`, with broadcast state `B`.
///
/// It is also the [`Output`], whose `timestamp` is that of the record or timer.
pub struct ProcessContext<'a, U, B = ()> {
    output: Output<'a, U>,
    watermark: i64,
    /// Set while event-time timers fire: a time that the watermark must have reached for this one
    /// to. A lower watermark than the above may have done so, and been skipped.
    pub(crate) reached: Option<i64>,
    skipped: &'a dyn Fn(i64) -> Option<i64>,
    broadcast: &'a B,
    clock: &'a dyn Clock,
    subtask: usize,
}

impl<'a, U, B> ProcessContext<'a, U, B> {
    #[inline(always)]
    pub(crate) fn new(
        output: Output<'a, U>,
        watermark: i64,
        broadcast: &'a B,
        cx: &Context<'a>,
    ) -> Self {
        let Context { clock, subtask, skipped, .. } = *cx;
        Self { output, watermark, reached: None, skipped, broadcast, clock, subtask }
    }

    /// Emits a record, as [`Output::push`] does. Its argument may use the context.
    #[inline]
    pub fn push(&mut self, record: U) {
        self.output.push(record);
    }

    /// Emits to a side output, as [`Output::push_to`] does. Its arguments may use the context.
    #[inline]
    pub fn push_to<S: 'static>(&mut self, tag: OutputTag<S>, record: S) {
        self.output.push_to(tag, record);
    }

    /// The current watermark. While event-time timers fire, it is already the new one.
    #[doc(alias = "currentWatermark")]
    #[inline]
    pub fn current_watermark(&self) -> i64 {
        let skipped = self.reached.and_then(self.skipped);
        skipped.map_or(self.watermark, |skipped| skipped.min(self.watermark))
    }

    /// Whether event time has ended, as it does with the input: the watermark is `i64::MAX`.
    ///
    /// All pending timers fire then. A timer that repeats should set no further one, and one that
    /// holds records back should emit them all.
    #[inline]
    pub fn is_ending(&self) -> bool {
        self.watermark == i64::MAX
    }

    /// The time on the job's clock.
    #[doc(alias = "currentProcessingTime")]
    pub fn current_processing_time(&self) -> i64 {
        self.clock.now()
    }

    /// Which of the operator's subtasks this is, from 0.
    #[doc(alias = "getIndexOfThisSubtask")]
    pub fn subtask(&self) -> usize {
        self.subtask
    }

    /// The state built from the broadcast stream so far.
    #[doc(alias = "getBroadcastState")]
    #[inline]
    pub fn broadcast_state(&self) -> &'a B {
        self.broadcast
    }
}

impl<'a, U, B> Deref for ProcessContext<'a, U, B> {
    type Target = Output<'a, U>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.output
    }
}

impl<U, B> DerefMut for ProcessContext<'_, U, B> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.output
    }
}

impl<U, B> fmt::Debug for ProcessContext<'_, U, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProcessContext")
            .field("timestamp", &self.timestamp())
            .field("watermark", &self.current_watermark())
            .finish_non_exhaustive()
    }
}

/// A [`ProcessContext`] that also has the current key and that key's timers.
///
/// A key has at most one timer per time and [`TimeDomain`]. Timers fire in order of time.
#[doc(alias = "TimerService")]
pub struct KeyedContext<'a, K, U, B = ()> {
    pub(crate) context: ProcessContext<'a, U, B>,
    pub(crate) key: &'a K,
    pub(crate) slot: usize,
    pub(crate) event_timers: &'a mut Timers,
    pub(crate) clock_timers: &'a mut Timers,
}

impl<'a, K, U, B> KeyedContext<'a, K, U, B> {
    /// Emits a record, as [`Output::push`] does. Its argument may use the context.
    #[inline]
    pub fn push(&mut self, record: U) {
        self.context.push(record);
    }

    /// Emits to a side output, as [`Output::push_to`] does. Its arguments may use the context.
    #[inline]
    pub fn push_to<S: 'static>(&mut self, tag: OutputTag<S>, record: S) {
        self.context.push_to(tag, record);
    }

    /// The key of the record or timer.
    #[doc(alias = "getCurrentKey")]
    #[inline]
    pub fn key(&self) -> &'a K {
        self.key
    }

    /// Sets a timer that fires when the watermark reaches `time`, at the latest when the input
    /// ends. If the watermark is already there, a record's timer waits for its next rise.
    ///
    /// Timers that are set while the input [is ending](ProcessContext::is_ending) fire too. A chain
    /// of them that is still going 1,000 rounds past the end fails the job.
    #[doc(alias = "registerEventTimeTimer")]
    #[inline]
    pub fn register_event_time_timer(&mut self, time: i64) {
        self.event_timers.register(time, self.slot);
    }

    /// Deletes the event-time timer at `time`, if there is one.
    #[doc(alias = "deleteEventTimeTimer")]
    #[inline]
    pub fn delete_event_time_timer(&mut self, time: i64) {
        self.event_timers.delete(time, self.slot);
    }

    /// Sets a timer that fires when the job's clock reaches `time`. If the input ends first, it
    /// fires then. Processing-time timers that it sets in turn do not, and the job's result counts
    /// them.
    #[doc(alias = "registerProcessingTimeTimer")]
    #[inline]
    pub fn register_processing_time_timer(&mut self, time: i64) {
        self.clock_timers.register(time, self.slot);
    }

    /// Deletes the processing-time timer at `time`, if there is one.
    #[doc(alias = "deleteProcessingTimeTimer")]
    #[inline]
    pub fn delete_processing_time_timer(&mut self, time: i64) {
        self.clock_timers.delete(time, self.slot);
    }
}

impl<'a, K, U, B> Deref for KeyedContext<'a, K, U, B> {
    type Target = ProcessContext<'a, U, B>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.context
    }
}

impl<K, U, B> DerefMut for KeyedContext<'_, K, U, B> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.context
    }
}

impl<K, U, B> fmt::Debug for KeyedContext<'_, K, U, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyedContext").field("context", &self.context).finish_non_exhaustive()
    }
}

/// A timer that has fired.
///
/// What an event-time timer emits has the timer's time as its timestamp. What a processing-time
/// timer emits has the latest timestamp that the subtask has seen, and is never late. On a stream
/// without timestamps, neither has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timer {
    /// The time that it was set for.
    pub time: i64,
    /// The kind of time.
    pub domain: TimeDomain,
}

/// The two kinds of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeDomain {
    /// The time in the records, which the watermark moves.
    EventTime,
    /// The time on the job's clock.
    ProcessingTime,
}
