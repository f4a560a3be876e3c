//! Keeping the marks of a stream legal.

use super::{Batch, Mark};

/// The watermark and idleness of one stream. It adds only the marks that keep the stream
/// [legal](Mark), whatever it is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LegalMarks {
    watermark: i64,
    idle: bool,
}

impl LegalMarks {
    /// An active stream that has had no watermark.
    pub const fn new() -> Self {
        Self { watermark: i64::MIN, idle: false }
    }

    /// The highest watermark so far, or `i64::MIN`.
    #[inline]
    pub fn watermark(&self) -> i64 {
        self.watermark
    }

    /// Whether the stream is idle.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.idle
    }

    /// Appends a record, which ends any idleness.
    #[inline(always)]
    pub fn record<T>(&mut self, batch: &mut Batch<T>, record: T, time: Option<i64>) {
        if self.idle {
            self.end_idleness(batch);
        }
        batch.push(record, time);
    }

    #[cold]
    fn end_idleness<T>(&mut self, batch: &mut Batch<T>) {
        self.set_idle(batch, false);
    }

    /// Appends a watermark, which ends any idleness. One that is no higher than the last is ignored.
    #[inline]
    pub fn raise<T>(&mut self, batch: &mut Batch<T>, watermark: i64) {
        self.raise_with(watermark, |mark| batch.mark(mark));
    }

    /// Appends a change of idleness, if it is one. After the last watermark a stream holds nobody
    /// back, and never goes idle.
    #[inline]
    pub fn set_idle<T>(&mut self, batch: &mut Batch<T>, idle: bool) {
        self.set_idle_with(idle, |mark| batch.mark(mark));
    }

    /// Emits the marks that take the stream to this watermark and idleness.
    pub fn catch_up(&mut self, watermark: i64, idle: bool, emit: &mut dyn FnMut(Mark)) {
        self.raise_with(watermark, &mut *emit);
        self.set_idle_with(idle, emit);
    }

    /// Takes note of the marks in a batch of this stream that somebody else made.
    #[inline]
    pub fn follow<T>(&mut self, batch: &Batch<T>) {
        if batch.marks_len() == 0 {
            return;
        }
        if let Some(watermark) = batch.watermark() {
            self.watermark = self.watermark.max(watermark);
        }
        if let Some(idle) = batch.idleness() {
            self.idle = idle;
        }
    }

    /// Like [`raise`](Self::raise), for marks that do not go to the end of a batch.
    #[inline]
    pub(crate) fn raise_with(&mut self, watermark: i64, mut emit: impl FnMut(Mark)) {
        if watermark > self.watermark {
            self.set_idle_with(false, &mut emit);
            self.watermark = watermark;
            emit(Mark::Watermark(watermark));
        }
    }

    /// Like [`set_idle`](Self::set_idle), for marks that do not go to the end of a batch.
    #[inline]
    pub(crate) fn set_idle_with(&mut self, idle: bool, emit: impl FnOnce(Mark)) {
        if self.idle != idle && (self.idle || self.watermark < i64::MAX) {
            self.idle = idle;
            emit(if idle { Mark::Idle } else { Mark::Active });
        }
    }
}

impl Default for LegalMarks {
    fn default() -> Self {
        Self::new()
    }
}
