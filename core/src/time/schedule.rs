//! Which key is due next.

use alloc::collections::{BinaryHeap, VecDeque};
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::mem;

/// Pairs of a time and a slot, earliest first. Equal times come in a repeatable order.
///
/// Times that arrive in order pass through a plain queue, and only the others through a heap.
/// Nothing is ever searched for: the owner skips an entry that it no longer wants when it comes
/// up, and [prunes](Self::prune) them before they outnumber the others.
#[derive(Default)]
pub(crate) struct Schedule {
    sorted: VecDeque<(i64, usize)>,
    others: BinaryHeap<Reverse<(i64, usize)>>,
}

impl Schedule {
    #[inline]
    pub(crate) fn push(&mut self, time: i64, slot: usize) {
        if self.sorted.back().is_none_or(|&(last, _)| last <= time) {
            self.sorted.push_back((time, slot));
        } else {
            self.others.push(Reverse((time, slot)));
        }
    }

    /// The earliest time.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        // Whatever is in the heap is earlier than the end of the queue, so that empties last.
        let &(first, _) = self.sorted.front()?;
        Some(self.others.peek().map_or(first, |&Reverse((other, _))| other.min(first)))
    }

    /// Removes the earliest entry, if it is at or before `now`.
    #[inline]
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<(i64, usize)> {
        let time = self.next().filter(|&time| time <= now)?;
        match self.sorted.front() {
            Some(&(first, _)) if first == time => self.sorted.pop_front(),
            _ => self.others.pop().map(|Reverse(other)| other),
        }
    }

    /// Keeps one of each entry that is `wanted`, if there are many more than the `needed` ones.
    #[inline(always)]
    pub(crate) fn prune(&mut self, needed: usize, wanted: impl FnMut(i64, usize) -> bool) {
        let allowed = if needed == 0 { 0 } else { 4 * needed + 64 };
        if self.sorted.len() + self.others.len() > allowed {
            self.keep_once(wanted);
        }
    }

    #[inline(never)]
    fn keep_once(&mut self, mut wanted: impl FnMut(i64, usize) -> bool) {
        let mut all = self.take_all();
        all.retain(|&(time, slot)| wanted(time, slot));
        all.sort_unstable();
        all.dedup();
        self.sorted = all.into();
    }

    /// Frees all spare room. `renumber` gives the new slot of each entry that is to stay.
    pub(crate) fn shrink(&mut self, mut renumber: impl FnMut(i64, usize) -> Option<usize>) {
        let mut all = self.take_all();
        all.retain_mut(|(time, slot)| renumber(*time, *slot).map(|new| *slot = new).is_some());
        all.sort_unstable();
        all.shrink_to_fit();
        *self = Self { sorted: all.into(), others: BinaryHeap::new() };
    }

    fn take_all(&mut self) -> Vec<(i64, usize)> {
        let mut all = Vec::from(mem::take(&mut self.sorted));
        all.extend(self.others.drain().map(|Reverse(other)| other));
        all
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.sorted.len() + self.others.len()
    }
}
