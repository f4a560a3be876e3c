//! Which key is due next.

use alloc::boxed::Box;
use alloc::collections::{BinaryHeap, VecDeque};
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::mem;

use super::wheel::Wheel;
use crate::state::narrow;

/// Up to this many entries out of order are not worth the 9 kB of a wheel. Without `std`, memory
/// may well be scarcer than time.
const FEW: usize = if cfg!(feature = "std") { 32 } else { 1024 };

/// How many sequences of rising times may interleave, as those of a few senders do, and need no wheel.
const QUEUES: usize = 2;

/// Pairs of a time and a slot, earliest first. Equal times come in a repeatable order.
///
/// Times that arrive in order pass through plain queues, and the others through a wheel. A heap
/// has the first few of those, and any that the wheel has already passed.
///
/// Nothing is ever searched for: the owner skips an entry that it no longer wants when it comes
/// up, and [prunes](Self::prune) them before they outnumber the others.
pub(crate) struct Schedule {
    /// The earliest time, or `i64::MAX`. It is all that most watermarks look at.
    next: i64,
    len: usize,
    sorted: [VecDeque<(i64, u32)>; QUEUES],
    wheel: Option<Box<Wheel>>,
    heap: BinaryHeap<Reverse<(i64, u32)>>,
}

impl Default for Schedule {
    fn default() -> Self {
        let (sorted, heap) = (Default::default(), BinaryHeap::new());
        Self { next: i64::MAX, len: 0, sorted, wheel: None, heap }
    }
}

impl Schedule {
    pub(crate) fn push(&mut self, time: i64, slot: usize) {
        let slot = narrow(slot);
        self.next = self.next.min(time);
        self.len += 1;
        for queue in &mut self.sorted {
            if queue.back().is_none_or(|&(last, _)| last <= time) {
                return queue.push_back((time, slot));
            }
        }
        match &mut self.wheel {
            Some(wheel) if wheel.accepts(time) => wheel.push(time, slot),
            _ => self.push_to_heap(time, slot),
        }
    }

    #[inline(never)]
    fn push_to_heap(&mut self, time: i64, slot: u32) {
        self.heap.push(Reverse((time, slot)));
        if self.heap.len() > FEW && self.wheel.is_none() {
            let wheel = self.wheel.insert(Box::new(Wheel::new()));
            self.heap.drain().for_each(|Reverse((time, slot))| wheel.push(time, slot));
        }
    }

    /// The earliest time.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        (self.len > 0).then_some(self.next)
    }

    /// Whether there is an entry at or before `now`.
    #[inline(always)]
    pub(crate) fn is_due(&self, now: i64) -> bool {
        self.next <= now && self.len > 0
    }

    /// Removes the earliest entry, if it is at or before `now`.
    #[inline(always)]
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<(i64, usize)> {
        self.is_due(now).then(|| (self.next, self.pop() as usize))
    }

    /// Removes the earliest entry, and returns its slot.
    fn pop(&mut self) -> u32 {
        let Self { next, len, sorted, wheel, heap } = self;
        let starts_now =
            |queue: &&mut VecDeque<_>| queue.front().is_some_and(|&(time, _)| time == *next);
        let entry = if let Some(queue) = sorted.iter_mut().find(starts_now) {
            queue.pop_front()
        } else if heap.peek().is_some_and(|&Reverse((time, _))| time == *next) {
            heap.pop().map(|Reverse(entry)| entry)
        } else {
            wheel.as_mut().and_then(|wheel| wheel.pop())
        };
        let in_queue = sorted
            .iter()
            .filter_map(VecDeque::front)
            .fold(i64::MAX, |least, &(time, _)| least.min(time));
        let in_wheel = wheel.as_ref().and_then(|wheel| wheel.next()).unwrap_or(i64::MAX);
        let in_heap = heap.peek().map_or(i64::MAX, |&Reverse((time, _))| time);
        *next = in_queue.min(in_wheel).min(in_heap);
        *len -= 1;
        entry.expect("the schedule is not empty").1
    }

    /// Keeps one of each entry that is `wanted`, if there are many more than the `needed` ones.
    #[inline(always)]
    pub(crate) fn prune(&mut self, needed: usize, mut wanted: impl FnMut(i64, usize) -> bool) {
        if self.len > 4 * needed + 64 {
            self.keep_once(&mut wanted);
        }
    }

    #[cold]
    fn keep_once(&mut self, wanted: &mut dyn FnMut(i64, usize) -> bool) {
        let mut kept = self.take_sorted(&mut |time, slot| wanted(time, slot).then_some(slot));
        kept.dedup();
        self.refill(kept);
    }

    /// Frees all spare room. `renumber` gives the new slot of each entry that is to stay.
    pub(crate) fn shrink(&mut self, renumber: &mut dyn FnMut(i64, usize) -> Option<usize>) {
        let mut kept = self.take_sorted(renumber);
        kept.shrink_to_fit();
        *self = Self::default();
        self.refill(kept);
    }

    /// Empties the queues, the wheel and the heap, and lists what is to stay.
    fn take_sorted(
        &mut self,
        renumber: &mut dyn FnMut(i64, usize) -> Option<usize>,
    ) -> Vec<(i64, u32)> {
        let mut all = Vec::from(mem::take(&mut self.sorted[0]));
        self.sorted[1..].iter_mut().for_each(|queue| all.extend(queue.drain(..)));
        self.wheel.iter_mut().for_each(|wheel| wheel.empty_into(&mut all));
        all.extend(self.heap.drain().map(|Reverse(entry)| entry));
        all.retain_mut(|(time, slot)| {
            renumber(*time, *slot as usize).map(|new| *slot = narrow(new)).is_some()
        });
        all.sort_unstable();
        all
    }

    fn refill(&mut self, sorted: Vec<(i64, u32)>) {
        self.next = sorted.first().map_or(i64::MAX, |&(time, _)| time);
        self.len = sorted.len();
        self.sorted[0] = sorted.into();
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.len
    }
}

#[cfg(test)]
mod tests {
    use alloc::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(128) })]

        #[test]
        fn entries_come_up_in_order_at_every_scale_of_time(
            start in prop_oneof![Just(i64::MIN), -5000..5000_i64, Just(i64::MAX - 5000), any::<i64>()],
            steps in prop::collection::vec((0..300_u16, -8..64_i64, 0..57_u32), 0..1000),
            scales in 1..58_u32,
        ) {
            let mut schedule = Schedule::default();
            let mut model = BTreeSet::new();
            let mut now = start;
            for (slot, (step, delay, scale)) in steps.into_iter().enumerate() {
                let time = now.saturating_add(delay << (scale % scales));
                if step == 1 {
                    schedule.keep_once(&mut |_, slot| slot % 5 > 0);
                    model.retain(|&(_, slot)| slot % 5 > 0);
                } else if step == 0 {
                    schedule.shrink(&mut |_, slot| (slot % 3 > 0).then_some(slot));
                    model.retain(|&(_, slot)| slot % 3 > 0);
                } else if step < 200 {
                    schedule.push(time, slot);
                    model.insert((time, slot));
                } else {
                    let due = model.first().map(|&(first, _)| first).filter(|&first| first <= time);
                    let popped = schedule.pop_due(time);
                    prop_assert_eq!(popped.map(|(time, _)| time), due);
                    prop_assert!(popped.is_none_or(|entry| model.remove(&entry)));
                    now = now.max(due.unwrap_or(now));
                }
                prop_assert_eq!(schedule.next(), model.first().map(|&(time, _)| time));
            }
            let rest = Vec::from_iter(core::iter::from_fn(|| schedule.pop_due(i64::MAX)));
            prop_assert!(rest.is_sorted_by_key(|&(time, _)| time));
            prop_assert_eq!(rest.len(), model.len());
            prop_assert_eq!(BTreeSet::from_iter(rest), model);
        }
    }
}
