//! Records, their timestamps and the watermarks among them.

mod edit;
mod fill;
mod marks;
mod read;
mod room;
mod stretches;
mod timing;
mod trailing;

use alloc::vec::Vec;
use core::mem;
use core::ops::RangeInclusive;

pub(crate) use fill::Tail;
pub(super) use fill::share_out;
use fill::{fits_in_place, map_in_place};
pub use marks::Mark;
pub(crate) use marks::Marks;
use marks::extend_moved;
pub(super) use marks::{Placed, list_watermarks};
use read::Cursor;
pub use read::Drain;
pub(crate) use read::Run;
pub use room::{Room, claim};
pub(super) use timing::last_watermark;
use timing::{Timing, all_within};

/// One item of a [`Batch`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Element<T> {
    /// A record, with its timestamp if the stream has them.
    Record(T, Option<i64>),
    /// A watermark or a change of idleness.
    Mark(Mark),
}

/// A stretch of a stream. Either all of its records have timestamps, or none has.
///
/// Records, timestamps and marks are stored apart, so that an operator that ignores time runs a
/// plain loop over a slice and passes the rest on by swapping two pointers.
///
/// Taking elements from the front moves a cursor, and costs only what is taken. Writing to a batch
/// that is partly read first moves the rest to the front.
///
/// An emptied batch keeps its buffers, unless they have [grown very large](Self::free_excess).
#[derive(Debug)]
pub struct Batch<T> {
    /// Empty and without a buffer for as long as there is a cursor, which has the records then.
    records: Vec<T>,
    /// One for each of the first records, those that were read included.
    times: Vec<i64>,
    /// Their places count the records that were read too. A mark that the cursor has passed without
    /// yielding it comes next.
    marks: Vec<Placed>,
    /// Set while the batch is partly read.
    cursor: Option<Cursor<T>>,
}

impl<T> Batch<T> {
    /// An empty batch. It allocates nothing.
    pub const fn new() -> Self {
        Self { records: Vec::new(), times: Vec::new(), marks: Vec::new(), cursor: None }
    }

    /// The number of records and marks.
    #[inline]
    pub fn len(&self) -> usize {
        self.records().len() + self.marks_len()
    }

    /// Whether there are neither records nor marks.
    #[inline]
    pub fn is_empty(&self) -> bool {
        // The cursor goes when the last element is read.
        self.records.is_empty() && self.marks.is_empty() && self.cursor.is_none()
    }

    /// The records, in order.
    #[inline]
    pub fn records(&self) -> &[T] {
        self.cursor.as_ref().map_or(&self.records, |cursor| cursor.unread.as_slice())
    }

    /// The number of marks.
    #[inline]
    pub fn marks_len(&self) -> usize {
        self.unread_marks().len()
    }

    /// How many records precede the mark of this index, from 0. All of them, if there is none.
    pub fn records_before_mark(&self, index: usize) -> usize {
        match self.unread_marks().get(index) {
            Some(mark) => mark.at().saturating_sub(self.records_read()),
            None => self.records().len(),
        }
    }

    /// The marks, in order.
    pub(crate) fn marks(&self) -> impl Iterator<Item = Mark> {
        self.unread_marks().iter().map(|placed| placed.mark())
    }

    /// The highest watermark in the batch.
    pub fn watermark(&self) -> Option<i64> {
        last_watermark(self.unread_marks())
    }

    /// Whether the batch leaves its stream idle, if it changes that at all.
    pub fn idleness(&self) -> Option<bool> {
        self.unread_marks().last().map(|placed| placed.mark() == Mark::Idle)
    }

    /// The first record's timestamp.
    pub fn first_timestamp(&self) -> Option<i64> {
        self.unread_times().first().copied()
    }

    /// Whether all timestamps lie in `span`, which must be less than half of all time.
    pub fn lies_within(&self, span: RangeInclusive<i64>) -> bool {
        let times = self.unread_times();
        times.last().is_none_or(|last| span.contains(last))
            && all_within(times, *span.start(), *span.end())
    }

    /// Appends a record.
    #[inline]
    pub fn push(&mut self, record: T, time: Option<i64>) {
        // A batch with a cursor has no room, so the check for room finds the cursor at no cost.
        if size_of::<T>() > 0 && self.records.len() != self.records.capacity() {
            self.records.push(record);
        } else {
            self.rewind();
            self.records.push(record);
        }
        if let Some(time) = time {
            self.times.push(time);
        }
    }

    /// Whether [`push`](Self::push) has room for a record, and if it `is_timed` for its timestamp.
    #[inline(always)]
    pub(super) fn has_spare_room(&self, is_timed: bool) -> bool {
        self.records.len() != self.records.capacity()
            && (!is_timed || self.times.len() != self.times.capacity())
    }

    /// Makes [that room](Self::has_spare_room), as a push would.
    #[cold]
    pub(super) fn make_spare_room(&mut self, is_timed: bool) {
        self.rewind();
        self.records.reserve(1);
        self.times.reserve(usize::from(is_timed));
    }

    /// Appends records that share a timestamp.
    #[inline(always)]
    pub(crate) fn extend(&mut self, records: impl Iterator<Item = T>, time: Option<i64>) {
        if time.is_none() && records.size_hint().0 > 1 {
            // One check for room then serves them all.
            self.rewind();
            self.records.extend(records);
        } else {
            records.for_each(|record| self.push(record, time));
        }
    }

    /// Appends a mark.
    #[inline]
    pub fn mark(&mut self, mark: Mark) {
        self.rewind();
        self.marks.push(Placed::new(self.records.len(), mark));
    }

    /// Moves all of `other` to the end of this batch, without a copy if this one is empty.
    pub fn append(&mut self, other: &mut Self) {
        self.adopt_time(other);
        move_all(&mut other.records, &mut self.records);
        other.free_excess();
    }

    /// Like [`append`](Self::append), for an `other` that is usually one record.
    #[inline(always)]
    pub fn append_few(&mut self, other: &mut Self) {
        let is_lone = other.records.len() == 1 && other.marks.is_empty();
        match other.records.pop_if(|_| is_lone) {
            Some(record) => self.push(record, other.times.pop()),
            None => self.append(other),
        }
    }

    /// Like [`append`](Self::append), turning each record into another on the way.
    #[inline]
    pub fn append_mapped<U>(&mut self, other: &mut Batch<U>, function: impl FnMut(U) -> T) {
        self.adopt_time(other);
        if const { fits_in_place::<U, T>() } {
            map_in_place(&mut other.records, &mut self.records, function);
        } else {
            self.records.extend(other.records.drain(..).map(function));
        }
        other.free_excess();
    }

    /// Drops everything.
    pub fn clear(&mut self) {
        self.untimed().clear();
        self.free_excess();
    }

    /// Drops timestamps and marks, and lends the records' buffer.
    pub fn untimed(&mut self) -> &mut Vec<T> {
        self.rewind();
        self.times.clear();
        self.marks.clear();
        self.free_excess();
        &mut self.records
    }

    /// Frees those buffers that are empty, and far larger than a batch needs: they are left from
    /// one huge emission. Whatever empties a batch calls it, but for a caller that empties the
    /// buffer lent by [`untimed`](Self::untimed).
    #[inline]
    pub fn free_excess(&mut self) {
        free_if_huge(&mut self.records);
        self.timing().free_excess();
    }

    /// The number of records in a batch that is being written, and so has no cursor.
    #[inline(always)]
    pub(super) fn records_written(&self) -> usize {
        self.records.len()
    }

    /// Takes over the timestamps and marks of `from`, whose records the caller then appends here
    /// one for one.
    fn adopt_time<U>(&mut self, from: &mut Batch<U>) {
        self.rewind();
        from.rewind();
        let base = self.records.len();
        self.timing().adopt(from.timing(), base);
    }

    #[inline(always)]
    fn timing(&mut self) -> Timing<'_> {
        Timing { times: &mut self.times, marks: &mut self.marks }
    }
}

impl<T: Clone> Batch<T> {
    /// Appends a copy of `other`.
    pub fn extend_from(&mut self, other: &Self) {
        self.rewind();
        let base = self.records.len();
        extend_moved(&mut self.marks, other.unread_marks(), other.records_read(), base);
        copy_in_pieces(other.unread_times(), &mut self.times);
        copy_in_pieces(other.records(), &mut self.records);
    }
}

/// Appends a copy, 2 KiB at a time. glibc makes a longer one with `rep movsb`, which AMD's Zen 3 runs
/// five times slower between buffers that are just over a multiple of 4 KiB apart, as neighbours are.
fn copy_in_pieces<T: Clone>(from: &[T], to: &mut Vec<T>) {
    to.reserve(from.len());
    let piece = (2048 / size_of::<T>().max(1)).max(1);
    from.chunks(piece).for_each(|piece| to.extend_from_slice(piece));
}

impl<T> Default for Batch<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> From<Vec<T>> for Batch<T> {
    fn from(records: Vec<T>) -> Self {
        Self { records, ..Self::new() }
    }
}

fn move_all<T>(from: &mut Vec<T>, to: &mut Vec<T>) {
    if to.is_empty() {
        mem::swap(from, to);
    } else {
        to.append(from);
    }
}

/// Frees an empty buffer that has room for more than four batches of the default size, and for
/// more than a mebibyte.
#[inline]
fn free_if_huge<T>(buffer: &mut Vec<T>) {
    let most = ((1 << 20) / size_of::<T>().max(1)).max(4 * 4096);
    if buffer.capacity() > most && buffer.is_empty() {
        *buffer = Vec::new();
    }
}
