//! When a simulation takes checkpoints, and when it crashes.

use fastrand::Rng;

/// It makes its choices only after some work, so a job that has none comes to rest.
pub(crate) struct Chaos {
    rng: Rng,
    /// Each is one in so many steps.
    checkpoint_odds: u32,
    crash_odds: u32,
    /// The same while a checkpoint is being saved, published or committed, which takes few steps.
    close_crash_odds: u32,
    crashes_left: u32,
}

impl Chaos {
    pub(crate) fn new(seed: u64, may_crash: bool) -> Self {
        // Not the stream of numbers that orders the workers.
        let mut rng = Rng::with_seed(!seed);
        Self {
            checkpoint_odds: 1 << rng.u32(0..7),
            crash_odds: 4 << rng.u32(0..8),
            close_crash_odds: 4 << rng.u32(0..5),
            crashes_left: if may_crash { rng.u32(1..=4) } else { 0 },
            rng,
        }
    }

    pub(super) fn wants_checkpoint(&mut self) -> bool {
        self.rng.u32(..self.checkpoint_odds) == 0
    }

    pub(super) fn puts_off_publishing(&mut self) -> bool {
        self.rng.bool()
    }

    pub(super) fn crashes(&mut self, is_close_to_checkpoint: bool) -> bool {
        let odds = if is_close_to_checkpoint { self.close_crash_odds } else { self.crash_odds };
        let crashes = self.crashes_left > 0 && self.rng.u32(..odds) == 0;
        self.crashes_left -= u32::from(crashes);
        crashes
    }
}
