//! What a source emits through.

use std::fmt;
use std::marker::PhantomData;
use std::task::Waker;

use catchment_core::plumbing::{Batch, Mark};

use crate::graph::Timestamps;

/// Marks a [`Source`](crate::Source) or [`Input`](crate::Input) whose records have no timestamps.
#[derive(Clone, Copy, Debug)]
pub enum Untimed {}

/// Marks a [`Source`](crate::Source) or [`Input`](crate::Input) that sets its own timestamps and
/// watermarks.
#[derive(Clone, Copy, Debug)]
pub enum Timed {}

/// [`Timed`] or [`Untimed`]. It cannot be named outside this crate, so there are no others.
#[allow(unreachable_pub)]
pub trait TimeKind: 'static {
    const IS_TIMED: bool;
}

impl TimeKind for Untimed {
    const IS_TIMED: bool = false;
}

impl TimeKind for Timed {
    const IS_TIMED: bool = true;
}

pub(super) fn timestamps<Time: TimeKind>() -> Timestamps {
    if Time::IS_TIMED { Timestamps::Assigns } else { Timestamps::Drops }
}

/// Keeps a source's marks legal, whatever its user asks for.
#[derive(Debug)]
pub(super) struct Marks {
    watermark: i64,
    idle: bool,
}

impl Marks {
    pub(super) fn new() -> Self {
        Self { watermark: i64::MIN, idle: false }
    }

    #[inline]
    pub(super) fn record<T>(&mut self, batch: &mut Batch<T>, record: T, time: Option<i64>) {
        self.set_idle(batch, false);
        batch.push(record, time);
    }

    pub(super) fn watermark<T>(&mut self, batch: &mut Batch<T>, time: i64) {
        if time > self.watermark {
            self.set_idle(batch, false);
            self.watermark = time;
            batch.mark(Mark::Watermark(time));
        }
    }

    #[inline]
    pub(super) fn set_idle<T>(&mut self, batch: &mut Batch<T>, idle: bool) {
        if self.idle != idle {
            self.idle = idle;
            batch.mark(if idle { Mark::Idle } else { Mark::Active });
        }
    }
}

/// Where a [`Source`](crate::Source) puts what it has read.
pub struct SourceOutput<'a, T, Time = Untimed> {
    batch: &'a mut Batch<T>,
    marks: &'a mut Marks,
    waker: &'a Waker,
    time: PhantomData<Time>,
}

impl<'a, T, Time> SourceOutput<'a, T, Time> {
    pub(super) fn new(batch: &'a mut Batch<T>, marks: &'a mut Marks, waker: &'a Waker) -> Self {
        Self { batch, marks, waker, time: PhantomData }
    }

    /// Declares that the source has gone quiet, so that it holds back no watermark until it next
    /// emits something.
    pub fn mark_idle(&mut self) {
        self.marks.set_idle(self.batch, true);
    }

    /// Has the source read again after [`Pending`](crate::SourceStatus::Pending).
    pub fn waker(&self) -> &Waker {
        self.waker
    }
}

impl<T> SourceOutput<'_, T> {
    /// Emits a record.
    #[inline]
    pub fn push(&mut self, record: T) {
        self.marks.record(self.batch, record, None);
    }
}

impl<T> SourceOutput<'_, T, Timed> {
    /// Emits a record with its timestamp.
    #[inline]
    pub fn push_at(&mut self, record: T, timestamp: i64) {
        self.marks.record(self.batch, record, Some(timestamp));
    }

    /// Declares that records at or before `time` are late from now on. A watermark that is no
    /// higher than the last is ignored.
    pub fn watermark(&mut self, time: i64) {
        self.marks.watermark(self.batch, time);
    }
}

impl<T, Time> fmt::Debug for SourceOutput<'_, T, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceOutput").field("marks", &self.marks).finish_non_exhaustive()
    }
}
