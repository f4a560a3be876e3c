//! What makes a snapshot act like a slice. None of it takes part in the sink's protocol.

use alloc::vec::Vec;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::{Bound, Index, RangeBounds};

use super::super::CollectingSink;
use super::{Piece, Snapshot, SnapshotIntoIter, SnapshotIter};

impl<T> Snapshot<T> {
    /// The element at `index`, found by a binary search over the segments.
    #[must_use]
    pub fn get(&self, index: usize) -> Option<&T> {
        let before = self.pieces().partition_point(|piece| piece.end <= index);
        let piece = self.pieces().get(before)?;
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
        let first = self.pieces().partition_point(|piece| piece.end <= start);
        let last = self.pieces().partition_point(|piece| piece.end < end);
        Some(Self::from_runs(self.pieces()[first..=last].iter().map(|piece| {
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
        match self.pieces().get(self.pieces().partition_point(is_wholly_before)) {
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
        SnapshotIntoIter::new(0..self.len(), self.into_pieces())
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
