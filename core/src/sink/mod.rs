//! [`CollectingSink`]: lock-free storage that many threads fill and any thread reads.
//!
//! # The protocol
//!
//! ```text
//! list of starts -> start -> start -> ...     immutable; a take replaces it whole
//!                     |
//!          lane:   segment -> segment -> segment <- tail, for the holder of the lease
//! ```
//!
//! - **Write.** A writer leases a vacant lane, or puts a new one in front of the list. It writes
//!   an element, and publishes it by storing the segment's length.
//! - **Order.** Each run of elements has a stamp: a writer's ticket, or a turn of `push`.
//! - **Read.** A reader loads the list, walks each lane from its start and sorts the runs by stamp.
//!   It starts again if a take has replaced the list meanwhile.
//! - **Take.** A take reads likewise, and swaps in a list whose starts are where it stopped.
//! - **Free.** Elements belong to counted claims, which starts and snapshots hold and writers do
//!   not. A take splits the claim in which it stops, so what it took can go while the lane goes on.
//!
//! # The files, in reading order
//!
//! Six files are the algorithm. Each builds on those before it.
//!
//! 1. `segment`: where elements and stamps are, and how they are published.
//! 2. `claim`: who drops the elements, or may move them out.
//! 3. `lane`: a chain of segments as its writer sees it, and the lease.
//! 4. `place`: a lane as a reader sees it.
//! 5. `order`: tickets and turns, and a read that leaves no gap in them.
//! 6. `storage`: leasing, reading and taking.
//!
//! To follow them, take `Shared` for an `Arc`, `Link` for a node of a linked list, and `ListCell`
//! for a list that is replaced atomically. The other files can be read singly, in any order.
//!
//! | Files | What they are |
//! |---|---|
//! | `writer`, `threads`, `refiller` | The ways in: a writer, `push`, and room for a writer that must not allocate |
//! | `snapshot`, `cursor` | The ways out |
//! | `growth` | How large segments are, which matters only for speed and size |
//! | `shared`, `link`, `list`, `error` | Parts that know nothing of sinks. `list` has a lock-free protocol of its own. |
//! | `bounds` | Tests of what must not compile |

#[cfg(doctest)]
mod bounds;
mod claim;
mod cursor;
mod error;
mod growth;
mod lane;
mod link;
mod list;
mod order;
mod place;
mod refiller;
mod segment;
mod shared;
mod snapshot;
mod storage;
#[cfg(feature = "std")]
mod threads;
mod writer;

use alloc::vec::Vec;
use core::fmt;

pub use cursor::SinkCursor;
pub use error::AllocError;
pub use refiller::SinkRefiller;
use shared::Shared;
pub use snapshot::{Snapshot, SnapshotIntoIter, SnapshotIter};
use storage::Storage;
pub use writer::SinkWriter;

/// Collects elements from any number of threads, and shows them as immutable [`Snapshot`]s.
///
/// - **Progress.** No operation waits for another thread, the allocator aside.
/// - **Order.** Each writer's elements keep their order, without gaps, and writers appear in
///   order of creation. All calls of `push`, on whichever thread, count as one writer, which the
///   first of them creates.
/// - **Memory.** Writers fill segments that grow with what the sink holds, up to 2 MiB, and
///   elements never move. Each operation that allocates aborts if it cannot, as a `Vec` does,
///   unless it returns an [`AllocError`].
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
    storage: Shared<Storage<T>>,
}

impl<T> CollectingSink<T> {
    /// Makes an empty sink.
    #[must_use]
    pub fn new() -> Self {
        Self::try_new().unwrap_or_else(|error| error.raise())
    }

    /// Like [`new`](Self::new), but reports a failed allocation.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had.
    pub fn try_new() -> Result<Self, AllocError> {
        Ok(Self { storage: Storage::new()? })
    }

    /// Adds an element after those of all pushes that have returned, on any thread.
    ///
    /// A snapshot, a take or a cursor that shows it also shows, or has shown, each of those that
    /// was not cleared.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// sink.push('a');
    /// std::thread::scope(|scope| drop(scope.spawn(|| sink.push('b'))));
    /// sink.push('c');
    /// assert_eq!(sink.elements(), ['a', 'b', 'c']);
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
    #[inline]
    pub fn writer(&self) -> SinkWriter<T> {
        self.try_writer().unwrap_or_else(|error| error.raise())
    }

    /// Like [`writer`](Self::writer), but reports a failed allocation.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had.
    #[inline]
    pub fn try_writer(&self) -> Result<SinkWriter<T>, AllocError> {
        SinkWriter::new(&self.storage)
    }

    /// Every element whose push finished before this call and that was not cleared.
    ///
    /// It copies no element: its cost follows the number of segments, and how often the writer
    /// or the pushing thread changes within them.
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
        self.try_elements().unwrap_or_else(|error| error.raise())
    }

    /// Like [`elements`](Self::elements), but reports a failed allocation.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had.
    pub fn try_elements(&self) -> Result<Snapshot<T>, AllocError> {
        self.storage.elements()
    }

    /// Makes a [`SinkCursor`], which reads what is new. Its first read gives all the elements.
    #[doc(alias = "tail")]
    #[must_use]
    pub fn cursor(&self) -> SinkCursor<T> {
        SinkCursor::new(self.storage.clone())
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
        self.try_take().unwrap_or_else(|error| error.raise())
    }

    /// Like [`take`](Self::take), but reports a failed allocation.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had. The elements stay in the sink. A take frees memory only once
    /// it has succeeded, so leave room for one: a sink that has filled the heap cannot be drained.
    pub fn try_take(&self) -> Result<Snapshot<T>, AllocError> {
        self.storage.take()
    }

    /// Removes the elements. Writers go on working, and snapshots keep what they show.
    ///
    /// The elements are dropped at once, but for those in segments that a snapshot shares.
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
        self.storage.address()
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
    /// Returns the elements as a snapshot if a clone of the sink, a [`SinkCursor`] or another
    /// snapshot still shares them, or if there is not enough memory. Once that is over,
    /// [`Snapshot::try_into_vec`] succeeds. If there was no memory even for a snapshot, the one
    /// returned keeps the sink alive, and shows what that holds when the snapshot is first used.
    pub fn try_into_vec(self) -> Result<Vec<T>, Snapshot<T>> {
        Snapshot::unread(self.storage).try_into_vec()
    }

    /// What [`try_into_vec`](Self::try_into_vec) returns when it has no memory, for the models.
    #[cfg(all(loom, feature = "loom"))]
    #[doc(hidden)]
    pub fn into_unread(self) -> Snapshot<T> {
        Snapshot::unread(self.storage)
    }
}

impl<T> Clone for CollectingSink<T> {
    fn clone(&self) -> Self {
        Self { storage: self.storage.clone() }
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
