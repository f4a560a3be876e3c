//! Any number of timers per key.

use foldhash::fast::RandomState;
use hashbrown::HashSet;

use super::Schedule;

/// The timers of one time domain, at most one per time and slot.
#[derive(Default)]
pub(crate) struct Timers {
    set: HashSet<(i64, usize), RandomState>,
    /// The timers in `set`, and some that were deleted.
    schedule: Schedule,
}

impl Timers {
    pub(crate) fn len(&self) -> usize {
        self.set.len()
    }

    /// A time that no timer is before.
    #[inline]
    pub(crate) fn next(&self) -> Option<i64> {
        self.schedule.next()
    }

    /// Says whether the timer is new.
    #[inline]
    pub(crate) fn register(&mut self, time: i64, slot: usize) -> bool {
        let is_new = self.set.insert((time, slot));
        if is_new {
            self.schedule.push(time, slot);
        }
        is_new
    }

    /// Says whether there was such a timer.
    #[inline]
    pub(crate) fn delete(&mut self, time: i64, slot: usize) -> bool {
        let existed = self.set.remove(&(time, slot));
        self.schedule.prune(self.set.len(), |time, slot| self.set.contains(&(time, slot)));
        existed
    }

    /// Deletes and returns the earliest timer, if it is at or before `now`.
    #[inline]
    pub(crate) fn pop_due(&mut self, now: i64) -> Option<(i64, usize)> {
        loop {
            let (time, slot) = self.schedule.pop_due(now)?;
            if self.delete(time, slot) {
                return Some((time, slot));
            }
        }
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
        fn timers_fire_once_in_order_and_deleted_ones_do_not_pile_up(
            steps in prop::collection::vec((0..200_u8, 0..5_i64, 0..3_usize), 0..3000),
        ) {
            let (mut timers, mut model) = (Timers::default(), BTreeSet::new());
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
        }
    }
}
