//! The writing end of a lane.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::{fmt, mem};

use super::lanes::{Lanes, Lease, SegmentLink};
use super::link::{Link, LinkRef};
use super::segment::Segment;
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
/// use catchment_core::CollectingSink;
///
/// let sink = CollectingSink::new();
/// let mut writer = sink.writer();
/// std::thread::spawn(move || writer.extend(1..=3)).join().unwrap();
/// assert_eq!(sink.elements(), [1, 2, 3]);
/// ```
pub struct SinkWriter<T> {
    /// The lane's last link. No one else writes to its segment.
    tail: Arc<SegmentLink<T>>,
    /// That segment's length.
    len: usize,
    _lease: Lease,
}

impl<T> SinkWriter<T> {
    pub(super) fn new(lanes: &Lanes<T>) -> Self {
        let (tail, _lease) = lanes.add();
        Self { tail, len: 0, _lease }
    }

    /// Adds an element. Every snapshot that begins afterwards shows it.
    ///
    /// ```
    /// let sink = catchment_core::CollectingSink::new();
    /// sink.writer().push("event");
    /// assert_eq!(sink.elements(), ["event"]);
    /// ```
    #[inline]
    pub fn push(&mut self, element: T) {
        let segment = &self.tail.value;
        if self.len < segment.capacity() {
            // SAFETY: we are the only writer, `len` is the length, and there is room.
            unsafe { segment.push(self.len, element) };
            self.len += 1;
        } else {
            self.continue_in(segment.successor_with(element));
        }
    }

    /// Moves all of `batch` into the sink, and leaves it empty.
    ///
    /// `batch` keeps its capacity, unless it holds a mebibyte or more: then the sink may take
    /// over its memory in place of a copy.
    ///
    /// ```
    /// let sink = catchment_core::CollectingSink::new();
    /// let mut batch = vec![1, 2, 3];
    /// sink.writer().append(&mut batch);
    /// assert!(batch.is_empty());
    /// assert_eq!(sink.elements(), [1, 2, 3]);
    /// ```
    pub fn append(&mut self, batch: &mut Vec<T>) {
        let segment = &self.tail.value;
        let room = segment.capacity() - self.len;
        // Adopting abandons the room that is left, so that must be small beside the batch.
        if size_of_val(batch.as_slice()) >= ADOPT_BYTES && room <= batch.len() / 8 {
            return self.continue_in(Segment::adopt(mem::take(batch)));
        }
        let (head, rest) = batch.split_at(room.min(batch.len()));
        let next = (!rest.is_empty())
            .then(|| Segment::with_capacity(segment.next_capacity().max(rest.len())));
        self.len += head.len();
        // SAFETY: we are the only writer of both segments, and each part fits. Nothing can panic
        // before `set_len` forgets the originals.
        unsafe {
            segment.push_all(head);
            if let Some(next) = &next {
                next.push_all(rest);
            }
            batch.set_len(0);
        }
        if let Some(next) = next {
            self.continue_in(next);
        }
    }

    #[cold]
    fn continue_in(&mut self, segment: Segment<T>) {
        let len = segment.own_len();
        let next = Link::new(Arc::new(segment), None);
        LinkRef::new(&self.tail).attach(Arc::clone(&next));
        self.len = len;
        // Last, because this may drop cleared elements, and they may panic.
        drop(mem::replace(&mut self.tail, next));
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
