//! How many records a task handles at a time, and what they cost.

use std::time::Duration;

use catchment_collect::engine::Cost;
use catchment_core::plumbing::Stretch;

use super::Place;
use crate::worker::{BATCH_TIME, Choices};

/// Every link holds a batch, so those of records that may be large are up to this much shorter.
const MAX_WEIGHT: f32 = 8.0;

/// How many records that may own memory a stage's subtasks make between them, before they notice
/// that those have turned large.
const UNNOTICED_RECORDS: usize = 128;

/// The stretch of records that own no memory. Its end costs as much as some tens of cheap records.
const PLAIN_STRETCH: usize = 1024;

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

    /// Keeps the next batch of a source within what is now known of the cost after it.
    pub(super) fn heed(&mut self, cost_ahead: Cost) {
        self.limit = self.limit.min(cost_ahead.records_in(BATCH_TIME));
    }

    /// How a call is cut short. Only records that may own memory are worth a look at the clock.
    pub(super) fn stretch<'a>(
        &self,
        place: Place,
        out_of_time: &'a dyn Fn() -> bool,
        is_halted: &'a dyn Fn() -> bool,
    ) -> Stretch<'a> {
        if !self.owns_heap {
            return Stretch { len: PLAIN_STRETCH, must_pause: is_halted };
        }
        let share = UNNOTICED_RECORDS / place.subtasks;
        // The rest of a batch that was cut short may be far longer than the limit is now.
        Stretch { len: share.clamp(16, 64).min(self.limit), must_pause: out_of_time }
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

/// What a call may take for itself, on cold caches. Without this allowance the first few records
/// would look slow, and a job would take several more rounds to get up to speed.
const CALL_OVERHEAD: Cost = Cost::of(1, Duration::from_micros(2));

/// A call that takes this long has done more than lose its core for a while.
const SURELY_SLOW: Cost = Cost::of(1, Duration::from_millis(100));

/// At full speed, a call is brief if it takes less than this, and all that follows it is no more than
/// a fraction of a batch's time. Nothing would change by it, so the task learns from one in so many.
const BRIEF: Cost = Cost::of(1, Duration::from_micros(4));
const BRIEF_CALLS_PER_LESSON: u8 = 8;

/// Sums over a task's latest calls, in which older ones fade. An average over them is steady where
/// one call's is not: a window takes records in most calls, and emits results in a few.
#[derive(Debug, Default)]
pub(super) struct RecentWork {
    /// Nanoseconds in the task itself.
    own: f32,
    taken: f32,
    /// The records that it emitted to its first output.
    emitted: f32,
    /// The nanoseconds that it caused after its other outputs.
    aside: f32,
    /// What each record cost the task itself in the latest call.
    latest: Option<Cost>,
    brief_calls: u8,
}

/// One call of an operator or a sink.
#[derive(Clone, Copy, Default)]
pub(super) struct Call {
    pub(super) took: Cost,
    pub(super) taken: usize,
    /// The records that went to the first output, and what one costs after it.
    pub(super) emitted: usize,
    pub(super) cost_ahead: Cost,
    /// All that the records which went to other outputs will cost.
    pub(super) work_aside: Cost,
}

impl Call {
    /// The nanoseconds that it took for its records.
    fn own_nanos(&self) -> f32 {
        (self.took.nanos() - CALL_OVERHEAD.nanos()).max(0.0)
    }

    /// All that its records will cost, from its outputs to the sinks.
    pub(super) fn work_after(&self) -> Cost {
        self.cost_ahead * self.emitted as f32 + self.work_aside
    }
}

impl RecentWork {
    /// Takes note of a call that was made at `pace`, and says whether that has anything to learn.
    #[inline]
    pub(super) fn learn(&mut self, call: &Call, pace: &Pace) -> bool {
        let is_lesson = pace.limit != pace.max || !self.count_if_brief(call);
        if is_lesson {
            self.add(call);
        }
        is_lesson
    }

    /// Says whether it was enough to count a call that was made at full speed.
    #[inline]
    fn count_if_brief(&mut self, call: &Call) -> bool {
        let is_brief = call.took < BRIEF && call.work_after() < Cost::of(4, BATCH_TIME);
        if !is_brief || self.latest.is_none() || self.brief_calls + 1 == BRIEF_CALLS_PER_LESSON {
            self.brief_calls = 0;
            return false;
        }
        self.brief_calls += 1;
        self.own += call.own_nanos();
        self.taken += call.taken as f32;
        self.emitted += call.emitted as f32;
        self.aside += call.work_aside.nanos();
        true
    }

    fn add(&mut self, call: &Call) {
        // One slow call may only have lost its core for a while, so it counts once the next agrees.
        let records = call.taken.max(call.emitted).max(1);
        let each = Cost::from_nanos(call.own_nanos() / records as f32);
        let before = self.latest.replace(each).filter(|_| call.took < SURELY_SLOW);
        let each = before.map_or(each, |before| each.min(before * 2.0));
        let own = each * records as f32;
        let total = (own + call.work_after()).nanos();
        // A call that is longer than the memory counts as filling it.
        let (weight, fade) =
            if total > MEMORY { (MEMORY / total, 0.0) } else { (1.0, 1.0 - total / MEMORY) };
        let update = |sum: &mut f32, value: f32| {
            let faded = *sum * fade + value * weight;
            // Arithmetic on subnormal floats is slow.
            *sum = if faded < 1e-6 { 0.0 } else { faded };
        };
        update(&mut self.own, own.nanos());
        update(&mut self.taken, call.taken as f32);
        update(&mut self.emitted, call.emitted as f32);
        update(&mut self.aside, call.work_aside.nanos());
    }

    /// What a record that is taken costs, given what one now costs after the first output. `None` if
    /// none was taken lately.
    pub(super) fn cost(&self, ahead: Cost) -> Option<Cost> {
        let work = self.own + self.aside + self.emitted * ahead.nanos();
        (self.taken > 0.0).then(|| Cost::from_nanos(work / self.taken))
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
    fn once_records_have_turned_large_a_call_may_pause_after_each() {
        let mut pace = Pace { limit: 512, ..Pace::new(512, false, true) };
        let place = Place { subtask: 0, subtasks: 4 };
        assert_eq!(pace.stretch(place, &|| true, &|| false).len, 32);
        pace.adapt(32, Cost::of(1, Duration::from_micros(100)));
        assert_eq!(pace.stretch(place, &|| true, &|| false).len, 1);
    }

    #[test]
    fn a_filter_passes_back_its_share_of_a_slow_consumer() {
        let mut work = RecentWork::default();
        let slow = Cost::of(1, Duration::from_millis(1));
        assert_eq!(work.cost(slow), None);
        work.add(&Call { taken: 1000, emitted: 1, cost_ahead: slow, ..Call::default() });
        assert_eq!(work.cost(slow), Some(Cost::from_nanos(1000.0)));
    }
}
