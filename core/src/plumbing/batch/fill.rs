//! Writing records to buffers through pointers that can stay in registers.
//!
//! `Vec::push` loads and stores the buffer's length for each record, which takes as long as a cheap
//! function does. Everything here sets the length once, when it is done or user code has panicked.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::alloc::Layout;
use core::hint::select_unpredictable;
use core::mem::{self, ManuallyDrop};
use core::ptr;

use super::{Batch, Drain, move_all};

/// Room at the end of a buffer.
pub(super) struct Reserved<'a, T> {
    buffer: &'a mut Vec<T>,
    /// That buffer has room up to `end`, and elements up to `len`.
    start: *mut T,
    len: usize,
    end: usize,
}

impl<'a, T> Reserved<'a, T> {
    #[inline(always)]
    pub(super) fn new(buffer: &'a mut Vec<T>, count: usize) -> Self {
        buffer.reserve(count);
        let (start, len) = (buffer.as_mut_ptr(), buffer.len());
        Self { buffer, start, len, end: len + count }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// # Panics
    /// If the room is used up.
    #[inline(always)]
    pub(super) fn push(&mut self, element: T) {
        assert!(self.len != self.end);
        // SAFETY: `len` is below `end`, so this is room that was reserved and holds no element.
        unsafe { self.start.add(self.len).write(element) };
        self.len += 1;
    }
}

impl<T> Drop for Reserved<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: `push` has written the elements up to `len`.
        unsafe { self.buffer.set_len(self.len) };
    }
}

/// The end of a batch, with room for so many more records.
pub(crate) struct Tail<'a, T> {
    records: Reserved<'a, T>,
    /// It has as much room as the records, or else none.
    times: Reserved<'a, i64>,
}

impl<T> Batch<T> {
    /// How many more records fit in its buffer.
    #[inline(always)]
    pub(crate) fn spare_capacity(&self) -> usize {
        self.records.capacity() - self.records.len()
    }

    /// Makes room for `count` more records, and if it `is_timed` for their timestamps. If not,
    /// it drops those.
    #[inline(always)]
    pub(crate) fn tail(&mut self, count: usize, is_timed: bool) -> Tail<'_, T> {
        self.rewind();
        let times = Reserved::new(&mut self.times, if is_timed { count } else { 0 });
        Tail { records: Reserved::new(&mut self.records, count), times }
    }
}

impl<T> Tail<'_, T> {
    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.records.len == self.records.end
    }

    /// # Panics
    /// If it is full.
    #[inline(always)]
    pub(crate) fn push(&mut self, record: T, time: Option<i64>) {
        self.records.push(record);
        if let Some(time) = time.filter(|_| self.times.len != self.times.end) {
            self.times.push(time);
        }
    }
}

/// Moves the next `count` records to the `targets` that `pick` names, given their number, and the
/// marks between them to all.
///
/// # Panics
/// If there are more than `MOST` targets, or fewer than two, or `T` has no size.
#[inline(always)]
pub(in crate::plumbing) fn share_out<T, const MOST: usize>(
    elements: &mut Drain<'_, T>,
    count: usize,
    targets: &mut [Batch<T>],
    pick: &mut impl FnMut(&T, usize) -> usize,
) {
    if elements.is_timed() {
        share::<T, MOST, true>(elements, count, targets, pick);
    } else {
        share::<T, MOST, false>(elements, count, targets, pick);
    }
}

/// In a function of its own, the loop has registers for all of its pointers.
#[inline(never)]
fn share<T, const MOST: usize, const IS_TIMED: bool>(
    elements: &mut Drain<'_, T>,
    count: usize,
    targets: &mut [Batch<T>],
    pick: &mut impl FnMut(&T, usize) -> usize,
) {
    let used = targets.len();
    // With a constant number of targets, a pick needs no check.
    assert!(MOST != 2 || used == 2);
    let (records, times) = make_room(targets, count, IS_TIMED);
    let mut ends = Ends::<T, MOST> { targets, records, times };
    let (mut run, marks) = elements.run_with_marks(count);
    let mut marks = marks.iter();
    loop {
        let mark = marks.next();
        run.visit_before::<IS_TIMED>(
            mark,
            #[inline(always)]
            |record, time| {
                let index = pick(&record, used);
                assert!(index < used);
                // SAFETY: each of the first `used` pointers began with room for `count` records, and has
                // moved on only as those were written. So did those for timestamps, if there are any.
                unsafe {
                    write_at(&mut ends.records, index, record);
                    if let Some(time) = time {
                        write_at(&mut ends.times, index, time);
                    }
                }
            },
        );
        let Some(mark) = mark else { return };
        for (target, end) in ends.targets.iter_mut().zip(ends.records) {
            let at = (end.addr() - target.records.as_ptr().addr()) / size_of::<T>();
            target.marks.push(mark.moved_to(at));
        }
    }
}

/// Writes to one of the `ends`, and moves that on.
///
/// # Safety
/// It must point to room for an element, within a buffer.
#[inline(always)]
unsafe fn write_at<E, const MOST: usize>(ends: &mut [*mut E; MOST], index: usize, element: E) {
    assert!(index < MOST);
    if let [first, second] = &mut ends[..] {
        // Two pointers fit in registers, as long as no index picks between them.
        // SAFETY: the caller's promise.
        unsafe { select_unpredictable(index == 0, *first, *second).write(element) };
        (*first, *second) = (first.wrapping_add(1 - index), second.wrapping_add(index));
    } else {
        // SAFETY: the caller's promise.
        unsafe { ends[index].write(element) };
        ends[index] = ends[index].wrapping_add(1);
    }
}

/// Where each target's next record and next timestamp go.
struct Ends<'a, T, const MOST: usize> {
    targets: &'a mut [Batch<T>],
    records: [*mut T; MOST],
    times: [*mut i64; MOST],
}

#[inline(never)]
fn make_room<T, const MOST: usize>(
    targets: &mut [Batch<T>],
    count: usize,
    is_timed: bool,
) -> ([*mut T; MOST], [*mut i64; MOST]) {
    fn end<E>(buffer: &mut Vec<E>, room: usize) -> *mut E {
        buffer.reserve(room);
        buffer.as_mut_ptr().wrapping_add(buffer.len())
    }

    assert!(targets.len() <= MOST && size_of::<T>() > 0);
    let (mut records, mut times) = ([ptr::null_mut(); MOST], [ptr::null_mut(); MOST]);
    for (index, target) in targets.iter_mut().enumerate() {
        target.rewind();
        records[index] = end(&mut target.records, count);
        times[index] = end(&mut target.times, if is_timed { count } else { 0 });
    }
    (records, times)
}

impl<T, const MOST: usize> Drop for Ends<'_, T, MOST> {
    #[inline(always)]
    fn drop(&mut self) {
        // Copies go to the call, so that two ends can stay in registers until then.
        let (records, times) = (self.records, self.times);
        // SAFETY: `make_room` gave the ends, and only `write_at` has moved them.
        unsafe { set_lengths(self.targets, &records, &times) };
    }
}

/// Has each target end where it was last written to.
///
/// # Safety
/// Each end must be in its target's buffer, just past what has been written.
#[inline(never)]
unsafe fn set_lengths<T>(targets: &mut [Batch<T>], records: &[*mut T], times: &[*mut i64]) {
    for (Batch { records, times, .. }, (records_end, times_end)) in
        targets.iter_mut().zip(records.iter().zip(times))
    {
        // SAFETY: the caller's promise.
        unsafe {
            records.set_len(records_end.offset_from_unsigned(records.as_ptr()));
            times.set_len(times_end.offset_from_unsigned(times.as_ptr()));
        }
    }
}

/// Whether [`map_in_place`] can turn `T`s into `U`s.
pub(super) const fn fits_in_place<T, U>() -> bool {
    let (from, to) = (Layout::new::<T>(), Layout::new::<U>());
    from.size() == to.size() && from.align() == to.align() && !mem::needs_drop::<T>()
}

/// Overwrites each record with what `function` makes of it, and moves the results to the end of `to`,
/// also those before a panic. A chain of maps then works on one buffer, which stays in the cache.
///
/// # Panics
/// Unless the types [fit](fits_in_place).
#[inline(always)]
pub(super) fn map_in_place<T, U>(
    from: &mut Vec<T>,
    to: &mut Vec<U>,
    mut function: impl FnMut(T) -> U,
) {
    let count = from.len();
    let mut mapped = Mapped { buffer: emptied(mem::take(from)), len: 0, from, to };
    let buffer = mapped.buffer.as_mut_ptr();
    while mapped.len < count {
        // SAFETY: the buffer holds `T`s from `len` to `count`, and a `U` fits in the place of each.
        unsafe {
            let place = buffer.add(mapped.len);
            place.write(function(place.cast::<T>().read()));
        }
        mapped.len += 1;
    }
}

/// The buffer of `from`, while its first `len` records have been mapped.
struct Mapped<'a, T, U> {
    buffer: Vec<U>,
    len: usize,
    from: &'a mut Vec<T>,
    to: &'a mut Vec<U>,
}

impl<T, U> Drop for Mapped<'_, T, U> {
    #[inline(always)]
    fn drop(&mut self) {
        let mut buffer = mem::take(&mut self.buffer);
        // SAFETY: `map_in_place` has written that many.
        unsafe { buffer.set_len(self.len) };
        move_all(&mut buffer, self.to);
        *self.from = emptied(buffer);
    }
}

/// The same buffer, for another type of the same layout. Its records are neither dropped nor touched.
#[inline(always)]
fn emptied<T, U>(buffer: Vec<T>) -> Vec<U> {
    assert!(Layout::new::<T>() == Layout::new::<U>());
    let mut buffer = ManuallyDrop::new(buffer);
    // SAFETY: with equal layouts, the allocation is just what a `Vec<U>` of that capacity would have.
    unsafe { Vec::from_raw_parts(buffer.as_mut_ptr().cast(), 0, buffer.capacity()) }
}
