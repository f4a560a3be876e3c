//! When state gives its memory back.

/// Room for fewer entries than this is never worth giving back.
const LEAST: usize = 4096;

/// How much [`Demand::waited`] may count before a size is no longer expected to come back.
const PATIENCE: u32 = 1024;

/// Watches how many entries an operator holds, and says when its stores should shrink.
///
/// They shrink as soon as three quarters of their room are unused, so a burst leaves nothing
/// behind. But state may also empty and refill for ever, as when timers fire together. So once
/// it has grown back to a size that it gave up, it keeps that room, until it has stayed small for
/// a while. A steady job thus allocates twice, and then no more.
#[derive(Default)]
pub(crate) struct Demand {
    /// The most entries since the stores last shrank. They have room for about as many.
    room: usize,
    /// The most room that was given up, while it may yet be needed again.
    given_up: usize,
    /// The state is small below this size.
    small_below: usize,
    /// Counts up while the state is small and does not grow.
    waited: u32,
    /// The size when it was last seen to be small.
    last: usize,
}

impl Demand {
    /// Takes note that the state went from `before` entries to `after`. The caller must shrink its
    /// stores if this says so.
    #[inline(always)]
    pub(crate) fn should_shrink(&mut self, before: usize, after: usize) -> bool {
        if before <= self.room && after >= self.small_below {
            self.waited = 0;
            return false;
        }
        self.decide(before, after)
    }

    /// Takes note that the state had `size` entries, and says whether that was most of its room.
    pub(crate) fn was_in_use(&mut self, size: usize) -> bool {
        self.room = self.room.max(size);
        self.set_small_below();
        size >= self.room / 2
    }

    #[inline(never)]
    fn decide(&mut self, before: usize, after: usize) -> bool {
        self.room = self.room.max(before);
        if before >= self.small_below {
            self.waited = 0;
        } else if self.last < before && after < before {
            // It has filled and emptied without needing its room, which says more than a pause.
            self.waited += PATIENCE / 8;
        } else if after <= self.last {
            self.waited += 1;
        }
        self.last = after;

        let has_waited = self.waited >= PATIENCE;
        let came_back = (self.given_up / 2..=self.given_up.saturating_mul(2)).contains(&self.room);
        let is_sparse = self.room >= LEAST && after < self.room / 4;
        let shrinks = is_sparse && (has_waited || !came_back);
        if shrinks {
            self.given_up = self.given_up.max(self.room);
            self.room = after;
        }
        if has_waited {
            self.given_up = 0;
        }
        self.set_small_below();
        shrinks
    }

    fn set_small_below(&mut self) {
        let level = self.room.max(self.given_up);
        self.small_below = if level >= LEAST { level / 4 } else { 0 };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_that_comes_back_is_kept_until_it_stays_away() {
        let mut demand = Demand::default();
        let mut cycle = |peak| demand.should_shrink(peak, 0);
        assert_eq!([100_000, 90_000, 110_000].map(&mut cycle), [true, false, false]);
        assert_eq!([5; 20].map(&mut cycle).iter().position(|&shrinks| shrinks), Some(7));
        assert!(cycle(100_000), "a burst long after the others is a new one");
    }

    #[test]
    fn a_slow_decline_shrinks_all_the_way() {
        let mut demand = Demand::default();
        let sizes = (1..=1_000_000).rev().filter(|&size| demand.should_shrink(size, size - 1));
        assert!(sizes.min().is_some_and(|size| size < LEAST));
    }
}
