//! [`CollectingSink`]: lock-free storage that many threads fill and any thread reads.
//!
//! From the bottom up: a `segment` stores elements, `link`s chain one writer's segments into a
//! lane, and `lanes` keeps every lane's starting point in one `cell`. A `writer` extends a lane,
//! as does each thread through `thread_lanes`. A `snapshot` shares the segments it shows.

#[cfg(doctest)]
mod bounds;
mod cell;
mod iter;
mod lanes;
mod link;
mod memory;
mod segment;
mod snapshot;
#[cfg(feature = "std")]
mod thread_lanes;
mod writer;

use alloc::vec::Vec;
use core::fmt;

pub use iter::{SnapshotIntoIter, SnapshotIter};
pub use snapshot::Snapshot;
pub use writer::SinkWriter;

use crate::sync::Arc;

#[cfg(feature = "std")]
type Storage<T> = thread_lanes::ThreadLanes<T>;
#[cfg(not(feature = "std"))]
type Storage<T> = lanes::Lanes<T>;

/// Collects elements from any number of threads, and shows them as immutable [`Snapshot`]s.
///
/// - **Progress.** No operation waits for another thread, the allocator aside.
/// - **Order.** Each writer's elements keep their order, without gaps, and writers appear in
///   order of creation. A thread that calls `push` is a writer, created by its first push.
/// - **Memory.** Each writer fills segments that double in size up to 2 MiB, and elements never
///   move. They are dropped a segment at a time, when neither the sink, a snapshot nor the writer
///   that is filling the segment needs it.
/// - **Sharing.** Clones share their contents, and dropping the last clone frees them. To cross
///   threads, elements must be `Send` and `Sync`.
///
/// ```
/// # use catchment_core::CollectingSink;
/// let sink = CollectingSink::new();
/// std::thread::scope(|scope| {
///     for event in ["event-1", "event-2"] {
///         let mut writer = sink.writer();
///         scope.spawn(move || writer.push(event));
///     }
/// });
///
/// let elements = sink.elements();
/// sink.clear();
/// assert_eq!(elements, ["event-1", "event-2"]);
/// assert!(sink.is_empty());
/// ```
pub struct CollectingSink<T> {
    storage: Arc<Storage<T>>,
}

impl<T> CollectingSink<T> {
    /// Makes an empty sink.
    #[must_use]
    pub fn new() -> Self {
        let storage = Arc::new(Storage::new());
        Self { storage }
    }

    /// Adds an element after those that the calling thread pushed before.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// sink.push('a');
    /// sink.push('b');
    /// assert_eq!(sink.elements(), ['a', 'b']);
    /// ```
    #[cfg(feature = "std")]
    #[inline]
    pub fn push(&self, element: T) {
        self.storage.push(element);
    }

    /// Makes a writer, whose elements come after those of all earlier writers.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// let (mut first, mut second) = (sink.writer(), sink.writer());
    /// second.push(2);
    /// first.push(1);
    /// assert_eq!(sink.elements(), [1, 2]);
    /// ```
    #[must_use]
    pub fn writer(&self) -> SinkWriter<T> {
        SinkWriter::new(&self.storage)
    }

    /// Every element whose push finished before this call and that was not cleared.
    ///
    /// It copies no element: its cost follows the number of segments.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::from_iter([1, 2]);
    /// let before = sink.elements();
    /// sink.writer().push(3);
    /// assert_eq!(before, [1, 2]);
    /// assert_eq!(sink.elements(), [1, 2, 3]);
    /// ```
    #[doc(alias = "getElements", alias = "snapshot")]
    #[must_use]
    pub fn elements(&self) -> Snapshot<T> {
        Snapshot::new(self.storage.runs())
    }

    /// Removes the elements and returns them.
    ///
    /// However pushes and takes overlap, each element is returned by exactly one take.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// let mut writer = sink.writer();
    /// writer.push(1);
    /// assert_eq!(sink.take(), [1]);
    /// writer.push(2);
    /// assert_eq!(sink.take(), [2]);
    /// ```
    #[must_use = "use `clear` to discard the elements"]
    pub fn take(&self) -> Snapshot<T> {
        #[cfg(feature = "std")]
        self.storage.seal_own_lane();
        Snapshot::new(self.storage.take())
    }

    /// Removes the elements. Writers go on working, and snapshots keep what they show.
    ///
    /// Elements in the segment that a live writer is filling are dropped later: by the first
    /// `clear` or `take` after the writer has filled it or gone, or with the sink.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::from_iter([1, 2]);
    /// sink.clear();
    /// assert!(sink.is_empty());
    /// ```
    pub fn clear(&self) {
        drop(self.take());
    }

    /// The number of elements. It reads one length per segment.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// assert_eq!(CollectingSink::from_iter(0..5).len(), 5);
    /// ```
    #[must_use]
    pub fn len(&self) -> usize {
        self.storage.len()
    }

    /// Whether there are no elements.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// A number that the clones of a sink share, and that no other live sink has.
    #[doc(hidden)]
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.storage).addr()
    }

    /// Gives up this handle, as dropping it does. The last handle frees the elements.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// use std::sync::Arc;
    ///
    /// let element = Arc::new(());
    /// let sink = CollectingSink::from_iter([Arc::clone(&element)]);
    /// sink.close();
    /// assert_eq!(Arc::strong_count(&element), 1);
    /// ```
    pub fn close(self) {}

    /// Closes a finished sink and moves its elements into a vector. They need not be `Clone`.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// struct Ticket(u32);
    ///
    /// let sink = CollectingSink::from_iter([Ticket(7)]);
    /// let tickets: Vec<Ticket> = sink.try_into_vec().ok().unwrap();
    /// assert_eq!(tickets[0].0, 7);
    /// ```
    ///
    /// # Errors
    ///
    /// Returns the elements as a snapshot if a clone of the sink, a [`SinkWriter`] or another
    /// snapshot still shares their storage. Once those are gone, [`Snapshot::try_into_vec`] succeeds.
    pub fn try_into_vec(self) -> Result<Vec<T>, Snapshot<T>> {
        let elements = self.elements();
        self.close();
        elements.try_into_vec()
    }
}

impl<T> Clone for CollectingSink<T> {
    fn clone(&self) -> Self {
        let storage = Arc::clone(&self.storage);
        Self { storage }
    }
}

impl<T> Default for CollectingSink<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for CollectingSink<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CollectingSink").field("len", &self.len()).finish_non_exhaustive()
    }
}

/// Pushes each element. Without `std`, each call is a new writer.
impl<T> Extend<T> for CollectingSink<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, elements: I) {
        #[cfg(feature = "std")]
        elements.into_iter().for_each(|element| self.push(element));
        #[cfg(not(feature = "std"))]
        self.writer().extend(elements);
    }
}

/// Pushes each element from the pool's threads, so their order is not the iterator's.
#[cfg(feature = "rayon")]
impl<T: Send + Sync> rayon::iter::ParallelExtend<T> for CollectingSink<T> {
    fn par_extend<I: rayon::iter::IntoParallelIterator<Item = T>>(&mut self, elements: I) {
        use rayon::iter::ParallelIterator;

        let elements = elements.into_par_iter();
        elements.for_each(|element| self.push(element));
    }
}

impl<T> FromIterator<T> for CollectingSink<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        let sink = Self::new();
        sink.writer().extend(elements);
        sink
    }
}
