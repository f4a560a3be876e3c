//! A segment: fixed storage that one writer at a time fills while any thread reads it.
//!
//! Elements fill it from the front. Each has a stamp, by which readers order it, and a note says
//! where the stamp changes. Notes fill the same memory from the back.
//!
//! ```text
//! | element 0 | element 1 | element 2 | -> room <- | note 1 | note 0 |
//! ```

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::alloc::Layout;
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr;

use crossbeam_utils::CachePadded;

use super::error::AllocError;
use super::growth::LARGEST_BYTES;
use crate::memory::Memory;
use crate::sync::{AtomicUsize, IS_MODEL, Ordering, UnsafeCell};

/// From element `start` on, the stamp is `stamp`.
#[derive(Clone, Copy)]
pub(super) struct Note {
    pub(super) start: usize,
    pub(super) stamp: usize,
}

/// The cell is there for loom, which cannot see a plain write.
type NoteSlot = UnsafeCell<Note>;

/// Room for up to `capacity` elements, of which the first `len` have been written. They belong to
/// the segment's claims, which drop them.
pub(super) struct Segment<T> {
    len: AtomicUsize,
    notes: AtomicUsize,
    /// The stamp before the first note.
    first_stamp: AtomicUsize,
    /// How far snapshots have read.
    shown: AtomicUsize,
    /// Where the elements start that were written after the last claim had gone.
    unclaimed: AtomicUsize,
    capacity: usize,
    memory: Memory,
    elements: PhantomData<T>,
    /// So that a push writes to no cache line that another writer does.
    _alignment: [CachePadded<()>; 0],
}

// SAFETY: a segment can own elements, as a `Vec` does.
unsafe impl<T: Send> Send for Segment<T> {}
// SAFETY: `&Segment` lets a thread read elements, which needs `Sync`, and add elements that
// another thread will drop, which needs `Send`.
unsafe impl<T: Send + Sync> Sync for Segment<T> {}

impl<T> Segment<T> {
    /// Makes an empty segment in the memory that `supply` gives.
    pub(super) fn empty(
        capacity: usize,
        supply: impl FnOnce(Layout) -> Option<Memory>,
    ) -> Result<Self, AllocError> {
        let layout = Self::layout(capacity)?;
        Ok(Self::new(supply(layout).ok_or(AllocError::refused(layout))?, 0, capacity))
    }

    /// Makes a full segment of `elements` without moving them. It has no room for a note either.
    pub(super) fn adopt(elements: Vec<T>) -> Self {
        let len = elements.len();
        Self::new(Memory::adopt(elements.into_boxed_slice()), len, len)
    }

    fn layout(capacity: usize) -> Result<Layout, AllocError> {
        // Notes take the room of elements, unless those have none to give or one is too much.
        let shares_room = (1..=LARGEST_BYTES / 8).contains(&size_of::<T>()) && !IS_MODEL;
        let for_notes = if capacity == 0 || shares_room { 0 } else { 32 };
        let layout = Layout::array::<T>(capacity)
            .and_then(|elements| elements.extend(Layout::array::<NoteSlot>(for_notes)?))
            .map_err(|_| AllocError::TOO_LARGE)?;
        Ok(layout.0.pad_to_align())
    }

    fn new(memory: Memory, len: usize, capacity: usize) -> Self {
        Self {
            len: AtomicUsize::new(len),
            notes: AtomicUsize::new(0),
            first_stamp: AtomicUsize::new(0),
            shown: AtomicUsize::new(0),
            unclaimed: AtomicUsize::new(usize::MAX),
            capacity,
            memory,
            elements: PhantomData,
            _alignment: [],
        }
    }

    /// Where these elements are, or were.
    #[inline]
    pub(super) fn slots(&self, range: Range<usize>) -> *mut [T] {
        let first = self.memory.as_ptr().cast::<T>().wrapping_add(range.start);
        ptr::slice_from_raw_parts_mut(first, range.end - range.start)
    }

    fn note_slot(&self, index: usize) -> *mut NoteSlot {
        let end = self.memory.as_ptr().wrapping_add(self.memory.size());
        end.cast::<NoteSlot>().wrapping_sub(index + 1)
    }
}

/// The readers' side.
impl<T> Segment<T> {
    pub(super) fn len(&self) -> usize {
        // Acquire: pairs with `Pen::publish`, so that the elements and their notes are visible.
        self.len.load(Ordering::Acquire)
    }

    pub(super) fn first_stamp(&self) -> usize {
        // Relaxed: it is set before the segment joins its lane.
        self.first_stamp.load(Ordering::Relaxed)
    }

    /// The notes from number `first` on.
    pub(super) fn notes(&self, first: usize) -> impl Iterator<Item = Note> {
        // Acquire: pairs with `add_note`, whose note may be newer than the length that we know.
        let notes = self.notes.load(Ordering::Acquire);
        // SAFETY: these notes are written, and never change.
        (first..notes).map(|index| unsafe { (*self.note_slot(index)).with(|note| *note) })
    }

    /// Records that a snapshot shows elements up to `end`.
    pub(super) fn show(&self, end: usize) {
        // Relaxed: the load below orders it, whichever snapshot it was that got this far.
        if self.shown.load(Ordering::Relaxed) < end {
            self.shown.fetch_max(end, Ordering::Relaxed);
        }
        // Acquire: pairs with `is_shown_beyond`. If that has missed us, we see its take.
        self.shown.load(Ordering::Acquire);
    }

    /// Whether a snapshot shows an element from `end` on. A take asks this once it has happened.
    pub(super) fn is_shown_beyond(&self, end: usize) -> bool {
        // Release: pairs with `show`. It takes a write to be ordered with that.
        self.shown.fetch_max(0, Ordering::Release) > end
    }

    /// Makes the elements from `start` on the segment's own, since no claim will drop them.
    pub(super) fn leave_unclaimed(&self, start: usize) {
        // Relaxed: only `drop` reads it, after the caller has let go of the segment.
        self.unclaimed.store(start, Ordering::Relaxed);
    }
}

/// The writer's side. It reads only what it wrote, or what came with the lane, so `Relaxed` will do.
impl<T> Segment<T> {
    pub(super) fn set_first_stamp(&self, stamp: usize) {
        self.first_stamp.store(stamp, Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn own_len(&self) -> usize {
        self.len.load(Ordering::Relaxed)
    }

    /// How many elements fit in all, beside `new_notes` more notes.
    #[inline]
    pub(super) fn capacity(&self, new_notes: usize) -> usize {
        let notes = self.notes.load(Ordering::Relaxed) + new_notes;
        let Some(bytes) = self.memory.size().checked_sub(notes * size_of::<NoteSlot>()) else {
            return 0;
        };
        bytes.checked_div(size_of::<T>()).map_or(self.capacity, |fit| fit.min(self.capacity))
    }

    /// Gives later elements `stamp`. Returns false if none would fit.
    ///
    /// # Safety
    ///
    /// The caller is the only writer, and uses no earlier pen again.
    #[inline]
    pub(super) unsafe fn add_note(&self, stamp: usize) -> bool {
        let start = self.own_len();
        if self.capacity(1) <= start {
            return false;
        }
        let notes = self.notes.load(Ordering::Relaxed);
        // SAFETY: the slot is free and in bounds, and no reader looks at it until it is counted.
        // Memory with room to spare came from `layout`, so its end is aligned.
        unsafe { self.note_slot(notes).write(UnsafeCell::new(Note { start, stamp })) };
        // Release: pairs with `notes`.
        self.notes.store(notes + 1, Ordering::Release);
        true
    }

    /// The writer's position.
    #[inline]
    pub(super) fn pen(&self) -> Pen<T> {
        let slots = self.memory.as_ptr().cast();
        Pen { segment: self, slots, len: self.own_len(), capacity: self.capacity(0) }
    }
}

impl<T> Drop for Segment<T> {
    fn drop(&mut self) {
        // Relaxed: `&mut self` comes after every other use.
        let unclaimed = self.unclaimed.load(Ordering::Relaxed)..self.own_len();
        if !unclaimed.is_empty() {
            // SAFETY: these elements exist and are ours alone. If one of them panics, the slice's
            // drop goes on to the rest, and `memory` is still freed.
            unsafe { self.slots(unclaimed).drop_in_place() };
        }
    }
}

/// A copy of what a push needs from its segment, which the compiler can keep in registers.
pub(super) struct Pen<T> {
    segment: *const Segment<T>,
    slots: *mut T,
    len: usize,
    capacity: usize,
}

// SAFETY: a pen is a `&Segment`, and has the same bounds.
unsafe impl<T: Send + Sync> Send for Pen<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Pen<T> {}

impl<T> Pen<T> {
    /// A pen with no room, in no segment.
    pub(super) const FULL: Self =
        Self { segment: ptr::null(), slots: ptr::null_mut(), len: 0, capacity: 0 };

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.len == self.capacity
    }

    #[inline]
    pub(super) fn room(&self) -> usize {
        self.capacity - self.len
    }

    /// Adds an element.
    ///
    /// # Safety
    ///
    /// The pen has room, its segment is alive, and nothing else has written to that since the pen
    /// was made or does so now.
    #[inline]
    pub(super) unsafe fn push(&mut self, element: T) {
        // SAFETY: the slot is in bounds, and no reader looks at it until it is published.
        unsafe {
            self.slots.add(self.len).write(element);
            self.publish(1);
        }
    }

    /// Adds elements by moving them out of `elements`.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push), unless there are none, and the caller forgets the originals.
    pub(super) unsafe fn push_all(&mut self, elements: &[T]) {
        if elements.is_empty() {
            return;
        }
        // SAFETY: the slots are in bounds, and no reader looks at them until they are published.
        unsafe {
            ptr::copy_nonoverlapping(elements.as_ptr(), self.slots.add(self.len), elements.len());
            self.publish(elements.len());
        }
    }

    /// # Safety
    ///
    /// The segment is alive, and its next `count` slots are written.
    #[inline]
    unsafe fn publish(&mut self, count: usize) {
        self.len += count;
        // SAFETY: the caller's promise.
        let len = unsafe { &(*self.segment).len };
        // Release: pairs with `Segment::len`.
        len.store(self.len, Ordering::Release);
    }
}
