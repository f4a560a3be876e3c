//! Any number of timers per key.

use alloc::vec::Vec;

use foldhash::fast::RandomState;
use hashbrown::HashSet;

use super::Schedule;
use crate::state::Renumbering;

/// The timers of one time domain, at most one per time and slot.
///
/// Most keys have one timer, which they keep putting off. So one timer per slot is kept apart, and
/// putting it off leaves its entry in the schedule where it is, to be moved when that comes up.
#[derive(Default)]
pub(crate) struct Timers {
    /// By slot.
    firsts: Vec<First>,
    /// The timers that are not the first of their slot.
    others: HashSet<(i64, usize), RandomState>,
    len: usize,
    /// An entry for each timer, and some that are no longer wanted.
    schedule: Schedule,
    /// The times of new timers, while somebody wants to know them.
    journal: Option<Vec<i64>>,
}

#[derive(Clone, Copy, Default)]
struct First {
    time: Option<i64>,
    /// Its entry in the schedule, which is no later than `time`.
    entry: Option<i64>,
}

impl Timers {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// A time that no timer is before.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        self.schedule.next()
    }

    /// Says whether the timer is new.
    #[inline]
    pub(crate) fn register(&mut self, time: i64, slot: usize) -> bool {
        if slot >= self.firsts.len() {
            self.firsts.resize(slot + 1, First::default());
        }
        let first = &mut self.firsts[slot];
        match first.time {
            None if !self.others.contains(&(time, slot)) => {
                first.time = Some(time);
                if first.entry.is_none_or(|entry| entry > time) {
                    self.schedule.push(*first.entry.insert(time), slot);
                }
            }
            Some(taken) if taken != time && self.others.insert((time, slot)) => {
                self.schedule.push(time, slot);
            }
            _ => return false,
        }
        self.len += 1;
        if let Some(journal) = &mut self.journal {
            note(journal, time);
        }
        true
    }

    /// Says whether there was such a timer.
    #[inline(always)]
    pub(crate) fn delete(&mut self, time: i64, slot: usize) -> bool {
        let first = self.firsts.get_mut(slot).and_then(|first| first.time.take_if(|t| *t == time));
        let existed =
            first.is_some() || !self.others.is_empty() && self.others.remove(&(time, slot));
        self.len -= usize::from(existed);
        self.schedule.prune(self.len, |time, slot| {
            let first = &mut self.firsts[slot];
            first.entry.take_if(|_| first.time.is_none());
            first.entry == Some(time) || self.others.contains(&(time, slot))
        });
        existed
    }

    /// Deletes and returns the earliest timer, if it is at or before `now`.
    #[inline]
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<(i64, usize)> {
        loop {
            let (time, slot) = self.schedule.pop_due(now)?;
            let first = &mut self.firsts[slot];
            if first.entry == Some(time) {
                // If the timer was put off, its entry now follows it.
                first.entry = first.time.filter(|&later| later > time);
                first.entry.into_iter().for_each(|later| self.schedule.push(later, slot));
            }
            if self.delete(time, slot) {
                return Some((time, slot));
            }
        }
    }

    /// The time and slot of every timer, earliest first.
    pub(crate) fn list(&self) -> Vec<(i64, usize)> {
        let firsts = self.firsts.iter().enumerate();
        let firsts = firsts.filter_map(|(slot, first)| Some((first.time?, slot)));
        let mut all = Vec::from_iter(firsts.chain(self.others.iter().copied()));
        all.sort_unstable();
        all
    }

    /// Frees all spare room, and moves the timers to the new slots of their keys.
    pub(crate) fn shrink(&mut self, renumbering: &Renumbering) {
        let all = self.list();
        *self = Self::default();
        for (time, slot) in all {
            self.register(time, renumbering.get(slot).expect("a key with a timer has a slot"));
        }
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

#[cold]
fn note(journal: &mut Vec<i64>, time: i64) {
    journal.push(time);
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
        fn timers_fire_once_in_order_and_deleted_ones_do_not_pile_up(
            steps in prop::collection::vec((0..200_u8, 0..5_i64, 0..3_usize), 0..3000),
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
                    prop_assert_eq!(timers.register(time, slot), model.insert((time, slot)));
                } else {
                    prop_assert_eq!(timers.delete(time, slot), model.remove(&(time, slot)));
                }
                prop_assert_eq!(timers.len(), model.len());
                prop_assert!(timers.schedule.len() <= 4 * model.len() + 64);
            }
            prop_assert_eq!(timers.list(), Vec::from_iter(model));
        }
    }
}
