//! Iterators over a snapshot.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::iter::FusedIterator;
use core::ops::Range;
use core::{fmt, mem, slice};

use super::Piece;

/// Borrows the elements of a [`Snapshot`](super::Snapshot).
#[must_use = "iterators are lazy"]
pub struct SnapshotIter<'a, T> {
    front: slice::Iter<'a, T>,
    middle: slice::Iter<'a, Piece<T>>,
    back: slice::Iter<'a, T>,
}

impl<'a, T> SnapshotIter<'a, T> {
    pub(super) fn new(pieces: &'a [Piece<T>]) -> Self {
        Self { front: [].iter(), middle: pieces.iter(), back: [].iter() }
    }
}

impl<'a, T> Iterator for SnapshotIter<'a, T> {
    type Item = &'a T;

    #[inline]
    fn next(&mut self) -> Option<&'a T> {
        loop {
            if let Some(element) = self.front.next() {
                return Some(element);
            }
            self.front = match self.middle.next() {
                Some(piece) => piece.run.as_slice().iter(),
                None if self.back.len() == 0 => return None,
                None => mem::take(&mut self.back),
            };
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let middle = self.middle.as_slice();
        let ends = middle.first().zip(middle.last());
        let middle = ends.map_or(0, |(first, last)| last.end - first.start());
        let len = self.front.len() + middle + self.back.len();
        (len, Some(len))
    }

    fn nth(&mut self, mut n: usize) -> Option<&'a T> {
        while n >= self.front.len() {
            n -= mem::take(&mut self.front).len();
            match self.middle.next() {
                Some(piece) => self.front = piece.run.as_slice().iter(),
                None => return self.back.nth(n),
            }
        }
        self.front.nth(n)
    }

    fn count(self) -> usize {
        self.len()
    }

    fn last(mut self) -> Option<&'a T> {
        self.next_back()
    }

    #[inline]
    fn fold<B, F: FnMut(B, &'a T) -> B>(self, init: B, f: F) -> B {
        let middle = self.middle.flat_map(|piece| piece.run.as_slice());
        self.front.chain(middle).chain(self.back).fold(init, f)
    }
}

impl<T> DoubleEndedIterator for SnapshotIter<'_, T> {
    fn next_back(&mut self) -> Option<Self::Item> {
        if self.back.len() == 0 {
            match self.middle.next_back() {
                Some(piece) => self.back = piece.run.as_slice().iter(),
                None => return self.front.next_back(),
            }
        }
        self.back.next_back()
    }

    fn nth_back(&mut self, mut n: usize) -> Option<Self::Item> {
        while n >= self.back.len() {
            n -= mem::take(&mut self.back).len();
            match self.middle.next_back() {
                Some(piece) => self.back = piece.run.as_slice().iter(),
                None => return self.front.nth_back(n),
            }
        }
        self.back.nth_back(n)
    }
}

impl<T> ExactSizeIterator for SnapshotIter<'_, T> {}

impl<T> FusedIterator for SnapshotIter<'_, T> {}

impl<T> Clone for SnapshotIter<'_, T> {
    fn clone(&self) -> Self {
        Self { front: self.front.clone(), middle: self.middle.clone(), back: self.back.clone() }
    }
}

impl<T: fmt::Debug> fmt::Debug for SnapshotIter<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

/// Yields clones of the elements of a [`Snapshot`](super::Snapshot), and lets go of each segment
/// once it is past it.
#[must_use = "iterators are lazy"]
pub struct SnapshotIntoIter<T> {
    /// The indices still to come.
    indices: Range<usize>,
    /// The pieces that hold them.
    pieces: VecDeque<Piece<T>>,
}

impl<T> SnapshotIntoIter<T> {
    pub(super) fn new(indices: Range<usize>, pieces: Vec<Piece<T>>) -> Self {
        let pieces = pieces.into();
        Self { indices, pieces }
    }
}

impl<T: Clone> Iterator for SnapshotIntoIter<T> {
    type Item = T;

    #[inline]
    fn next(&mut self) -> Option<T> {
        let index = self.indices.next()?;
        if self.pieces[0].end == index {
            self.pieces.pop_front();
        }
        let piece = &self.pieces[0];
        Some(piece.run.as_slice()[index - piece.start()].clone())
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.indices.size_hint()
    }
}

impl<T: Clone> DoubleEndedIterator for SnapshotIntoIter<T> {
    fn next_back(&mut self) -> Option<T> {
        let index = self.indices.next_back()?;
        if self.pieces.back()?.start() > index {
            self.pieces.pop_back();
        }
        let piece = self.pieces.back()?;
        Some(piece.run.as_slice()[index - piece.start()].clone())
    }
}

impl<T: Clone> ExactSizeIterator for SnapshotIntoIter<T> {}

impl<T: Clone> FusedIterator for SnapshotIntoIter<T> {}

impl<T> fmt::Debug for SnapshotIntoIter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SnapshotIntoIter").field("len", &self.indices.len()).finish_non_exhaustive()
    }
}
