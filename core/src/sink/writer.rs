//! The writing end of a lane.

#![allow(unsafe_code)]

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::{fmt, mem};

use super::lanes::{Lanes, Lease, SegmentLink};
use super::link::{Link, LinkRef};
use super::segment::{Cursor, Segment};
use crate::sync::Arc;

/// A batch of this size is worth keeping where it is, though its owner must allocate another.
const ADOPT_BYTES: usize = if cfg!(loom) { 64 } else { 1 << 20 };

/// Adds elements to a [`CollectingSink`](super::CollectingSink), in order and at the speed of a
/// private `Vec`.
///
/// A writer never waits for another thread, and allocates only when its segment is full. It goes
/// on working after [`clear`](super::CollectingSink::clear). It does not keep the sink alive:
/// once the sink is gone, what it writes is dropped a segment at a time.
///
/// ```
/// # use catchment_core::CollectingSink;
/// let sink = CollectingSink::new();
/// let mut writer = sink.writer();
/// std::thread::spawn(move || writer.extend(1..=3)).join().unwrap();
/// assert_eq!(sink.elements(), [1, 2, 3]);
/// ```
pub struct SinkWriter<T> {
    /// Points into the last segment of `lane`, which no one else writes to.
    cursor: Cursor<T>,
    /// Boxed, so that the slow paths never take the cursor's address and it can stay in registers.
    lane: Box<Lane<T>>,
}

struct Lane<T> {
    tail: Arc<SegmentLink<T>>,
    _lease: Lease,
}

impl<T> Lane<T> {
    /// Adds a segment. Returns a cursor in it, and the link that was last.
    fn attach(&mut self, segment: Segment<T>) -> (Cursor<T>, Arc<SegmentLink<T>>) {
        let next = Link::new(Arc::new(segment), None);
        LinkRef::new(&self.tail).attach(Arc::clone(&next));
        (next.value.cursor(), mem::replace(&mut self.tail, next))
    }

    #[cold]
    #[inline(never)]
    fn grow_with(&mut self, element: T) -> (Cursor<T>, Arc<SegmentLink<T>>) {
        self.attach(self.tail.value.successor_with(element))
    }
}

impl<T> SinkWriter<T> {
    #[inline]
    pub(super) fn new(lanes: &Lanes<T>) -> Self {
        let (tail, _lease) = lanes.add();
        Self { cursor: tail.value.cursor(), lane: Box::new(Lane { tail, _lease }) }
    }

    /// Adds an element. Every snapshot that begins afterwards shows it.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// sink.writer().push("event");
    /// assert_eq!(sink.elements(), ["event"]);
    /// ```
    #[inline]
    pub fn push(&mut self, element: T) {
        if self.cursor.is_full() {
            let step = self.lane.grow_with(element);
            self.move_on(step);
        } else {
            // SAFETY: `lane` keeps the segment alive, we are its only writer, and it has room.
            unsafe { self.cursor.push(element) };
        }
    }

    /// Moves all of `batch` into the sink, and leaves it empty.
    ///
    /// `batch` keeps its capacity, unless it holds a mebibyte or more: then the sink may take
    /// over its memory in place of a copy.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// let mut batch = vec![1, 2, 3];
    /// sink.writer().append(&mut batch);
    /// assert!(batch.is_empty());
    /// assert_eq!(sink.elements(), [1, 2, 3]);
    /// ```
    pub fn append(&mut self, batch: &mut Vec<T>) {
        let room = self.cursor.room();
        // Adopting abandons the room that is left, so that must be small beside the batch.
        let next = if size_of_val(batch.as_slice()) >= ADOPT_BYTES && room <= batch.len() / 8 {
            Some(Segment::adopt(mem::take(batch)))
        } else {
            self.fill_from(batch)
        };
        if let Some(next) = next {
            let step = self.lane.attach(next);
            self.move_on(step);
        }
    }

    /// Empties `batch` into the current segment, and returns a new one with what did not fit.
    fn fill_from(&mut self, batch: &mut Vec<T>) -> Option<Segment<T>> {
        let (head, rest) = batch.split_at(self.cursor.room().min(batch.len()));
        let next = (!rest.is_empty()).then(|| self.lane.tail.value.successor(rest.len()));
        // SAFETY: both segments are alive, we are their only writer, and each part fits. Nothing
        // can panic before `set_len` forgets the originals.
        unsafe {
            self.cursor.push_all(head);
            if let Some(next) = &next {
                next.cursor().push_all(rest);
            }
            batch.set_len(0);
        }
        next
    }

    #[inline]
    fn move_on(&mut self, (cursor, previous): (Cursor<T>, Arc<SegmentLink<T>>)) {
        self.cursor = cursor;
        // Last, because this may drop cleared elements, and they may panic.
        drop(previous);
    }
}

impl<T> Extend<T> for SinkWriter<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, elements: I) {
        elements.into_iter().for_each(|element| self.push(element));
    }
}

impl<T> fmt::Debug for SinkWriter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SinkWriter").finish_non_exhaustive()
    }
}
