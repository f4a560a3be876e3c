//! What a source emits through.

use std::fmt;
use std::marker::PhantomData;
use std::task::Waker;

use catchment_core::plumbing::{Batch, LegalMarks};
pub use catchment_core::time::{Timed, Untimed};

use crate::plan::Timestamps;

/// [`Timed`] or [`Untimed`], for use in bounds. There are no others.
pub trait TimeKind: sealed::Sealed + 'static {}

impl TimeKind for Untimed {}
impl TimeKind for Timed {}

mod sealed {
    #[allow(unnameable_types, unreachable_pub, reason = "it seals `TimeKind`")]
    pub trait Sealed {
        const IS_TIMED: bool;
    }

    impl Sealed for super::Untimed {
        const IS_TIMED: bool = false;
    }

    impl Sealed for super::Timed {
        const IS_TIMED: bool = true;
    }
}

pub(super) fn timestamps<Time: TimeKind>() -> Timestamps {
    if Time::IS_TIMED { Timestamps::Assigns } else { Timestamps::Drops }
}

/// Where a [`Source`](crate::Source) puts what it has read.
pub struct SourceOutput<'a, T, Time = Untimed> {
    batch: &'a mut Batch<T>,
    marks: &'a mut LegalMarks,
    waker: &'a Waker,
    time: PhantomData<Time>,
}

impl<'a, T, Time> SourceOutput<'a, T, Time> {
    pub(super) fn new(
        batch: &'a mut Batch<T>,
        marks: &'a mut LegalMarks,
        waker: &'a Waker,
    ) -> Self {
        Self { batch, marks, waker, time: PhantomData }
    }

    /// How many records have been emitted and not handed over.
    #[cfg(feature = "checkpoints")]
    pub(super) fn len(&self) -> usize {
        self.batch.records().len()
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
        self.marks.raise(self.batch, time);
    }
}

impl<T, Time> fmt::Debug for SourceOutput<'_, T, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SourceOutput").field("marks", &self.marks).finish_non_exhaustive()
    }
}
