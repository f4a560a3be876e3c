//! Which key is due next.

use alloc::vec::Vec;

use crate::state::narrow;

/// Children per node of the heap. Four share a cache line.
const ARITY: usize = 4;

/// At most one time per slot, ordered by time and then by slot.
///
/// Putting a time off, which a session or a timeout does on every record, leaves the heap alone:
/// the entry is moved only once it comes to the top. The top is always exact.
#[derive(Default)]
pub(crate) struct Schedule {
    /// A min-heap of slots, each under a time that is no later than its true one.
    heap: Vec<(i64, u32)>,
    slots: Vec<Entry>,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    time: i64,
    position: u32,
    queued: bool,
}

impl Schedule {
    /// The earliest time.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        self.heap.first().map(|&(time, _)| time)
    }

    /// The earliest time and its slot, if that is at or before `now`.
    #[inline]
    pub(crate) fn due(&self, now: i64) -> Option<(i64, usize)> {
        self.heap
            .first()
            .filter(|(time, _)| *time <= now)
            .map(|&(time, slot)| (time, slot as usize))
    }

    #[inline]
    pub(crate) fn get(&self, slot: usize) -> Option<i64> {
        self.slots.get(slot).filter(|entry| entry.queued).map(|entry| entry.time)
    }

    #[inline]
    pub(crate) fn set(&mut self, slot: usize, time: Option<i64>) {
        match (self.slots.get_mut(slot), time) {
            (Some(entry), Some(time))
                if entry.queued && entry.position > 0 && entry.time <= time =>
            {
                entry.time = time;
            }
            _ => self.reorder(slot, time),
        }
    }

    fn reorder(&mut self, slot: usize, time: Option<i64>) {
        if self.get(slot) == time {
            return;
        }
        if slot >= self.slots.len() {
            self.slots.resize(slot + 1, Entry::default());
        }
        let Entry { position, queued, .. } = self.slots[slot];
        let position = if queued { position as usize } else { self.heap.len() };
        self.slots[slot].queued = time.is_some();
        if let Some(time) = time {
            self.slots[slot].time = time;
            if !queued {
                self.heap.push((time, narrow(slot)));
            }
            self.sift(position, (time, narrow(slot)));
        } else if let Some(last) = self.heap.pop().filter(|_| position < self.heap.len()) {
            self.sift(position, last);
        }
        while let Some(&(time, slot)) = self.heap.first()
            && self.slots[slot as usize].time != time
        {
            self.sift(0, (self.slots[slot as usize].time, slot));
        }
    }

    /// Fills the hole at `position` with `item`, moving the hole up or down until that is in order.
    fn sift(&mut self, mut position: usize, item: (i64, u32)) {
        while position > 0 && item < self.heap[(position - 1) / ARITY] {
            let parent = (position - 1) / ARITY;
            self.place(position, self.heap[parent]);
            position = parent;
        }
        loop {
            let first = position * ARITY + 1;
            let children = self.heap.get(first..).unwrap_or_default().iter().take(ARITY);
            match children.enumerate().min_by_key(|&(_, &child)| rank(child)) {
                Some((offset, &child)) if rank(child) < rank(item) => {
                    self.place(position, child);
                    position = first + offset;
                }
                _ => return self.place(position, item),
            }
        }
    }

    #[inline]
    fn place(&mut self, position: usize, item: (i64, u32)) {
        self.heap[position] = item;
        self.slots[item.1 as usize].position = position as u32;
    }
}

/// The pair's order as one number, which compares without a branch.
#[inline(always)]
fn rank((time, slot): (i64, u32)) -> i128 {
    (i128::from(time) << 64) | i128::from(slot)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn the_top_is_the_least_and_removal_leaves_nothing(
            steps in prop::collection::vec((0..40_usize, prop::option::of(-20..20_i64)), 0..500),
        ) {
            let (mut schedule, mut model) = (Schedule::default(), [None; 40]);
            for (slot, time) in steps.into_iter().chain((0..40).map(|slot| (slot, None))) {
                schedule.set(slot, time);
                model[slot] = time;
                let set = || model.iter().enumerate().filter_map(|(slot, &time)| Some((time?, slot)));
                prop_assert_eq!(schedule.due(i64::MAX), set().min());
                prop_assert_eq!(schedule.heap.len(), set().count());
                prop_assert_eq!(schedule.get(slot), time);
            }
        }
    }
}
