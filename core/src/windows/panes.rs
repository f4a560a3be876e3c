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
use crate::time::clamp;

/// The contents of the windows that have not fired yet.
///
/// A record is added once, to the table of its pane. When the first window that holds the pane is
/// due, the table's entries move to a [`Queue`] per key, which yields each window's result.
pub(super) struct Panes<K, A> {
    pub(super) open: Tables<K, A>,
    /// The open panes as `(earliest, latest, slot)`.
    order: BinaryHeap<Reverse<(i128, i128, usize)>>,
    /// A window that starts before `i64::MIN` is entered as starting there.
    queues: Slots<K, Queue<i64, A>>,
    /// The next window to fire, if there are queues.
    next: i128,
    /// Trades buffers with the panes' tables. That of the results is too large for them.
    sealed: Vec<(K, A)>,
}

impl<K: Hash + Eq + Clone, A: Clone> Panes<K, A> {
    pub(super) fn new() -> Self {
        let (order, queues) = (BinaryHeap::new(), Slots::new());
        Self { open: Tables::new(), order, queues, next: 0, sealed: Vec::new() }
    }

    pub(super) fn keys(&self) -> usize {
        self.open.len() + self.queues.len()
    }

    pub(super) fn timers(&self) -> usize {
        self.order.len() + usize::from(self.queues.len() > 0)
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
        self.queues.value(slot).insert(clamp(latest), acc, merge);
    }

    /// The first window that has records.
    #[inline]
    pub(super) fn next(&self) -> Option<i128> {
        match self.queues.len() == 0 {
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
            let mut sealed = mem::take(&mut self.sealed);
            self.open.close(slot, &mut sealed);
            sealed.drain(..).for_each(|entry| self.enqueue(entry, (start, latest), &mut merge));
            self.sealed = sealed;
        }
        self.next = grid.after(start);
        self.queues.retain(|key, queue| {
            let result = queue.fire(|until| i128::from(until) < self.next, &mut merge);
            results.extend(result.map(|result| (key.clone(), result)));
            !queue.is_empty()
        });
    }
}
