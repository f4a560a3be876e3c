//! Keeping track of the live windows or panes by their starts, or like [ids](super::tiling::Tiling).
//! None of it depends on the keys or the accumulators, so it is compiled once.

use alloc::borrow::Cow;
use alloc::collections::BinaryHeap;
use core::cmp::Reverse;

use crate::state::{Renumbering, Slots};

/// Starts, earliest first.
#[derive(Default)]
pub(super) struct Starts(BinaryHeap<Reverse<i128>>);

impl Starts {
    #[inline]
    pub(super) fn first(&self) -> Option<i128> {
        self.0.peek().map(|&Reverse(start)| start)
    }

    pub(super) fn push(&mut self, start: i128) {
        self.0.push(Reverse(start));
    }

    pub(super) fn remove_first(&mut self) {
        self.0.pop();
    }

    pub(super) fn shrink(&mut self) {
        self.0.shrink_to_fit();
    }
}

/// A small number for each start. One that is released serves a later start.
pub(super) struct Numbers(Slots<i128, ()>);

impl Numbers {
    pub(super) fn new() -> Self {
        Self(Slots::new())
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// The number of `start`. A new one is at most one more than the highest so far.
    #[inline]
    pub(super) fn claim(&mut self, start: i128) -> usize {
        self.0.claim(Cow::<i128>::Owned(start))
    }

    /// Each start with its number.
    pub(super) fn iter(&self) -> impl Iterator<Item = (i128, usize)> {
        self.0.iter().map(|(number, &start, ())| (start, number))
    }

    pub(super) fn release(&mut self, number: usize) {
        self.0.release(number);
    }

    /// Closes the gaps between the numbers.
    pub(super) fn compact(&mut self) -> Renumbering {
        self.0.compact()
    }
}
