//! How many records a task handles at a time, and what they cost.

use std::time::Duration;

use catchment_collect::engine::Cost;

use crate::worker::{BATCH_TIME, Choices};

/// Every link holds a batch, so those of records that may be large are up to this much shorter.
const MAX_WEIGHT: f32 = 8.0;

/// A batch size that starts at one, grows while records are cheap, and shrinks when they are not.
/// Their cost counts all the way to the sinks, so a slow sink has small batches all before it.
#[derive(Debug)]
pub(crate) struct Pace {
    limit: usize,
    max: usize,
    /// Whether the user set `max`, so that not even a little more will do.
    is_strict: bool,
    /// Whether the records that the task emits may own memory.
    owns_heap: bool,
}

impl Pace {
    pub(crate) fn new(max: usize, is_strict: bool, owns_heap: bool) -> Self {
        Self { limit: 1, max, is_strict, owns_heap }
    }

    /// The size of the next batch.
    pub(super) fn next_limit(&mut self, choices: &mut dyn Choices) -> usize {
        self.limit = choices.batch_size(self.limit, self.max);
        self.limit
    }

    /// Whether an input of `len` records must be taken in parts. At full speed, one that is a
    /// little too long is not worth a copy.
    pub(super) fn must_split(&self, len: usize) -> bool {
        len > self.limit && (self.is_strict || self.limit < self.max || len / 2 >= self.max)
    }

    /// Learns from a call that handled this many records, at this cost each.
    pub(super) fn adapt(&mut self, records: usize, cost: Cost) {
        // One quick call says little, so grow only so far beyond what has been tried.
        let most = self.limit.max(records.saturating_mul(8)).min(self.max);
        let cost = if self.owns_heap { cost.weighted(MAX_WEIGHT) } else { cost };
        self.limit = cost.records_in(BATCH_TIME).min(most);
    }
}

/// About how many nanoseconds of work a [`RecentWork`] remembers.
const MEMORY: f32 = 8e6;

/// Sums over a task's latest calls, in which older ones fade. An average over them is steady where
/// one call's is not: a window takes records in most calls, and emits results in a few.
#[derive(Debug)]
pub(super) struct RecentWork {
    /// Nanoseconds in the task itself.
    own: f32,
    taken: f32,
    /// By output.
    emitted: Vec<f32>,
}

impl RecentWork {
    pub(super) fn new(outputs: usize) -> Self {
        Self { own: 0.0, taken: 0.0, emitted: vec![0.0; outputs] }
    }

    /// Adds a call that took `own`, and led to `ahead` more work after the task.
    pub(super) fn add(&mut self, own: Duration, ahead: Cost, taken: usize, emitted: &[usize]) {
        let own = Cost::of(1, own).nanos();
        let total = own + ahead.nanos();
        // A call that is longer than the memory counts as filling it.
        let weight = (MEMORY / total).min(1.0);
        let fade = 1.0 - weight * total / MEMORY;
        let update = |sum: &mut f32, value: f32| {
            *sum = *sum * fade + value * weight;
            // Arithmetic on subnormal floats is slow.
            if *sum < 1e-6 {
                *sum = 0.0;
            }
        };
        update(&mut self.own, own);
        update(&mut self.taken, taken as f32);
        self.emitted.iter_mut().zip(emitted).for_each(|(sum, &count)| update(sum, count as f32));
    }

    /// What a record that is taken costs, given what one costs after each output. `None` if none
    /// was taken lately.
    pub(super) fn cost(&self, ahead: impl Iterator<Item = Cost>) -> Option<Cost> {
        let after: f32 = ahead.zip(&self.emitted).map(|(cost, count)| cost.nanos() * count).sum();
        (self.taken > 0.0).then(|| Cost::from_nanos((self.own + after) / self.taken))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_grows_on_cheap_records_and_shrinks_to_one_on_slow_ones() {
        let mut pace = Pace::new(1000, false, false);
        let mut run = |each: Duration| {
            pace.adapt(pace.limit, Cost::of(1, each));
            pace.limit
        };
        assert_eq!([(); 4].map(|()| run(Duration::from_nanos(5))), [8, 64, 512, 1000]);
        assert_eq!(run(Duration::from_micros(10)), 50);
        assert_eq!(run(Duration::from_millis(1)), 1);
    }

    #[test]
    fn a_filter_passes_back_its_share_of_a_slow_consumer() {
        let mut work = RecentWork::new(1);
        let slow = Cost::of(1, Duration::from_millis(1));
        assert_eq!(work.cost([slow].into_iter()), None);
        work.add(Duration::ZERO, slow, 1000, &[1]);
        assert_eq!(work.cost([slow].into_iter()), Some(Cost::from_nanos(1000.0)));
    }
}
