//! Panes in a checkpoint: an entry for each key and open pane, and one for each queue.

use alloc::borrow::Cow;
use core::cmp::Reverse;
use core::hash::Hash;

use super::Panes;
use crate::BoxError;
use crate::plumbing::{Loader, Malformed, Saver};
use crate::windows::function::WindowFunction;
use crate::windows::grid::Grid;
use crate::windows::queue::Queue;
use crate::windows::store::WindowTime;
use crate::windows::tiling::Tiling;

/// What an entry of windows in panes holds: a window that has fired, an open pane, or a queue.
pub(in crate::windows) const LINGERING: u64 = 0;
pub(in crate::windows) const OPEN: u64 = 1;
pub(in crate::windows) const QUEUE: u64 = 2;

/// The number of a restored queue's next window, while it waits for that.
const WAITING: u64 = 0;

impl<K: Hash + Eq + Clone, A: Clone> Panes<K, A> {
    pub(in crate::windows) fn save<T, F: WindowFunction<T, K, Acc = A>>(
        &self,
        function: &F,
        to: &mut impl Saver<K, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        for (first, entries) in self.open.iter() {
            for (key, acc) in entries {
                to.key(key)?;
                to.count(OPEN);
                to.number(first as i64);
                function.save(acc, to)?;
            }
        }
        let mut save_queue = |key, queue: &Queue<A>, start, number| {
            to.key(key)?;
            to.count(QUEUE);
            Grid::save_id(start, to);
            queue.save(number, function, to)
        };
        for (_, key, queue) in self.queues.iter() {
            save_queue(key, queue, self.next_start, self.next_number)?;
        }
        for (start, key, queue) in &self.restored {
            save_queue(key, queue, *start, WAITING)?;
        }
        Ok(())
    }

    pub(in crate::windows) fn restore_open<T, F: WindowFunction<T, K, Acc = A>>(
        &mut self,
        key: K,
        function: &mut F,
        time: WindowTime,
        from: &mut impl Loader<K, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        let first = from.number()?;
        let (slot, is_new) = self.open.open(first.into());
        if is_new {
            let pane = self.grid.pane(first);
            Malformed::unless(pane.from == first && !self.has_fired(pane.earliest, time))?;
            self.order.push(Reverse(first));
        }
        Ok(self.open.restore(slot, key, function.load(from)?)?)
    }

    pub(in crate::windows) fn restore_queue<T, F: WindowFunction<T, K, Acc = A>>(
        &mut self,
        key: K,
        function: &mut F,
        time: WindowTime,
        from: &mut impl Loader<K, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        let start = Grid::load_id(from)?;
        Malformed::unless(self.grid.is_start(start) && !self.has_fired(start, time))?;
        let mut queue = Queue::load(WAITING, self.grid.reach(), function, from)?;
        if self.has_fired(self.grid.before(start), time) {
            // A late record may come before that window fires, and must find the queue.
            self.next_start = start;
            self.queued += queue.len();
            queue.renumber(self.next_number);
            let slot = self.queues.restore(key)?;
            *self.queues.value(slot) = queue;
        } else {
            self.restored.push((start, key, queue));
            self.first_restored = Some(self.first_restored.map_or(start, |first| first.min(start)));
        }
        Ok(())
    }

    /// The end of the latest window that has fired for a queue that waits.
    pub(in crate::windows) fn passed(&self) -> Option<i64> {
        let start = self.restored.iter().map(|&(start, ..)| start).max()?;
        Some(self.grid.window(self.grid.before(start)).last)
    }

    /// Takes in the queues that have waited for the window which starts to fire.
    #[cold]
    pub(super) fn admit_restored(&mut self) {
        let is_due = |(start, ..): &mut (i128, K, Queue<A>)| *start == self.next_start;
        for (_, key, mut queue) in self.restored.extract_if(.., is_due) {
            queue.renumber(self.next_number);
            let slot = self.queues.claim(Cow::<K>::Owned(key));
            *self.queues.value(slot) = queue;
        }
        self.restored.shrink_to_fit();
        self.first_restored = self.restored.iter().map(|&(start, ..)| start).min();
    }

    fn has_fired(&self, start: i128, time: WindowTime) -> bool {
        time.is_due(self.grid.window(start).last)
    }
}
