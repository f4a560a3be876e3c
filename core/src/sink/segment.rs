//! A segment: fixed storage that one writer fills from the front while any thread reads it.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::alloc::Layout;
use core::marker::PhantomData;
use core::ops::Range;
use core::{ptr, slice};

use crossbeam_utils::CachePadded;

use super::memory::Memory;
use crate::hardware::HUGE_PAGE_BYTES;
use crate::sync::{Arc, AtomicUsize, Ordering};

/// The size of a lane's first segment.
const FIRST_BYTES: usize = 512;
/// The size at which segments stop doubling.
const LARGEST_BYTES: usize = HUGE_PAGE_BYTES;

/// Room for `capacity` elements, of which the first `len` exist and never change.
pub(super) struct Segment<T> {
    /// Padded, so that a push writes to no cache line that another thread writes to.
    len: CachePadded<AtomicUsize>,
    capacity: usize,
    memory: Memory,
    elements: PhantomData<T>,
}

// SAFETY: a segment owns its elements, as a `Vec` does.
unsafe impl<T: Send> Send for Segment<T> {}
// SAFETY: `&Segment` lets a thread read elements, which needs `Sync`, and add elements that
// another thread will drop, which needs `Send`.
unsafe impl<T: Send + Sync> Sync for Segment<T> {}

impl<T> Segment<T> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        Self::new(Memory::allocate(Self::layout(capacity)), 0, capacity)
    }

    /// Makes the empty segment that follows this one, with room for at least `needed` elements.
    pub(super) fn successor(&self, needed: usize) -> Self {
        let capacity = self.next_capacity().max(needed);
        Self::new(self.memory.successor(Self::layout(capacity)), 0, capacity)
    }

    fn layout(capacity: usize) -> Layout {
        Layout::array::<T>(capacity).expect("segment is too large")
    }

    /// Makes a full segment of `elements` without moving them.
    pub(super) fn adopt(elements: Vec<T>) -> Self {
        let len = elements.len();
        Self::new(Memory::adopt(elements.into_boxed_slice()), len, len)
    }

    /// Makes the segment that follows this one, with its first element.
    pub(super) fn successor_with(&self, element: T) -> Self {
        let next = self.successor(1);
        // SAFETY: the segment is ours alone, empty, and has room for at least one element.
        unsafe { next.cursor().push(element) };
        next
    }

    fn new(memory: Memory, len: usize, capacity: usize) -> Self {
        Self {
            len: CachePadded::new(AtomicUsize::new(len)),
            capacity,
            memory,
            elements: PhantomData,
        }
    }

    /// The capacity of the segment that follows this one.
    fn next_capacity(&self) -> usize {
        if cfg!(loom) {
            // So that tiny models cross a boundary.
            return 2;
        }
        let size = size_of::<T>().max(1);
        let doubled = self.capacity.saturating_mul(2);
        doubled.clamp(FIRST_BYTES / size, LARGEST_BYTES / size).max(1)
    }

    /// How many elements the caller may read.
    pub(super) fn len(&self) -> usize {
        // Acquire: pairs with `publish`, so that the elements below the length are visible.
        self.len.load(Ordering::Acquire)
    }

    /// The length, for the writer or the sole owner.
    fn own_len(&self) -> usize {
        // Relaxed: the last store is the caller's own, or happened before it became the owner.
        self.len.load(Ordering::Relaxed)
    }

    /// The writer's position.
    pub(super) fn cursor(&self) -> Cursor<T> {
        Cursor { segment: self, slots: self.slots(), len: self.own_len(), capacity: self.capacity }
    }

    fn publish(&self, len: usize) {
        // Release: pairs with `len`.
        self.len.store(len, Ordering::Release);
    }

    fn slots(&self) -> *mut T {
        self.memory.as_ptr().cast()
    }
}

impl<T> Drop for Segment<T> {
    fn drop(&mut self) {
        // SAFETY: these elements exist and are ours alone. If one of them panics, the slice's
        // drop goes on to the rest, and `memory` is still freed.
        unsafe { ptr::slice_from_raw_parts_mut(self.slots(), self.own_len()).drop_in_place() };
    }
}

/// A copy of what a push needs from its segment, which the compiler can keep in registers.
pub(super) struct Cursor<T> {
    segment: *const Segment<T>,
    slots: *mut T,
    len: usize,
    capacity: usize,
}

// SAFETY: a cursor is a `&Segment`, and has the same bounds.
unsafe impl<T: Send + Sync> Send for Cursor<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Cursor<T> {}

impl<T> Cursor<T> {
    pub(super) fn is_full(&self) -> bool {
        self.len == self.capacity
    }

    pub(super) fn room(&self) -> usize {
        self.capacity - self.len
    }

    /// Adds an element.
    ///
    /// # Safety
    ///
    /// The segment is alive and has room, and nothing else has written to it since the cursor
    /// was made or does so now.
    pub(super) unsafe fn push(&mut self, element: T) {
        // SAFETY: the slot is in bounds, and no reader looks at it until it is published.
        unsafe {
            self.slots.add(self.len).write(element);
            self.len += 1;
            (*self.segment).publish(self.len);
        }
    }

    /// Adds elements by moving them out of `elements`.
    ///
    /// # Safety
    ///
    /// As for [`push`](Self::push), and the caller forgets the originals.
    pub(super) unsafe fn push_all(&mut self, elements: &[T]) {
        // SAFETY: the slots are in bounds, and no reader looks at them until they are published.
        unsafe {
            ptr::copy_nonoverlapping(elements.as_ptr(), self.slots.add(self.len), elements.len());
            self.len += elements.len();
            (*self.segment).publish(self.len);
        }
    }
}

/// A run of a segment's elements that keeps them alive.
pub(super) struct Run<T> {
    segment: Arc<Segment<T>>,
    /// Within the segment's published length.
    range: Range<usize>,
}

impl<T> Run<T> {
    /// # Panics
    ///
    /// If the segment has not published all of `range`.
    pub(super) fn new(segment: &Arc<Segment<T>>, range: Range<usize>) -> Self {
        assert!(range.start <= range.end && range.end <= segment.len());
        let segment = Arc::clone(segment);
        Self { segment, range }
    }

    pub(super) fn as_slice(&self) -> &[T] {
        let Range { start, end } = self.range;
        // SAFETY: `new` saw these elements published. They change only through `move_into`,
        // which needs the only reference to the segment.
        unsafe { slice::from_raw_parts(self.segment.slots().add(start), end - start) }
    }

    /// Whether nothing else can reach the segment.
    pub(super) fn is_unique(&mut self) -> bool {
        Arc::get_mut(&mut self.segment).is_some()
    }

    /// Moves the elements to the end of `target`.
    ///
    /// # Panics
    ///
    /// If the run is not [unique](Self::is_unique).
    pub(super) fn move_into(mut self, target: &mut Vec<T>) {
        let segment = Arc::get_mut(&mut self.segment).expect("the segment is shared");
        let Range { start, end } = self.range;
        let (slots, len, count) = (segment.slots(), segment.own_len(), end - start);
        target.reserve(count);
        // SAFETY: `start..end` exists and `target` has room for it. Closing the gap and
        // shortening the segment leaves it with exactly the elements that did not move.
        unsafe {
            let spare = target.as_mut_ptr().add(target.len());
            ptr::copy_nonoverlapping(slots.add(start), spare, count);
            target.set_len(target.len() + count);
            ptr::copy(slots.add(end), slots.add(start), len - end);
        }
        segment.publish(len - count);
    }
}

impl<T> Clone for Run<T> {
    fn clone(&self) -> Self {
        Self { segment: Arc::clone(&self.segment), range: self.range.clone() }
    }
}
