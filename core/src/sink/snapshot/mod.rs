//! An immutable view of a sink's elements: its runs, in order.

mod iter;
mod slice;
mod unread;

use alloc::vec::Vec;
use core::mem;

pub use iter::{SnapshotIntoIter, SnapshotIter};
use unread::Unread;

use super::claim::{Piece, Run};
use super::error::{AllocError, reserve};
use super::shared::Shared;
use super::storage::Storage;

/// The elements of a [`CollectingSink`](super::CollectingSink) at one time. It acts like a slice.
///
/// A snapshot shares the sink's storage, so making or cloning one copies no element. Later pushes
/// and clears never change it, it outlives the sink, and it keeps no newer segment alive.
///
/// ```
/// # use catchment_core::CollectingSink;
/// let sink = CollectingSink::from_iter([10, 20, 30]);
/// let elements = sink.elements();
/// sink.clear();
///
/// assert_eq!(elements, [10, 20, 30]);
/// assert_eq!(elements[1], 20);
/// assert_eq!(elements.slice(1..), [20, 30]);
/// assert_eq!(elements.iter().sum::<i32>(), 60);
/// ```
pub struct Snapshot<T> {
    contents: Contents<T>,
}

enum Contents<T> {
    Pieces(Vec<Piece<T>>),
    Unread(Unread<T>),
}

impl<T> Snapshot<T> {
    /// None of the runs is empty.
    pub(super) fn try_from_runs(
        runs: impl ExactSizeIterator<Item = Run<T>>,
    ) -> Result<Self, AllocError> {
        let mut pieces = Vec::new();
        reserve(&mut pieces, runs.len())?;
        let mut end = 0_usize;
        for run in runs {
            end = end.checked_add(run.len()).ok_or(AllocError::TOO_LARGE)?;
            pieces.push(Piece { run, end });
        }
        Ok(Self::from_pieces(pieces))
    }

    fn from_runs(runs: impl ExactSizeIterator<Item = Run<T>>) -> Self {
        Self::try_from_runs(runs).unwrap_or_else(|error| error.raise())
    }

    fn from_pieces(pieces: Vec<Piece<T>>) -> Self {
        Self { contents: Contents::Pieces(pieces) }
    }

    /// What `storage` holds when the snapshot is first used. It allocates nothing until then.
    pub(super) fn unread(storage: Shared<Storage<T>>) -> Self {
        Self { contents: Contents::Unread(Unread::new(storage)) }
    }

    #[inline]
    fn pieces(&self) -> &[Piece<T>] {
        match &self.contents {
            Contents::Pieces(pieces) => pieces,
            Contents::Unread(unread) => unread.pieces(),
        }
    }

    fn into_pieces(self) -> Vec<Piece<T>> {
        self.try_into_pieces().unwrap_or_else(|(error, _)| error.raise())
    }

    fn try_into_pieces(mut self) -> Result<Vec<Piece<T>>, (AllocError, Self)> {
        let pieces = match &mut self.contents {
            Contents::Pieces(pieces) => mem::take(pieces),
            Contents::Unread(unread) => match unread.take_pieces() {
                Ok(pieces) => pieces,
                Err(error) => return Err((error, self)),
            },
        };
        // This can drop elements. If one panicked in `return`, the pieces would leak.
        drop(self);
        Ok(pieces)
    }

    /// Has any take from now on keep these elements alive.
    pub(super) fn show(&self) {
        self.pieces().iter().for_each(|piece| piece.run.show());
    }

    /// The number of elements.
    #[must_use]
    pub fn len(&self) -> usize {
        self.pieces().last().map_or(0, |piece| piece.end)
    }

    /// Whether there are no elements.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.pieces().is_empty()
    }

    /// The elements, in the sink's order.
    pub fn iter(&self) -> SnapshotIter<'_, T> {
        SnapshotIter::new(self.pieces())
    }

    /// The elements in the same order, as slices of those that are neighbours in memory.
    ///
    /// The compiler can vectorise a `for` loop over a slice, and `fold`, `sum` or `for_each` on
    /// [`iter`](Self::iter), but not a `for` loop that crosses segments.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let elements = CollectingSink::from_iter(*b"text").elements();
    /// let mut bytes = Vec::new();
    /// for slice in elements.slices() {
    ///     bytes.extend_from_slice(slice);
    /// }
    /// assert_eq!(bytes, b"text");
    /// ```
    pub fn slices(&self) -> impl Iterator<Item = &[T]> {
        self.pieces().iter().map(|piece| piece.run.as_slice())
    }

    /// Moves the elements into a vector. They need not be `Clone`.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// struct Ticket(u32);
    ///
    /// let sink = CollectingSink::from_iter([Ticket(7)]);
    /// let tickets: Vec<Ticket> = sink.take().try_into_vec().ok().unwrap();
    /// assert_eq!(tickets[0].0, 7);
    /// ```
    ///
    /// # Errors
    ///
    /// Returns the snapshot unchanged if the sink still holds these elements, or another snapshot
    /// shows any that were in the same segment at the same time. A call that another thread is
    /// making on the sink may hold them too, until it returns. Writers and threads that merely
    /// have pushed are never in the way. It is also returned if there is not enough memory.
    pub fn try_into_vec(self) -> Result<Vec<T>, Self> {
        let pieces = self.try_into_pieces().map_err(|(_, snapshot)| snapshot)?;
        Run::try_into_vec(pieces).map_err(Self::from_pieces)
    }
}

impl<T> Clone for Snapshot<T> {
    fn clone(&self) -> Self {
        Self::from_runs(self.pieces().iter().map(|piece| piece.run.clone()))
    }
}

impl<T> Default for Snapshot<T> {
    fn default() -> Self {
        Self::from_pieces(Vec::new())
    }
}
