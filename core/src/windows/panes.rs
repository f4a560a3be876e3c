//! Sliding windows that share the work on the panes they have in common.

use alloc::borrow::Cow;
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::hash::Hash;

use super::grid::{Grid, Pane};
use super::queue::Queue;
use super::tables::Tables;
use crate::state::Slots;

/// The contents of the windows that have not fired yet.
///
/// A record is added once, to the table of its pane. When the first window that holds the pane is
/// due, the table's entries move to a [`Queue`] per key, which yields each window's result.
pub(super) struct Panes<K, A> {
    pub(super) open: Tables<K, A>,
    /// The open panes as `(earliest, latest, slot)`.
    order: BinaryHeap<Reverse<(i128, i128, usize)>>,
    queues: Slots<K, Queue<i128, A>>,
    /// The slots of `queues`, in the order in which they fire.
    active: Vec<usize>,
    /// The next window to fire, if `active` is not empty.
    next: i128,
}

impl<K: Hash + Eq + Clone, A: Clone> Panes<K, A> {
    pub(super) fn new() -> Self {
        let (order, queues) = (BinaryHeap::new(), Slots::new());
        Self { open: Tables::new(), order, queues, active: Vec::new(), next: 0 }
    }

    pub(super) fn keys(&self) -> usize {
        self.open.len() + self.active.len()
    }

    pub(super) fn timers(&self) -> usize {
        self.order.len() + usize::from(!self.active.is_empty())
    }

    /// The slot in `open` for a pane none of whose windows has fired.
    #[inline]
    pub(super) fn table(&mut self, pane: Pane) -> usize {
        let (slot, is_new) = self.open.open(pane.from.into());
        if is_new {
            self.order.push(Reverse((pane.earliest, pane.latest, slot)));
        }
        slot
    }

    /// Adds `acc` to the windows `next..=latest`, where `next` is the first that has not fired.
    #[inline]
    pub(super) fn enqueue(
        &mut self,
        (key, acc): (K, A),
        (next, latest): (i128, i128),
        merge: impl FnMut(&mut A, A),
    ) {
        self.next = next;
        let slot = self.queues.claim(Cow::<K>::Owned(key));
        let (_, queue) = self.queues.get(slot);
        if queue.is_empty() {
            self.active.push(slot);
        }
        queue.insert(latest, acc, merge);
    }

    /// The first window that has records.
    #[inline]
    pub(super) fn next(&self) -> Option<i128> {
        match self.active.is_empty() {
            true => self.order.peek().map(|&Reverse((earliest, ..))| earliest),
            false => Some(self.next),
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
        while let Some(&Reverse((earliest, latest, slot))) = self.order.peek()
            && earliest <= start
        {
            self.order.pop();
            self.open.close(slot, results);
            results.drain(..).for_each(|entry| self.enqueue(entry, (start, latest), &mut merge));
        }
        self.active.retain(|&slot| {
            let (key, queue) = self.queues.get(slot);
            let result = queue.fire(start, &mut merge);
            let stays = !queue.is_empty();
            let key = if stays { key.clone() } else { self.queues.release(slot) };
            results.extend(result.map(|result| (key, result)));
            stays
        });
        self.next = grid.after(start);
    }
}
