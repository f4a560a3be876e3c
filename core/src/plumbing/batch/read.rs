//! Taking elements from the front of a batch.

use alloc::vec;
use core::{fmt, mem};

use super::{Batch, Element, Mark, Placed, all_within};
use crate::plumbing::stretch::{into_buffer, next};

/// The most timestamps to look over at once. A mark among them can make that work go to waste.
const MAX_RUN: usize = 8192;

/// How far a batch has been read.
#[derive(Debug)]
pub(super) struct Cursor<T> {
    /// The records that are left. It owns the batch's buffer.
    pub(super) unread: vec::IntoIter<T>,
    records_read: usize,
    marks_read: usize,
    /// Whether the last reader was a [`Drain`].
    was_drained: bool,
}

impl<T> Batch<T> {
    /// Removes and yields the elements in order. Those not asked for stay in the batch.
    #[inline]
    pub fn drain(&mut self) -> Drain<'_, T> {
        let Cursor { unread, records_read, marks_read, .. } = self.take_cursor();
        let next_mark_at = self.position_of_mark(marks_read);
        let is_timed = !self.times.is_empty();
        Drain { batch: self, is_timed, unread, records_read, marks_read, next_mark_at }
    }

    /// Moves the first `count` records, and the marks among and just after them, to the end of `to`.
    pub fn move_front(&mut self, count: usize, to: &mut Self) {
        if count >= self.records().len() {
            return to.append(self);
        }
        to.rewind();
        let base = to.records.len();
        let read = self.records_read();
        let unread = (self.unread_times(), self.unread_marks());
        let marks_moved = to.timing().copy_front(unread, read, count, base);

        let mut cursor = self.take_cursor();
        // Unlike `take`, this has a length that `extend` trusts.
        to.records.extend((0..count).map(|_| cursor.unread.next().expect("more are left")));
        cursor.records_read += count;
        cursor.marks_read += marks_moved;
        cursor.was_drained = false;
        self.cursor = Some(cursor);
    }

    /// Whether this is what a [`drain`](Self::drain) left. An operator that looks over each new
    /// batch has then seen these records, in the call that it paused.
    #[inline]
    pub(crate) fn is_resumed(&self) -> bool {
        self.cursor.as_ref().is_some_and(|cursor| cursor.was_drained)
    }

    /// Says that it was no operator that last [drained](Self::drain) it, so the rest is new to all.
    pub fn forget_drain(&mut self) {
        self.cursor.iter_mut().for_each(|cursor| cursor.was_drained = false);
    }

    /// Removes the cursor, if there is one, by moving what is left to the front of the buffers.
    #[inline(always)]
    pub(super) fn rewind(&mut self) {
        if self.cursor.is_some() {
            self.forget_what_was_read();
        }
    }

    #[cold]
    #[inline(never)]
    fn forget_what_was_read(&mut self) {
        let Some(cursor) = self.cursor.take() else { return };
        self.records = into_buffer(cursor.unread);
        self.timing().forget(cursor.records_read, cursor.marks_read);
    }

    #[inline]
    pub(super) fn records_read(&self) -> usize {
        self.cursor.as_ref().map_or(0, |cursor| cursor.records_read)
    }

    #[inline]
    pub(super) fn unread_times(&self) -> &[i64] {
        self.times.get(self.records_read()..).unwrap_or_default()
    }

    #[inline]
    pub(in crate::plumbing) fn unread_marks(&self) -> &[Placed] {
        self.cursor.as_ref().map_or(&self.marks, |cursor| &self.marks[cursor.marks_read..])
    }

    /// The cursor, or one at the start. The caller puts it back.
    #[inline]
    fn take_cursor(&mut self) -> Cursor<T> {
        self.cursor.take().unwrap_or_else(|| Cursor {
            unread: mem::take(&mut self.records).into_iter(),
            records_read: 0,
            marks_read: 0,
            was_drained: false,
        })
    }

    #[inline(never)]
    fn put_back(&mut self, cursor: Cursor<T>) {
        let is_used_up = cursor.unread.len() == 0 && cursor.marks_read == self.marks.len();
        self.cursor = Some(cursor);
        if is_used_up {
            self.forget_what_was_read();
            self.free_excess();
        }
    }

    #[inline(always)]
    fn position_of_mark(&self, index: usize) -> usize {
        self.marks.get(index).map_or(usize::MAX, |mark| mark.at())
    }
}

/// The elements of a [`Batch`], from [`Batch::drain`].
pub struct Drain<'a, T> {
    batch: &'a mut Batch<T>,
    is_timed: bool,
    // The cursor, in fields that can stay in registers.
    unread: vec::IntoIter<T>,
    records_read: usize,
    marks_read: usize,
    next_mark_at: usize,
}

impl<T> Drain<'_, T> {
    /// The records that are yet to come.
    #[inline(always)]
    pub(crate) fn records(&self) -> &[T] {
        self.unread.as_slice()
    }

    /// How many records come before the next mark.
    #[inline(always)]
    pub(crate) fn records_before_mark(&self) -> usize {
        self.next_mark_at.saturating_sub(self.records_read).min(self.unread.len())
    }

    /// The next element, if it is a record. A loop over these has no code for marks in it.
    #[inline(always)]
    pub(crate) fn next_record(&mut self) -> Option<(T, Option<i64>)> {
        if self.records_read >= self.next_mark_at {
            return None;
        }
        let record = self.unread.next()?;
        self.records_read += 1;
        Some((record, self.is_timed.then(|| self.batch.times[self.records_read - 1])))
    }

    /// Whether the records have timestamps.
    #[inline(always)]
    pub(crate) fn is_timed(&self) -> bool {
        self.is_timed
    }

    /// The next element, if it is a mark.
    #[inline(always)]
    pub(crate) fn next_mark(&mut self) -> Option<Mark> {
        if self.records_read < self.next_mark_at {
            return None;
        }
        let mark = self.batch.marks[self.marks_read].mark();
        self.marks_read += 1;
        self.next_mark_at = self.batch.position_of_mark(self.marks_read);
        Some(mark)
    }

    /// How many of the next records have timestamps in `from..=to`, which must be less than half
    /// of all time. Counting stops at a mark that `may_pass` refuses, and at [`MAX_RUN`].
    #[inline(always)]
    pub(crate) fn count_within(
        &self,
        from: i64,
        to: i64,
        mut may_pass: impl FnMut(Mark) -> bool,
    ) -> usize {
        if self.records_read >= self.next_mark_at {
            return 0;
        }
        let times = self.batch.times.get(self.records_read..).unwrap_or_default();
        let end = self.records_read + leading_within(&times[..times.len().min(MAX_RUN)], from, to);
        let marks = self.batch.marks[self.marks_read..].iter();
        let refused = marks.take_while(|mark| mark.at() < end).find(|mark| !may_pass(mark.mark()));
        refused.map_or(end, |mark| mark.at()) - self.records_read
    }

    /// The next `count` records. Any marks among them come afterwards.
    #[inline(always)]
    pub(crate) fn run(&mut self, count: usize) -> Run<'_, T> {
        self.run_and_all_marks(count).0
    }

    /// Takes the next `count` records, and the marks before the last of them.
    #[inline(always)]
    pub(super) fn run_with_marks(&mut self, count: usize) -> (Run<'_, T>, &[Placed]) {
        let (first, end) = (self.marks_read, self.records_read + count);
        let among = self.batch.marks[first..].partition_point(|mark| mark.at() < end);
        self.marks_read += among;
        self.next_mark_at = self.batch.position_of_mark(self.marks_read);
        let (run, marks) = self.run_and_all_marks(count);
        (run, &marks[first..first + among])
    }

    #[inline(always)]
    fn run_and_all_marks(&mut self, count: usize) -> (Run<'_, T>, &[Placed]) {
        let read = self.records_read;
        let run = Run {
            unread: mem::take(&mut self.unread),
            read,
            end: read + count,
            times: &self.batch.times,
            unread_home: &mut self.unread,
            read_home: &mut self.records_read,
        };
        (run, &self.batch.marks)
    }
}

/// Some records of a [`Drain`], which gets back those that are not taken. As a local that no call can
/// reach, it stays in registers.
pub(crate) struct Run<'a, T> {
    unread: vec::IntoIter<T>,
    read: usize,
    end: usize,
    times: &'a [i64],
    unread_home: &'a mut vec::IntoIter<T>,
    read_home: &'a mut usize,
}

impl<T> Run<'_, T> {
    /// The records that are left, with their timestamps. It is empty if they have none.
    #[inline(always)]
    pub(crate) fn upcoming(&self) -> impl Iterator<Item = (&T, i64)> {
        let times = self.times.get(self.read..self.end).unwrap_or_default();
        self.unread.as_slice().iter().zip(times.iter().copied())
    }

    /// Passes its records to `visit` with their timestamps, in one loop for those that have them and
    /// another for those that do not. After an error the batch is of no more use.
    #[inline(always)]
    pub(crate) fn try_visit<E>(
        mut self,
        mut visit: impl FnMut(T, Option<i64>) -> Result<(), E>,
    ) -> Result<(), E> {
        let places = mem::replace(&mut self.read, self.end)..self.end;
        let mut record = |time| visit(next(&mut self.unread), time);
        match self.times.get(places.clone()) {
            Some(times) => times.iter().try_for_each(|&time| record(Some(time))),
            None => places.into_iter().try_for_each(|_| record(None)),
        }
    }

    /// Passes the records before `mark` to `visit`, or else all. They get timestamps just if it
    /// `IS_TIMED`. After a panic the batch is of no more use.
    #[inline(always)]
    pub(super) fn visit_before<const IS_TIMED: bool>(
        &mut self,
        mark: Option<&Placed>,
        mut visit: impl FnMut(T, Option<i64>),
    ) {
        let end = mark.map_or(self.end, |mark| mark.at().max(self.read));
        let places = mem::replace(&mut self.read, end)..end;
        let mut record = |time| visit(next(&mut self.unread), time);
        if IS_TIMED {
            self.times[places].iter().for_each(|&time| record(Some(time)));
        } else {
            places.for_each(|_| record(None));
        }
    }

    /// The timestamp of the record that was taken last.
    #[inline(always)]
    pub(crate) fn time(&self) -> Option<i64> {
        self.times.get(self.read.wrapping_sub(1)).copied()
    }
}

impl<T> Iterator for Run<'_, T> {
    type Item = T;

    #[inline(always)]
    fn next(&mut self) -> Option<T> {
        if self.read == self.end {
            return None;
        }
        self.read += 1;
        Some(next(&mut self.unread))
    }
}

impl<T> Drop for Run<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        mem::swap(self.unread_home, &mut self.unread);
        *self.read_home = self.read;
    }
}

impl<T> Iterator for Drain<'_, T> {
    type Item = Element<T>;

    #[inline(always)]
    fn next(&mut self) -> Option<Element<T>> {
        if let Some(mark) = self.next_mark() {
            return Some(Element::Mark(mark));
        }
        let record = self.unread.next()?;
        let time = self.batch.times.get(self.records_read).copied();
        self.records_read += 1;
        Some(Element::Record(record, time))
    }
}

impl<T> Drop for Drain<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.batch.put_back(Cursor {
            unread: mem::take(&mut self.unread),
            records_read: self.records_read,
            marks_read: self.marks_read,
            was_drained: true,
        });
    }
}

impl<T> fmt::Debug for Drain<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Drain").field("records", &self.unread.len()).finish_non_exhaustive()
    }
}

/// How many of the first `times` lie in `from..=to`.
#[inline(always)]
fn leading_within(times: &[i64], from: i64, to: i64) -> usize {
    let is_within = |time: &&i64| (from..=to).contains(*time);
    // Disordered times seldom stay within for long, so a few are looked at before whole blocks.
    let count = times.iter().take(4).take_while(is_within).count();
    if count < 4 { count } else { count + leading_within_by_blocks(&times[count..], from, to) }
}

fn leading_within_by_blocks(times: &[i64], from: i64, to: i64) -> usize {
    const BLOCK: usize = 64;
    let is_within = |time: &&i64| (from..=to).contains(*time);
    let blocks = times.chunks_exact(BLOCK);
    let count = BLOCK * blocks.take_while(|block| all_within(block, from, to)).count();
    count + times[count..].iter().take_while(is_within).count()
}
