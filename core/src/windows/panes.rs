//! Sliding windows that share the work on the panes they have in common.

use alloc::borrow::Cow;
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::hash::Hash;
use core::mem;

use super::grid::{Grid, Pane};
use super::queue::Queue;
use super::tables::Tables;
use crate::state::Slots;

/// The contents of the windows that have not fired yet.
///
/// A record is added once, to the table of its pane. When the first window that holds the pane is
/// due, the pane is sealed: its entries move to a [`Queue`] per key, which yields each window's
/// result. A late record for a sealed pane goes straight to its key's queue.
///
/// Everything in a queue belongs to the next window. So while there are queues, windows fire one
/// after another with none left out, and counting them numbers them.
pub(super) struct Panes<K, A> {
    /// The tables of the panes that are not sealed, each under the pane's first timestamp.
    pub(super) open: Tables<K, A>,
    /// The first timestamps of those panes.
    order: BinaryHeap<Reverse<i64>>,
    /// No queue is empty.
    queues: Slots<K, Queue<A>>,
    /// The entries of all queues, as of the last firing.
    queued: usize,
    /// The start of the next window to fire, if there are queues.
    next_start: i128,
    /// Its number in the queues.
    next_number: u64,
    /// Trades buffers with the panes' tables. That of the results is too large for them.
    sealed: Vec<(K, A)>,
}

impl<K: Hash + Eq + Clone, A: Clone> Panes<K, A> {
    pub(super) fn new() -> Self {
        Self {
            open: Tables::new(),
            order: BinaryHeap::new(),
            queues: Slots::new(),
            queued: 0,
            next_start: 0,
            next_number: 1,
            sealed: Vec::new(),
        }
    }

    pub(super) fn keys(&self) -> usize {
        self.open.len() + self.queues.len()
    }

    pub(super) fn timers(&self) -> usize {
        self.order.len() + usize::from(self.queues.len() > 0)
    }

    pub(super) fn size(&self) -> usize {
        self.keys() + self.queued
    }

    /// The slot in `open` for a pane none of whose windows has fired.
    #[inline]
    pub(super) fn table(&mut self, pane: Pane) -> usize {
        let (slot, is_new) = self.open.open(pane.from.into());
        if is_new {
            self.order.push(Reverse(pane.from));
        }
        slot
    }

    /// Adds `acc` to the window at `next`, which is the first that has not fired, and to so many
    /// more.
    #[inline(always)]
    pub(super) fn enqueue(
        &mut self,
        key: K,
        acc: A,
        next: i128,
        more: u64,
        merge: impl FnMut(&mut A, A),
    ) {
        self.next_start = next;
        let slot = self.queues.claim(Cow::<K>::Owned(key));
        self.queues.value(slot).insert(self.next_number, self.next_number + more, acc, merge);
    }

    /// The start of the first window that has records.
    #[inline]
    pub(super) fn next(&self, grid: Grid) -> Option<i128> {
        match self.queues.len() {
            0 => self.first_open(grid).map(|pane| pane.earliest),
            _ => Some(self.next_start),
        }
    }

    /// Fills the empty `results` with those of the [`next`](Self::next) window, which is `start`.
    pub(super) fn fire(
        &mut self,
        start: i128,
        grid: Grid,
        results: &mut Vec<(K, A)>,
        mut merge: impl FnMut(&mut A, A),
    ) {
        while let Some(pane) = self.first_open(grid).filter(|pane| pane.earliest <= start) {
            self.order.pop();
            let more = grid.steps(start, pane.latest);
            let mut sealed = mem::take(&mut self.sealed);
            self.open.close(pane.from.into(), &mut sealed);
            sealed.drain(..).for_each(|(key, acc)| self.enqueue(key, acc, start, more, &mut merge));
            self.sealed = sealed;
        }
        let number = self.next_number;
        let mut queued = 0;
        self.queues.retain(|key, queue| {
            if let Some(result) = queue.fire(number, &mut merge) {
                results.push((key.clone(), result));
            }
            queued += queue.len();
            queue.len() > 0
        });
        self.queued = queued;
        self.next_start = grid.after(start);
        self.next_number += 1;
    }

    pub(super) fn shrink(&mut self) {
        self.open.shrink();
        self.order.shrink_to_fit();
        self.sealed = Vec::new();
        self.queues.compact();
        self.queues.retain(|_, queue| {
            queue.shrink();
            true
        });
    }

    #[inline]
    fn first_open(&self, grid: Grid) -> Option<Pane> {
        self.order.peek().map(|&Reverse(from)| grid.pane(from))
    }
}
