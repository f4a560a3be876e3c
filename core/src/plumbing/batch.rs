//! Records, their timestamps and the watermarks among them.

use alloc::vec::Vec;
use core::mem;
use core::ops::RangeInclusive;

/// News about event time that keeps its place among the records.
///
/// In a legal stream watermarks only rise, nothing but `Active` follows `Idle`, and the last
/// element is `Watermark(i64::MAX)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Records at or before this time are late from here on.
    Watermark(i64),
    /// The stream has gone quiet, and should not hold back the streams it meets.
    Idle,
    /// The stream is no longer idle.
    Active,
}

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
#[derive(Debug)]
pub struct Batch<T> {
    pub(crate) records: Vec<T>,
    /// One per record, or empty.
    pub(crate) times: Vec<i64>,
    /// Each mark with the number of records before it, in stream order.
    pub(crate) marks: Vec<(usize, Mark)>,
}

impl<T> Batch<T> {
    /// An empty batch. It allocates nothing.
    pub const fn new() -> Self {
        Self { records: Vec::new(), times: Vec::new(), marks: Vec::new() }
    }

    /// The number of records and marks.
    pub fn len(&self) -> usize {
        self.records.len() + self.marks.len()
    }

    /// Whether there are neither records nor marks.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The records, in order.
    pub fn records(&self) -> &[T] {
        &self.records
    }

    /// The number of marks.
    pub fn marks_len(&self) -> usize {
        self.marks.len()
    }

    /// How many records precede the mark of this index, from 0. All of them, if there is none.
    pub fn records_before_mark(&self, index: usize) -> usize {
        self.marks.get(index).map_or(self.records.len(), |&(at, _)| at)
    }

    /// Replaces the marks after the last record by the shortest run that leaves the same watermark
    /// and idleness. They must be legal, for the first one tells whether the stream was idle.
    pub fn squash_trailing_marks(&mut self) {
        let end = self.records.len();
        let start = self.marks.partition_point(|&(at, _)| at < end);
        let [(_, first), .., (_, last)] = self.marks[start..] else { return };
        let was_idle = first == Mark::Active;
        let is_idle = last == Mark::Idle;
        let mut trailing = self.marks[start..].iter().map(|&(_, mark)| mark);
        let watermark = trailing.rfind(|mark| matches!(mark, Mark::Watermark(_)));
        self.marks.truncate(start);
        if watermark.is_some() || was_idle != is_idle {
            let run = [was_idle.then_some(Mark::Active), watermark, is_idle.then_some(Mark::Idle)];
            run.into_iter().flatten().for_each(|mark| self.mark(mark));
        }
    }

    /// The highest watermark in the batch.
    pub fn watermark(&self) -> Option<i64> {
        self.marks.iter().rev().find_map(|&(_, mark)| match mark {
            Mark::Watermark(time) => Some(time),
            Mark::Idle | Mark::Active => None,
        })
    }

    /// Whether the batch leaves its stream idle, if it changes that at all.
    pub fn idleness(&self) -> Option<bool> {
        self.marks.last().map(|&(_, mark)| mark == Mark::Idle)
    }

    /// Appends a record.
    #[inline]
    pub fn push(&mut self, record: T, time: Option<i64>) {
        self.records.push(record);
        if let Some(time) = time {
            self.times.push(time);
        }
    }

    /// Appends a mark.
    #[inline]
    pub fn mark(&mut self, mark: Mark) {
        self.marks.push((self.records.len(), mark));
    }

    /// Drops everything and keeps the buffers.
    pub fn clear(&mut self) {
        self.untimed().clear();
    }

    /// Drops timestamps and marks, and lends the records' buffer.
    pub fn untimed(&mut self) -> &mut Vec<T> {
        self.times.clear();
        self.marks.clear();
        &mut self.records
    }

    /// Drops the timestamps and keeps the marks.
    pub fn strip_timestamps(&mut self) {
        self.times.clear();
    }

    /// The first record's timestamp.
    pub fn first_timestamp(&self) -> Option<i64> {
        self.times.first().copied()
    }

    /// Whether all timestamps lie in `span`, which must be less than half of all time.
    pub fn lies_within(&self, span: RangeInclusive<i64>) -> bool {
        // It has no branch, so that it is vectorised.
        let (from, to) = span.into_inner();
        let outside = |&time: &i64| time.wrapping_sub(from) | to.wrapping_sub(time);
        self.times.iter().map(outside).fold(0, |signs, sign| signs | sign) >= 0
    }

    /// Gives `time` to the records at the end that have no timestamp.
    pub fn stamp_rest(&mut self, time: i64) {
        self.times.resize(self.records.len(), time);
    }

    /// Moves all of `other` to the end of this batch, without a copy if this one is empty.
    pub fn append(&mut self, other: &mut Self) {
        self.adopt_time(other);
        move_all(&mut other.records, &mut self.records);
    }

    /// Like [`append`](Self::append), turning each record into another on the way.
    #[inline]
    pub fn append_mapped<U>(&mut self, other: &mut Batch<U>, function: impl FnMut(U) -> T) {
        self.adopt_time(other);
        self.records.extend(other.records.drain(..).map(function));
    }

    /// Moves the first `count` records, and the marks among them, to the end of `to`.
    pub fn move_front(&mut self, count: usize, to: &mut Self) {
        let count = count.min(self.records.len());
        let marks = self.marks.partition_point(|&(at, _)| at <= count);
        let base = to.records.len();
        to.marks.extend(self.marks[..marks].iter().map(|&(at, mark)| (base + at, mark)));
        to.times.extend(self.times.iter().take(count));
        to.records.extend(self.records.drain(..count));
        forget_front(&mut self.times, &mut self.marks, count, marks);
    }

    /// Removes and yields the elements in order. Those not asked for stay in the batch.
    #[inline]
    pub fn drain(&mut self) -> impl Iterator<Item = Element<T>> {
        Drain {
            next_mark_at: self.marks.first().map_or(usize::MAX, |&(at, _)| at),
            records: self.records.extract_if(.., |_| true),
            times: &mut self.times,
            marks: &mut self.marks,
            records_taken: 0,
            marks_taken: 0,
        }
    }

    /// Empties the batch into `visit`, in loops that are tighter than [`drain`](Self::drain)'s
    /// because they cannot be resumed. After an error the rest is dropped.
    #[inline(always)]
    pub(crate) fn consume<E>(
        &mut self,
        mut visit: impl FnMut(Element<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let last = (self.records.len(), None);
        let (mut records, times) = (self.records.drain(..), self.times.drain(..));
        let (timed, mut start) = (times.len() > 0, 0);
        for (end, mark) in self.marks.drain(..).map(|(at, mark)| (at, Some(mark))).chain([last]) {
            if timed {
                for (&time, record) in times.as_slice()[start..end].iter().zip(records.by_ref()) {
                    visit(Element::Record(record, Some(time)))?;
                }
            } else {
                for record in records.by_ref().take(end - start) {
                    visit(Element::Record(record, None))?;
                }
            }
            mark.map_or(Ok(()), |mark| visit(Element::Mark(mark)))?;
            start = end;
        }
        Ok(())
    }

    /// Drops the timestamps and marks that lie past the last record, as they do after user code
    /// has failed halfway through filling the batch.
    pub fn trim(&mut self) {
        let len = self.records.len();
        self.times.truncate(len);
        self.marks.retain(|&(at, _)| at <= len);
    }

    /// Takes over the timestamps and marks of `from`, whose records the caller then appends here
    /// one for one.
    pub(crate) fn adopt_time<U>(&mut self, from: &mut Batch<U>) {
        let base = self.records.len();
        if base > 0 {
            from.marks.iter_mut().for_each(|(at, _)| *at += base);
        }
        move_all(&mut from.marks, &mut self.marks);
        move_all(&mut from.times, &mut self.times);
    }
}

impl<T: Clone> Batch<T> {
    /// Appends a copy of `other`.
    pub fn extend_from(&mut self, other: &Self) {
        let base = self.records.len();
        self.marks.extend(other.marks.iter().map(|&(at, mark)| (base + at, mark)));
        self.times.extend_from_slice(&other.times);
        self.records.extend_from_slice(&other.records);
    }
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

/// Brings timestamps and marks in line after a batch has lost its first records and marks.
fn forget_front(times: &mut Vec<i64>, marks: &mut Vec<(usize, Mark)>, records: usize, seen: usize) {
    times.drain(..records.min(times.len()));
    marks.drain(..seen);
    marks.iter_mut().for_each(|(at, _)| *at -= records);
}

struct Drain<'a, I> {
    records: I,
    times: &'a mut Vec<i64>,
    marks: &'a mut Vec<(usize, Mark)>,
    records_taken: usize,
    marks_taken: usize,
    next_mark_at: usize,
}

impl<I: Iterator> Iterator for Drain<'_, I> {
    type Item = Element<I::Item>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.records_taken == self.next_mark_at {
            let (_, mark) = self.marks[self.marks_taken];
            self.marks_taken += 1;
            self.next_mark_at = self.marks.get(self.marks_taken).map_or(usize::MAX, |&(at, _)| at);
            return Some(Element::Mark(mark));
        }
        let record = self.records.next()?;
        let time = self.times.get(self.records_taken).copied();
        self.records_taken += 1;
        Some(Element::Record(record, time))
    }
}

impl<I> Drop for Drain<'_, I> {
    #[inline(always)]
    fn drop(&mut self) {
        forget_front(self.times, self.marks, self.records_taken, self.marks_taken);
    }
}
