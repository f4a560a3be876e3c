//! An immutable view of a sink's elements.

use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::{Bound, Index, RangeBounds};

use super::CollectingSink;
use super::claim::Run;
use super::error::{AllocError, reserve};
use super::iter::{SnapshotIntoIter, SnapshotIter};

/// The elements of a [`CollectingSink`] at one time. It acts like a slice.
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
        self.end - self.run.len()
    }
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
        Ok(Self { pieces })
    }

    fn from_runs(runs: impl ExactSizeIterator<Item = Run<T>>) -> Self {
        Self::try_from_runs(runs).unwrap_or_else(|error| error.raise())
    }

    /// Has any take from now on keep these elements alive.
    pub(super) fn show(&self) {
        self.pieces.iter().for_each(|piece| piece.run.show());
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

    /// The elements, in the sink's order.
    pub fn iter(&self) -> SnapshotIter<'_, T> {
        SnapshotIter::new(&self.pieces)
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
        self.pieces.iter().map(|piece| piece.run.as_slice())
    }

    /// The element at `index`, found by a binary search over the segments.
    #[must_use]
    pub fn get(&self, index: usize) -> Option<&T> {
        let before = self.pieces.partition_point(|piece| piece.end <= index);
        let piece = self.pieces.get(before)?;
        piece.run.as_slice().get(index - piece.start())
    }

    /// The elements in `range`, as a snapshot that shares them. It stands for `&slice[range]`,
    /// which would need them to be neighbours in memory.
    ///
    /// ```
    /// # use catchment_core::Snapshot;
    /// let elements = Snapshot::from_iter(0..5);
    /// assert_eq!(elements.slice(3..), [3, 4]);
    /// assert_eq!(elements.get_slice(3..6), None);
    /// ```
    ///
    /// # Panics
    ///
    /// If the range ends before it starts, or after the snapshot does.
    #[doc(alias = "range")]
    #[must_use]
    #[track_caller]
    pub fn slice(&self, range: impl RangeBounds<usize> + fmt::Debug) -> Self {
        let Some(slice) = self.get_slice((range.start_bound(), range.end_bound())) else {
            panic!("range {range:?} is out of bounds: the len is {}", self.len());
        };
        slice
    }

    /// Like [`slice`](Self::slice), but `None` where that panics.
    #[must_use]
    pub fn get_slice(&self, range: impl RangeBounds<usize>) -> Option<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(before) => before.checked_add(1)?,
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(last) => last.checked_add(1)?,
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len(),
        };
        if start > end || end > self.len() {
            return None;
        }
        if start == end {
            return Some(Self::default());
        }
        let first = self.pieces.partition_point(|piece| piece.end <= start);
        let last = self.pieces.partition_point(|piece| piece.end < end);
        Some(Self::from_runs(self.pieces[first..=last].iter().map(|piece| {
            let offset = piece.start();
            piece.run.part(start.saturating_sub(offset)..end.min(piece.end) - offset)
        })))
    }

    /// The elements before `index`, and the rest.
    ///
    /// # Panics
    ///
    /// If `index` is greater than the length.
    #[must_use]
    #[track_caller]
    pub fn split_at(&self, index: usize) -> (Self, Self) {
        (self.slice(..index), self.slice(index..))
    }

    /// The elements `size` at a time. The last chunk may be shorter.
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[track_caller]
    pub fn chunks(&self, size: usize) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        assert!(size > 0, "the size of a chunk must not be zero");
        let starts = (0..self.len()).step_by(size);
        starts.map(move |start| self.slice(start..start.saturating_add(size).min(self.len())))
    }

    /// Each stretch of `size` neighbouring elements.
    ///
    /// ```
    /// # use catchment_core::Snapshot;
    /// let times = Snapshot::from_iter([1, 4, 9]);
    /// assert!(times.windows(2).map(|pair| pair[1] - pair[0]).eq([3, 5]));
    /// ```
    ///
    /// # Panics
    ///
    /// If `size` is zero.
    #[track_caller]
    pub fn windows(
        &self,
        size: usize,
    ) -> impl DoubleEndedIterator<Item = Self> + ExactSizeIterator {
        assert!(size > 0, "the size of a window must not be zero");
        (0..self.len().saturating_sub(size - 1)).map(move |start| self.slice(start..start + size))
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

    /// Whether the first elements equal `prefix`.
    #[must_use]
    pub fn starts_with(&self, prefix: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.iter().take(prefix.len()).eq(prefix)
    }

    /// Whether the last elements equal `suffix`.
    #[must_use]
    pub fn ends_with(&self, suffix: &[T]) -> bool
    where
        T: PartialEq,
    {
        self.iter().rev().take(suffix.len()).eq(suffix.iter().rev())
    }

    /// The index of the first element that fails `is_before`, if all that pass it come first.
    #[must_use]
    pub fn partition_point(&self, mut is_before: impl FnMut(&T) -> bool) -> usize {
        let is_wholly_before =
            |piece: &Piece<T>| piece.run.as_slice().last().is_some_and(&mut is_before);
        match self.pieces.get(self.pieces.partition_point(is_wholly_before)) {
            Some(piece) => piece.start() + piece.run.as_slice().partition_point(is_before),
            None => self.len(),
        }
    }

    /// Finds `element` in a sorted snapshot. Of several matches, it gives the first.
    ///
    /// # Errors
    ///
    /// The index at which it would keep the order, if it is absent.
    pub fn binary_search(&self, element: &T) -> Result<usize, usize>
    where
        T: Ord,
    {
        self.binary_search_by(|other| other.cmp(element))
    }

    /// Like [`binary_search`](Self::binary_search), where `compare` says how an element stands to
    /// the one that is sought.
    ///
    /// # Errors
    ///
    /// The index at which it would keep the order, if it is absent.
    pub fn binary_search_by(
        &self,
        mut compare: impl FnMut(&T) -> Ordering,
    ) -> Result<usize, usize> {
        let index = self.partition_point(|element| compare(element).is_lt());
        match self.get(index).map(compare) {
            Some(Ordering::Equal) => Ok(index),
            _ => Err(index),
        }
    }

    /// Like [`binary_search`](Self::binary_search), in a snapshot that is sorted by `key_of`.
    ///
    /// # Errors
    ///
    /// The index at which it would keep the order, if it is absent.
    pub fn binary_search_by_key<K: Ord>(
        &self,
        key: &K,
        mut key_of: impl FnMut(&T) -> K,
    ) -> Result<usize, usize> {
        self.binary_search_by(|element| key_of(element).cmp(key))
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
    /// Returns the snapshot unchanged if the sink still holds these elements, or another snapshot
    /// shows any that were in the same segment at the same time. A call that another thread is
    /// making on the sink may hold them too, until it returns. Writers and threads that merely
    /// have pushed are never in the way.
    pub fn try_into_vec(self) -> Result<Vec<T>, Self> {
        let runs = self.pieces.into_iter().map(|piece| piece.run).collect();
        Run::try_into_vec(runs).map_err(|runs| Self::from_runs(runs.into_iter()))
    }
}

impl<T> Clone for Snapshot<T> {
    fn clone(&self) -> Self {
        Self::from_runs(self.pieces.iter().map(|piece| piece.run.clone()))
    }
}

impl<T> Default for Snapshot<T> {
    fn default() -> Self {
        Self { pieces: Vec::new() }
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

impl<T: PartialOrd> PartialOrd for Snapshot<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        self.iter().partial_cmp(other)
    }
}

impl<T: Ord> Ord for Snapshot<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.iter().cmp(other)
    }
}

impl<T: Hash> Hash for Snapshot<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // One by one, since equal snapshots need not be cut into the same slices.
        state.write_usize(self.len());
        self.iter().for_each(|element| element.hash(state));
    }
}

impl<T> From<Vec<T>> for Snapshot<T> {
    fn from(mut elements: Vec<T>) -> Self {
        let sink = CollectingSink::new();
        sink.writer().append(&mut elements);
        sink.take()
    }
}

impl<T> FromIterator<T> for Snapshot<T> {
    fn from_iter<I: IntoIterator<Item = T>>(elements: I) -> Self {
        Vec::from_iter(elements).into()
    }
}

/// Moves the elements if nothing shares them, and else clones them.
impl<T: Clone> From<Snapshot<T>> for Vec<T> {
    fn from(snapshot: Snapshot<T>) -> Self {
        snapshot.try_into_vec().unwrap_or_else(|shared| shared.to_vec())
    }
}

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
        Vec::deserialize(deserializer).map(Self::from)
    }
}
