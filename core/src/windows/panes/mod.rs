//! Sliding windows that share the work on the panes they have in common.

mod saved;

use alloc::borrow::Cow;
use alloc::collections::{BinaryHeap, VecDeque};
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::hash::Hash;
use core::ops::RangeInclusive;

pub(super) use self::saved::{LINGERING, OPEN, QUEUE};
use super::grid::{Grid, Pane};
use super::queue::Queue;
use super::tables::Tables;
use crate::state::Slots;

/// How many queues ahead of the one that fires memory is loaded.
const QUEUES_AHEAD: usize = 8;

/// The contents of the windows that have not fired yet.
///
/// A record is added once, to the table of its pane. When the first window that holds the pane is
/// due, the pane is sealed: its entries move to a [`Queue`] per key, which yields each window's
/// result. A late record for a sealed pane goes straight to its key's queue.
///
/// Everything in a queue belongs to the next window. So while there are queues, windows fire one
/// after another with none left out, and counting them numbers them.
pub(super) struct Panes<K, A> {
    grid: Grid,
    /// The tables of the panes that are not sealed, each under the pane's first timestamp.
    pub(super) open: Tables<K, A>,
    /// The first timestamps of those panes.
    order: BinaryHeap<Reverse<i64>>,
    /// No queue is empty.
    queues: Slots<K, Queue<A>>,
    /// The entries of all queues, counted as they last fired.
    queued: usize,
    /// The start of the next window to fire, if there are queues.
    next_start: i128,
    /// Its number in the queues.
    next_number: u64,
    /// What is left of the pane that is being sealed. It trades buffers with the panes' tables.
    sealing: VecDeque<(K, A)>,
    /// How many windows after the next one hold that pane.
    sealing_reach: u64,
    /// While a window fires, the queues before this slot have given their results.
    next_slot: usize,
    /// Restored queues, with the start of their next window, which they wait for. On processing time,
    /// the subtasks that saved them need not have fired the same windows.
    restored: Vec<(i128, K, Queue<A>)>,
    /// The earliest of those starts. A `BTreeMap` would add to the build time of every window.
    first_restored: Option<i128>,
}

impl<K: Hash + Eq + Clone, A: Clone> Panes<K, A> {
    pub(super) fn new(grid: Grid) -> Self {
        Self {
            grid,
            open: Tables::new(),
            order: BinaryHeap::new(),
            queues: Slots::new(),
            queued: 0,
            next_start: 0,
            next_number: 1,
            sealing: VecDeque::new(),
            sealing_reach: 0,
            next_slot: 0,
            restored: Vec::new(),
            first_restored: None,
        }
    }

    pub(super) fn keys(&self) -> usize {
        self.open.len() + self.sealing.len() + self.queues.len() + self.restored.len()
    }

    pub(super) fn timers(&self) -> usize {
        self.order.len() + usize::from(self.queues.len() + self.restored.len() > 0)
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

    /// Adds `acc` to the windows with these starts. The first of them is the next to fire.
    #[inline(always)]
    pub(super) fn add_late(
        &mut self,
        key: K,
        acc: A,
        starts: RangeInclusive<i128>,
        merge: impl FnMut(&mut A, A),
    ) {
        let (next, latest) = starts.into_inner();
        self.enqueue(key, acc, next, self.grid.steps(next, latest), merge);
    }

    /// Adds `acc` to the window at `next`, which is the first that has not fired, and to so many
    /// more.
    #[inline(always)]
    fn enqueue(&mut self, key: K, acc: A, next: i128, more: u64, merge: impl FnMut(&mut A, A)) {
        self.next_start = next;
        let slot = self.queues.claim(Cow::<K>::Owned(key));
        self.queues.value(slot).insert(self.next_number, self.next_number + more, acc, merge);
    }

    /// The start of the first window that has records.
    #[inline]
    pub(super) fn next(&self) -> Option<i128> {
        match self.queues.len() {
            0 => {
                let open = self.first_open().map(|pane| pane.earliest);
                open.into_iter().chain(self.first_restored).min()
            }
            _ => Some(self.next_start),
        }
    }

    /// Starts firing the [`next`](Self::next) window, which is `start`. It then takes steps of one
    /// key each, because merging is user code and may be slow: first to seal, then to fire.
    pub(super) fn start_firing(&mut self, start: i128) {
        self.next_start = start;
        self.next_slot = 0;
        self.queued = 0;
        if self.first_restored == Some(start) {
            self.admit_restored();
        }
    }

    /// Moves one entry of the window's open panes to its queue, and says whether there was one.
    #[inline(always)]
    pub(super) fn seal_next(&mut self, merge: impl FnMut(&mut A, A)) -> bool {
        let Some((key, acc)) = self.sealing.pop_front() else { return self.close_pane() };
        self.enqueue(key, acc, self.next_start, self.sealing_reach, merge);
        true
    }

    /// The window's result for one more key. After the last, the next window is the one after it.
    #[inline(always)]
    pub(super) fn fire_next(&mut self, merge: impl FnMut(&mut A, A)) -> Option<(K, A)> {
        let Some(slot) = self.queues.first_claimed_from(self.next_slot) else {
            self.finish_firing();
            return None;
        };
        self.next_slot = slot + 1;
        self.queues.peek(slot + QUEUES_AHEAD).into_iter().for_each(Queue::prefetch);
        let (key, queue) = self.queues.get(slot);
        let result = queue.fire(self.next_number, merge).expect("no queue is empty");
        self.queued += queue.len();
        let key = if queue.len() > 0 { key.clone() } else { self.queues.release(slot) };
        Some((key, result))
    }

    /// Starts sealing another pane of the window, and says whether there was one.
    #[inline(never)]
    fn close_pane(&mut self) -> bool {
        let pane = self.first_open().filter(|pane| pane.earliest <= self.next_start);
        let Some(pane) = pane else { return false };
        self.order.pop();
        self.sealing_reach = self.grid.steps(self.next_start, pane.latest);
        self.open.close(pane.from.into(), &mut self.sealing);
        true
    }

    #[inline(never)]
    fn finish_firing(&mut self) {
        self.next_start = self.grid.after(self.next_start);
        self.next_number += 1;
        // Every firing walks all slots, so free ones must not pile up.
        if self.queues.free_slots() > 8 * self.queues.len() + 256 {
            self.queues.compact();
        }
    }

    pub(super) fn shrink(&mut self) {
        self.open.shrink();
        self.order.shrink_to_fit();
        self.sealing = VecDeque::new();
        self.queues.compact();
        (0..self.queues.len()).for_each(|slot| self.queues.value(slot).shrink());
    }

    #[inline]
    fn first_open(&self) -> Option<Pane> {
        self.order.peek().map(|&Reverse(from)| self.grid.pane(from))
    }
}
