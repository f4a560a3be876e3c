//! The pace at which an output grows while it may grow only a little.
//!
//! Growth is measured by the resident size. The records that an output takes have already been made,
//! so that size rises only once the job has made others in their place. An output that took them all
//! at once would exceed its allowance by everything in flight. So it takes some, and then leaves the
//! job the time to replace them.

use std::time::Duration;

use super::Cost;
use super::sync::Instant;

/// The records in a first step. Later ones add a quarter to what the output has grown by.
const FIRST_RECORDS: usize = 4;

/// How many times their cost the job is given for costly records. It has to wake stage by stage.
const MARGIN: f32 = 8.0;

/// No step lasts longer, so that records which are slow and yet small soon get large steps.
const LONGEST: Duration = Duration::from_millis(50);

/// A time in which an output may reach a certain length, and no more.
#[derive(Clone, Copy, Debug)]
pub(super) struct GrowthStep {
    pub(super) len: usize,
    pub(super) ends_at: Instant,
}

impl GrowthStep {
    /// The step of an output that holds `len` records, `excess` of them beyond its capacity. Each
    /// took `cost` to make.
    pub(super) fn new(len: usize, excess: usize, cost: Cost, now: Instant) -> Self {
        let records = FIRST_RECORDS + excess / 4;
        let time = Duration::from_nanos((cost.weighted(MARGIN) * records as f32).nanos() as u64);
        Self { len: len + records, ends_at: now + time.min(LONGEST) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_step_leaves_time_to_replace_its_records() {
        let now = Instant::now();
        let step = |excess, micros| {
            let step =
                GrowthStep::new(100, excess, Cost::of(1, Duration::from_micros(micros)), now);
            (step.len, (step.ends_at - now).as_micros())
        };
        assert_eq!(step(64, 1), (120, 20));
        assert_eq!(step(0, 500), (104, 16_000));
        assert_eq!(step(64, 1_000_000), (120, 50_000));
    }
}
