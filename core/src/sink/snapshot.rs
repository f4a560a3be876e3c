//! An immutable view of a sink's elements.

use alloc::vec::Vec;
use core::fmt;
use core::ops::Index;

use super::iter::{SnapshotIntoIter, SnapshotIter};
use super::segment::Run;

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
/// assert_eq!(elements.iter().sum::<i32>(), 60);
/// ```
pub struct Snapshot<T> {
    pieces: Vec<Piece<T>>,
}

/// A run that is not empty, and the snapshot's length up to the end of it.
pub(super) struct Piece<T> {
    pub(super) run: Run<T>,
    pub(super) end: usize,
}

impl<T> Piece<T> {
    /// The index in the snapshot of the run's first element.
    pub(super) fn start(&self) -> usize {
        self.end - self.run.as_slice().len()
    }
}

impl<T> Snapshot<T> {
    pub(super) fn new(runs: Vec<Run<T>>) -> Self {
        let mut end = 0_usize;
        let piece = |run: Run<T>| {
            let len = run.as_slice().len();
            end = end.checked_add(len).expect("too many elements to count");
            Piece { run, end }
        };
        let pieces = runs.into_iter().map(piece).collect();
        Self { pieces }
    }

    /// The number of elements.
    #[must_use]
    pub fn len(&self) -> usize {
        self.pieces.last().map_or(0, |piece| piece.end)
    }

    /// Whether there are no elements.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    /// The elements, writer by writer.
    pub fn iter(&self) -> SnapshotIter<'_, T> {
        SnapshotIter::new(&self.pieces)
    }

    /// The elements in the same order, as one slice for each segment.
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
        self.pieces.iter().map(|piece| piece.run.as_slice())
    }

    /// The element at `index`, found by a binary search over the segments.
    #[must_use]
    pub fn get(&self, index: usize) -> Option<&T> {
        let before = self.pieces.partition_point(|piece| piece.end <= index);
        let piece = self.pieces.get(before)?;
        piece.run.as_slice().get(index - piece.start())
    }

    /// The first element.
    #[must_use]
    pub fn first(&self) -> Option<&T> {
        self.iter().next()
    }

    /// The last element.
    #[must_use]
    pub fn last(&self) -> Option<&T> {
        self.iter().next_back()
    }

    /// Whether any element equals `element`.
    #[must_use]
    pub fn contains(&self, element: &T) -> bool
    where
        T: PartialEq,
    {
        self.slices().any(|slice| slice.contains(element))
    }

    /// Clones the elements into a vector.
    #[must_use]
    pub fn to_vec(&self) -> Vec<T>
    where
        T: Clone,
    {
        let mut elements = Vec::with_capacity(self.len());
        self.slices().for_each(|slice| elements.extend_from_slice(slice));
        elements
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
    /// Returns the snapshot unchanged if the sink, a writer or another snapshot still shares its
    /// storage. A running thread that has called `push` counts as a writer until the sink is
    /// gone, unless it is the one that called `take`.
    pub fn try_into_vec(mut self) -> Result<Vec<T>, Self> {
        if !self.pieces.iter_mut().all(|piece| piece.run.is_unique()) {
            return Err(self);
        }
        let mut elements = Vec::with_capacity(self.len());
        for piece in self.pieces {
            piece.run.move_into(&mut elements);
        }
        Ok(elements)
    }
}

impl<T> Clone for Snapshot<T> {
    fn clone(&self) -> Self {
        Self::new(self.pieces.iter().map(|piece| piece.run.clone()).collect())
    }
}

impl<T> Default for Snapshot<T> {
    fn default() -> Self {
        Self::new(Vec::new())
    }
}

impl<T: fmt::Debug> fmt::Debug for Snapshot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl<T> Index<usize> for Snapshot<T> {
    type Output = T;

    #[track_caller]
    fn index(&self, index: usize) -> &T {
        let Some(element) = self.get(index) else {
            let len = self.len();
            panic!("index out of bounds: the len is {len} but the index is {index}");
        };
        element
    }
}

impl<'a, T> IntoIterator for &'a Snapshot<T> {
    type Item = &'a T;
    type IntoIter = SnapshotIter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Yields clones, because the storage may be shared. [`Snapshot::try_into_vec`] moves.
impl<T: Clone> IntoIterator for Snapshot<T> {
    type Item = T;
    type IntoIter = SnapshotIntoIter<T>;

    fn into_iter(self) -> Self::IntoIter {
        SnapshotIntoIter::new(0..self.len(), self.pieces)
    }
}

macro_rules! compare_by_element {
    ($([$($generics:tt)*] $left:ty, $right:ty;)*) => {$(
        impl<T: PartialEq<U>, U, $($generics)*> PartialEq<$right> for $left {
            fn eq(&self, other: &$right) -> bool {
                self.len() == other.len() && self.iter().eq(other.iter())
            }
        }
    )*};
}

compare_by_element! {
    [] Snapshot<T>, Snapshot<U>;
    [] Snapshot<T>, Vec<U>;
    [] Snapshot<T>, [U];
    [] Snapshot<T>, &[U];
    [const N: usize] Snapshot<T>, [U; N];
    [const N: usize] Snapshot<T>, &[U; N];
    [] Vec<T>, Snapshot<U>;
    [] [T], Snapshot<U>;
    [] &[T], Snapshot<U>;
    [const N: usize] [T; N], Snapshot<U>;
}

impl<T: Eq> Eq for Snapshot<T> {}

/// Serialises as a sequence, as a slice does.
#[cfg(feature = "serde")]
impl<T: serde::Serialize> serde::Serialize for Snapshot<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self)
    }
}

#[cfg(feature = "serde")]
impl<'de, T: serde::Deserialize<'de>> serde::Deserialize<'de> for Snapshot<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let sink = super::CollectingSink::new();
        sink.writer().append(&mut Vec::deserialize(deserializer)?);
        Ok(sink.take())
    }
}
