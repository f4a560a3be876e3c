//! Any number of timers per key.

use alloc::vec::Vec;

use super::Schedule;
use crate::state::{Renumbering, Timeline};

/// The timers of one time domain, at most one per time and slot.
///
/// Each slot keeps its own timers in order, and the schedule only says when to look at it next.
/// So putting a timer off leaves the entry where it is, to be moved when that comes up.
#[derive(Default)]
pub(crate) struct Timers {
    slots: Vec<SlotTimers>,
    len: usize,
    /// An entry for each slot that has timers, and some that are no longer wanted.
    schedule: Schedule,
    /// The times of new timers, while somebody wants to know them.
    journal: Option<Vec<i64>>,
}

#[derive(Default)]
struct SlotTimers {
    times: Timeline<i64, ()>,
    /// The time of its valid entry in the schedule, which is no later than any of `times`.
    entry: Option<i64>,
}

impl Timers {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// A time that no timer is before, if there are any.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        self.schedule.next().filter(|_| self.len > 0)
    }

    /// Whether a timer may be at or before `now`.
    #[inline(always)]
    pub(crate) fn may_be_due(&self, now: i64) -> bool {
        self.schedule.is_due(now)
    }

    #[inline]
    pub(crate) fn has_any(&self, slot: usize) -> bool {
        self.slots.get(slot).is_some_and(|own| !own.times.is_empty())
    }

    #[inline(always)]
    pub(crate) fn register(&mut self, time: i64, slot: usize) {
        // Most keys have one timer, which they keep putting off.
        if let Some(SlotTimers { times: Timeline::Inline(only @ None), entry: Some(entry) }) =
            self.slots.get_mut(slot)
            && *entry <= time
            && self.journal.is_none()
        {
            *only = Some((time, ()));
            self.len += 1;
        } else {
            self.register_any(time, slot);
        }
    }

    #[inline(never)]
    fn register_any(&mut self, time: i64, slot: usize) {
        if slot >= self.slots.len() {
            self.slots.resize_with(slot + 1, SlotTimers::default);
        }
        let own = &mut self.slots[slot];
        if !own.times.insert(time, ()) {
            return;
        }
        self.len += 1;
        if own.entry.is_none_or(|entry| entry > time) {
            own.entry = Some(time);
            self.schedule.push(time, slot);
            self.schedule.prune(self.slots.len(), |at, slot| self.slots[slot].entry == Some(at));
        }
        if let Some(journal) = &mut self.journal {
            journal.push(time);
        }
    }

    /// Replaces the timer of a slot that has at most one.
    #[inline(always)]
    pub(crate) fn replace(&mut self, time: Option<i64>, slot: usize) {
        if let Some(old) = self.slots.get(slot).and_then(|own| own.times.first()) {
            self.delete(old, slot);
        }
        if let Some(time) = time {
            self.register(time, slot);
        }
    }

    /// Says whether there was such a timer.
    #[inline(always)]
    pub(crate) fn delete(&mut self, time: i64, slot: usize) -> bool {
        let existed = self.slots.get_mut(slot).is_some_and(|own| own.times.remove(time).is_some());
        self.len -= usize::from(existed);
        existed
    }

    /// Deletes and returns the earliest timer, if it is at or before `now`.
    #[inline(always)]
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<(i64, usize)> {
        while let Some((time, slot)) = self.schedule.pop_due(now) {
            if self.take_entry(time, slot) {
                return Some((time, slot));
            }
        }
        None
    }

    /// Deletes the timer that an entry stands for, unless that was deleted or put off, and moves
    /// the entry to the slot's next timer. Says whether there was one to delete.
    fn take_entry(&mut self, time: i64, slot: usize) -> bool {
        let own = &mut self.slots[slot];
        if own.entry != Some(time) {
            return false;
        }
        let is_set = own.times.first() == Some(time);
        if is_set {
            own.times.pop_first();
            self.len -= 1;
        }
        own.entry = own.times.first();
        if let Some(next) = own.entry {
            self.schedule.push(next, slot);
        }
        is_set
    }

    /// The times of a slot's timers, earliest first.
    pub(crate) fn times_of(&self, slot: usize) -> impl Iterator<Item = i64> {
        self.slots.get(slot).into_iter().flat_map(|own| own.times.iter().map(|(time, ())| time))
    }

    /// The time and slot of every timer, earliest first.
    pub(crate) fn list(&self) -> Vec<(i64, usize)> {
        let mut all = Vec::with_capacity(self.len);
        for slot in 0..self.slots.len() {
            all.extend(self.times_of(slot).map(|time| (time, slot)));
        }
        all.sort_unstable();
        all
    }

    /// Frees all spare room, and moves the timers to the new slots of their keys.
    pub(crate) fn shrink(&mut self, renumbering: &Renumbering) {
        self.rebuild(&|slot| renumbering.get(slot).expect("a key with a timer has a slot"));
    }

    /// Makes [`next`](Self::next) exact.
    pub(crate) fn forget_deleted(&mut self) {
        self.rebuild(&|slot| slot);
    }

    fn rebuild(&mut self, renumber: &dyn Fn(usize) -> usize) {
        let all = self.list();
        *self = Self::default();
        all.into_iter().for_each(|(time, slot)| self.register_any(time, renumber(slot)));
    }

    /// Starts or stops noting the times of new timers.
    pub(crate) fn keep_journal(&mut self, keep: bool) {
        self.journal = keep.then(Vec::new);
    }

    /// The times that were noted since this was last asked.
    pub(crate) fn take_journal(&mut self) -> impl Iterator<Item = i64> {
        let journal = self.journal.as_mut().filter(|journal| !journal.is_empty());
        journal.into_iter().flat_map(|journal| journal.drain(..))
    }
}

#[cfg(test)]
mod tests {
    use alloc::collections::BTreeSet;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(32) })]

        #[test]
        fn timers_fire_once_in_order(
            steps in prop::collection::vec((0..20_u8, 0..5_i64, 0..3_usize), 0..3000),
        ) {
            let mut timers = Timers::default();
            let mut model = BTreeSet::new();
            for (step, time, slot) in steps {
                if step == 0 {
                    let fired = timers.pop_due(time);
                    let due = model.first().map(|&(first, _)| first).filter(|&first| first <= time);
                    prop_assert_eq!(fired.map(|(time, _)| time), due);
                    prop_assert!(fired.is_none_or(|timer| model.remove(&timer)));
                } else if step % 2 == 0 {
                    timers.register(time, slot);
                    model.insert((time, slot));
                } else {
                    prop_assert_eq!(timers.delete(time, slot), model.remove(&(time, slot)));
                }
                prop_assert_eq!(timers.len(), model.len());
                prop_assert_eq!(timers.has_any(slot), model.iter().any(|timer| timer.1 == slot));
                prop_assert_eq!(timers.next().is_none(), model.is_empty());
            }
            prop_assert_eq!(timers.list(), Vec::from_iter(model));
        }
    }

    #[test]
    fn a_timer_that_is_brought_forward_leaves_few_entries_behind() {
        let mut timers = Timers::default();
        for time in (0..1000).rev() {
            timers.delete(time + 1, 0);
            timers.register(time, 0);
            assert!(timers.schedule.len() <= 4 + 64);
        }
        assert_eq!([timers.pop_due(i64::MAX), timers.pop_due(i64::MAX)], [Some((0, 0)), None]);
    }
}
