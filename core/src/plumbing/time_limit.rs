//! Pausing a loop that has run for long enough.

use core::fmt;

use super::Context;

/// The most steps between two looks at the clock, in case slow steps follow quick ones.
const MAX_INTERVAL: u32 = 256;

/// Asks [`Context::out_of_time`] after 1, 4, 16 and so on more steps of one call. So slow steps pause at
/// once, and quick ones hardly ever read the clock.
pub struct TimeLimit<'a> {
    out_of_time: &'a dyn Fn() -> bool,
    steps_until_check: u32,
    next_interval: u32,
}

impl<'a> TimeLimit<'a> {
    #[inline]
    pub(crate) fn new(cx: &Context<'a>) -> Self {
        Self { out_of_time: cx.out_of_time, steps_until_check: 1, next_interval: 1 }
    }

    /// Counts a step that is done, and says whether the operator must pause. Asking only after a
    /// step means that every call gets something done.
    #[inline(always)]
    pub(crate) fn is_up_after_step(&mut self) -> bool {
        self.steps_until_check -= 1;
        if self.steps_until_check > 0 {
            return false;
        }
        self.steps_until_check = self.next_interval;
        self.next_interval = (4 * self.next_interval).min(MAX_INTERVAL);
        (self.out_of_time)()
    }
}

impl fmt::Debug for TimeLimit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TimeLimit").finish_non_exhaustive()
    }
}
