//! Changing the records, timestamps or marks of a batch in place.

use alloc::vec::Vec;
use core::{mem, slice};

use super::fill::Reserved;
use super::{Batch, Mark, Marks, Placed};
use crate::plumbing::Stretch;

impl<T> Batch<T> {
    /// Drops the timestamps and keeps the marks.
    pub fn strip_timestamps(&mut self) {
        self.times.clear();
    }

    /// Gives `time` to the records at the end that have no timestamp.
    pub fn stamp_rest(&mut self, time: i64) {
        self.rewind();
        let len = self.records.len();
        self.timing().stamp_rest(len, time);
    }

    /// Drops the timestamps and marks that lie past the last record, as they do after user code
    /// has failed halfway through filling the batch.
    pub fn trim(&mut self) {
        self.rewind();
        let len = self.records.len();
        self.timing().trim(len);
    }

    /// Replaces the marks after the last record by the shortest run that leaves the same watermark
    /// and idleness. They must be legal, for the first one tells whether the stream was idle.
    pub fn squash_trailing_marks(&mut self) {
        self.rewind();
        let end = self.records.len();
        self.timing().squash_marks_from(end);
    }

    /// Trades the marks for `marks`: empty ones, for a caller that then [puts in](Self::mark_at) new
    /// ones, or those that were taken before.
    #[inline]
    pub(crate) fn take_marks(&mut self, marks: &mut Marks) {
        self.rewind();
        mem::swap(&mut self.marks, &mut marks.0);
    }

    /// Puts a mark after the first `at` records. No mark may lie beyond it yet.
    #[inline]
    pub(crate) fn mark_at(&mut self, at: usize, mark: Mark) {
        debug_assert!(self.cursor.is_none(), "the marks were taken first");
        self.marks.push(Placed::new(at, mark));
    }

    /// How many of the first records have timestamps.
    #[inline]
    pub(crate) fn stamped(&self) -> usize {
        self.unread_times().len()
    }

    /// Gives timestamps to those of the first `end` records that have none.
    #[inline(always)]
    pub(crate) fn stamp_until(&mut self, end: usize, timestamp: impl FnMut(&T) -> i64) {
        debug_assert!(self.cursor.is_none(), "the marks were taken first");
        self.times.extend(self.records[self.times.len()..end].iter().map(timestamp));
    }

    /// Those of the first `end` records that have no timestamp yet. No mark may lie beyond the first.
    #[inline(always)]
    pub(crate) fn unstamped(&mut self, end: usize) -> Unstamped<'_, T> {
        debug_assert!(self.cursor.is_none(), "the marks were taken first");
        let Self { records, times, marks, .. } = self;
        let records = records[times.len()..end].iter();
        Unstamped { times: Reserved::new(times, records.len()), records, marks }
    }

    /// Like [`append`](Self::append), for only the records that `keep` approves of. After a pause, it
    /// drops the rest.
    #[inline(always)]
    pub(crate) fn append_filtered(
        &mut self,
        other: &mut Self,
        stretch: Stretch<'_>,
        mut keep: impl FnMut(&T) -> bool,
    ) {
        let mut next = self.records().len();
        let old_marks = self.marks_len();
        self.append(other);
        let Self { records, times, marks, .. } = self;
        let last = records.len();
        let mut stretch_end = next.saturating_add(stretch.len);
        let mut kept = Kept { len: next, records };
        for mark in marks[old_marks..].iter_mut().map(Some).chain([None]) {
            let end = mark.as_ref().map_or(last, |mark| mark.at());
            while next < end {
                if next == stretch_end {
                    if (stretch.must_pause)() {
                        break;
                    }
                    stretch_end += stretch.len;
                }
                let records = &mut kept.records[..end.min(stretch_end)];
                for index in next..records.len() {
                    let is_kept = keep(&records[index]);
                    // Moving a small record whether or not it is kept costs less than a wrong guess.
                    if size_of::<T>() <= 32 || is_kept {
                        records.swap(kept.len, index);
                        if let Some(&time) = times.get(index) {
                            times[kept.len] = time;
                        }
                    }
                    kept.len += usize::from(is_kept);
                }
                next = records.len();
            }
            if let Some(mark) = mark {
                *mark = mark.moved_to(kept.len);
            }
        }
        times.truncate(kept.len);
    }
}

/// Records that are being given their timestamps.
pub(crate) struct Unstamped<'a, T> {
    records: slice::Iter<'a, T>,
    times: Reserved<'a, i64>,
    marks: &'a mut Vec<Placed>,
}

impl<T> Unstamped<'_, T> {
    /// Stamps records until `stamp` gives a watermark as well, and puts that after its record. Marks
    /// stay out of the loop, whose state then fits in registers.
    #[inline(always)]
    pub(crate) fn stamp_to_watermark(
        &mut self,
        mut stamp: impl FnMut(&T) -> (i64, Option<i64>),
    ) -> Option<i64> {
        let watermark = self.records.find_map(|record| {
            let (time, watermark) = stamp(record);
            self.times.push(time);
            watermark
        })?;
        self.marks.push(Placed::new(self.times.len(), Mark::Watermark(watermark)));
        Some(watermark)
    }
}

/// Drops the records past `len`, also when the predicate panics.
struct Kept<'a, T> {
    records: &'a mut Vec<T>,
    len: usize,
}

impl<T> Drop for Kept<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.records.truncate(self.len);
    }
}
