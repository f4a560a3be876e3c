//! Moving the watermark by the clock while no record comes.

use super::TimeUnit;
use crate::plumbing::Resolution;

/// The longest step, in milliseconds, for consumers that can tell any two watermarks apart.
const MAX_STEP: i64 = 200;

pub(crate) struct Quiet {
    /// How long a silence lasts before the watermark moves.
    patience: i64,
    /// From this time on, the watermark is `base` plus the time since.
    moves_from: i64,
    base: i64,
    unit: TimeUnit,
}

impl Quiet {
    pub(crate) fn new(patience: i64, unit: TimeUnit) -> Self {
        Self { patience, moves_from: i64::MAX, base: i64::MIN, unit }
    }

    /// The watermark at `now`, if silence decides it and not `watermark`. It never ends event time.
    pub(crate) fn advance(&mut self, now: i64, is_silent: bool, watermark: i64) -> Option<i64> {
        if !is_silent {
            self.moves_from = now.saturating_add(self.patience);
        }
        let since = now.saturating_sub(self.moves_from).max(0);
        let moved = self.base.saturating_add(self.unit.of_millis(since));
        if is_silent && self.base > i64::MIN && moved >= watermark {
            return Some(moved.min(i64::MAX - 1));
        }
        // A record has come, or partitions have gone idle and let the watermark jump.
        (self.moves_from, self.base) = (self.moves_from.max(now), watermark);
        None
    }

    /// When the watermark will have moved far enough beyond `sent` to make a difference.
    pub(crate) fn wake_at(&self, sent: i64, resolution: &Resolution) -> Option<i64> {
        let next = match resolution.is_at_records() {
            true => sent.saturating_add(self.unit.of_millis(self.patience.min(MAX_STEP))),
            false => resolution.next_after(sent),
        };
        let wait = self.unit.first_milli_from(next.saturating_sub(self.base));
        (self.base > i64::MIN && next < i64::MAX).then_some(self.moves_from.saturating_add(wait))
    }
}
