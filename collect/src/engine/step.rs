//! The pace at which an output grows while it may grow only a little.
//!
//! Growth is measured by the resident size. The records that an output takes have already been made,
//! so that size rises only once the job has made others in their place. An output that took them all
//! at once would exceed its allowance by everything in flight. So it takes some, and then leaves the
//! job the time to replace them. A busy machine stretches that, so it also waits while the size rises.

use std::time::Duration;

use super::Cost;
use super::sync::Instant;

/// The records in a first step. Later ones add a quarter to what the output has grown by.
const FIRST_RECORDS: usize = 4;

/// How many times their cost the job is given. It has to wake stage by stage.
const MARGIN: f32 = 4.0;

/// How much more it is given for costly records. Few are made per wake-up, and on a busy machine each
/// stage may wait some milliseconds for a core.
const MOST_WEIGHT: f32 = 32.0;

/// No step lasts longer, so that records which are slow and yet small soon get large steps.
const LONGEST: Duration = Duration::from_millis(50);

/// A step in which the room shrinks by this much is followed by one that takes nothing. The room is
/// finite, so there are only so many of those.
const STILL_RISING_BYTES: usize = 256 << 10;

/// A time in which an output may reach a certain length, and no more.
#[derive(Clone, Copy, Debug)]
pub(super) struct GrowthStep {
    pub(super) len: usize,
    pub(super) ends_at: Instant,
    /// The bytes that the output could grow by when the step began.
    room: usize,
}

impl GrowthStep {
    /// The step of an output that holds `len` records, `excess` of them beyond its capacity, and has
    /// `room` bytes left. Each record took `cost` to make.
    pub(super) fn new(len: usize, excess: usize, room: usize, cost: Cost, now: Instant) -> Self {
        let records = FIRST_RECORDS + excess / 4;
        let time = cost.weighted(MOST_WEIGHT) * (MARGIN * records as f32);
        let time = Duration::from_nanos(time.nanos() as u64);
        Self { len: len + records, ends_at: now + time.min(LONGEST), room }
    }

    /// Whether the job is still replacing records, given the `room` that is left at the step's end.
    pub(super) fn is_still_rising(&self, room: usize) -> bool {
        self.room.saturating_sub(room) >= STILL_RISING_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_leaves_time_to_replace_its_records() {
        let now = Instant::now();
        let step = |excess, micros| {
            let cost = Cost::of(1, Duration::from_micros(micros));
            let step = GrowthStep::new(100, excess, 0, cost, now);
            (step.len, (step.ends_at - now).as_micros())
        };
        assert_eq!(step(64, 1), (120, 80));
        assert_eq!(step(0, 64), (104, 32_768));
        assert_eq!(step(64, 1_000_000), (120, 50_000));
    }

    #[test]
    fn only_a_large_rise_holds_up_the_next_step() {
        let step = GrowthStep::new(100, 0, 8 << 20, Cost::ZERO, Instant::now());
        let rooms = [7 << 20, (8 << 20) - 4096, 9 << 20];
        assert_eq!(rooms.map(|room| step.is_still_rising(room)), [true, false, false]);
    }
}
