//! What user code emits through.

use core::fmt;
use core::marker::PhantomData;

use crate::plumbing::Outlet;

/// Where a function that can emit any number of records puts them.
///
/// They get the timestamp of whatever caused the call: a record, a timer or a window.
pub struct Output<'a, T> {
    pub(crate) outlet: &'a mut Outlet<T>,
    pub(crate) time: Option<i64>,
    /// Whether the records of the main output are given that.
    pub(crate) stamps: bool,
}

impl<T> Output<'_, T> {
    /// Emits a record.
    #[inline]
    pub fn push(&mut self, record: T) {
        self.outlet.batch.push(record, self.time.filter(|_| self.stamps));
    }

    /// Emits a record to a side output. If the job does not read that output, it is dropped.
    #[inline]
    pub fn push_to<S: 'static>(&mut self, tag: OutputTag<S>, record: S) {
        if !self.outlet.push_side(tag, record, self.time) {
            self.outlet.unread += 1;
        }
    }

    /// The timestamp that emitted records get, if the stream has timestamps.
    #[inline]
    pub fn timestamp(&self) -> Option<i64> {
        self.time
    }
}

impl<T> Extend<T> for Output<'_, T> {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, records: I) {
        self.outlet.batch.extend(records.into_iter(), self.time.filter(|_| self.stamps));
    }
}

impl<T> fmt::Debug for Output<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Output").field("timestamp", &self.time).finish_non_exhaustive()
    }
}

/// Names a side output of records of type `T`. Tags of equal name and type are the same output.
pub struct OutputTag<T> {
    name: &'static str,
    records: PhantomData<fn(T) -> T>,
}

impl<T> OutputTag<T> {
    /// A tag with this name.
    pub const fn new(name: &'static str) -> Self {
        Self { name, records: PhantomData }
    }

    /// The tag's name.
    pub const fn name(self) -> &'static str {
        self.name
    }
}

impl<T> Clone for OutputTag<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for OutputTag<T> {}

impl<T> fmt::Debug for OutputTag<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OutputTag").field(&self.name).finish()
    }
}
