//! Whether folding before the exchange is worth its cost.

use core::time::Duration;

/// A rest lasts this many records for each part of the trial before it, since parts are what a trial
/// costs. That doubles while trials fail.
const SHORTEST_REST: usize = 64;
const LONGEST_REST: usize = 256;

/// A function that takes this long over a record costs more than the exchange. It should run on
/// the window's own subtasks, which may be more, or more evenly loaded, than the senders.
const SLOW_RECORD_NANOS: u128 = 150;
/// A shorter call says little about its records.
const TELLING_CALL: Duration = Duration::from_micros(50);
/// One slow call may only have lost its core, so it takes this many in a row.
const SLOW_CALLS: u32 = 8;

/// Folding goes on trial. Where keys hardly repeat it then rests, and later gets another trial.
pub(super) struct Payoff {
    /// How many records a part must stand for, on average.
    least_gain: usize,
    /// How many parts it takes to tell.
    sample: usize,
    /// What the current trial has taken and sent.
    records: usize,
    parts: usize,
    slow_calls: u32,
    /// How many more records pass before the next trial.
    rest: usize,
    rest_factor: usize,
}

impl Payoff {
    /// A record that owns memory is dear to send, since another thread then frees that.
    pub(super) fn new(sample: usize, records_own_memory: bool) -> Self {
        Self {
            least_gain: if records_own_memory { 2 } else { 6 },
            sample,
            records: 0,
            parts: 0,
            slow_calls: 0,
            rest: 0,
            rest_factor: SHORTEST_REST,
        }
    }

    #[inline]
    pub(super) fn is_resting(&self) -> bool {
        self.rest > 0
    }

    #[inline]
    pub(super) fn count_taken(&mut self, records: usize) {
        self.records = self.records.saturating_add(records);
    }

    /// Takes note of parts that are sent during a trial, and ends that if they are enough to tell.
    pub(super) fn count_sent(&mut self, parts: usize, still_held: usize) {
        if self.is_resting() {
            return;
        }
        self.parts += parts;
        if self.parts < self.sample {
            return;
        }
        if self.records / self.least_gain < self.parts {
            return self.start_rest();
        }
        // What is still held stands for some of the records, which the next trial must not miss.
        self.records = self.least_gain * still_held;
        self.parts = 0;
        self.rest_factor = SHORTEST_REST;
    }

    /// Takes note of records that pass during a rest.
    pub(super) fn count_passed(&mut self, records: usize) {
        self.rest = self.rest.saturating_sub(records);
    }

    /// Takes note of how long a call took.
    pub(super) fn time(&mut self, records: usize, took: Duration) {
        if self.is_resting() || records == 0 {
            return;
        }
        if took.as_nanos() < SLOW_RECORD_NANOS * records as u128 {
            self.slow_calls = 0;
        } else if took >= TELLING_CALL {
            self.slow_calls += 1;
        }
        if self.slow_calls == SLOW_CALLS {
            self.parts = SLOW_CALLS as usize * records;
            self.start_rest();
        }
    }

    fn start_rest(&mut self) {
        self.rest = self.parts.saturating_mul(self.rest_factor);
        self.rest_factor = LONGEST_REST.min(2 * self.rest_factor);
        (self.records, self.parts, self.slow_calls) = (0, 0, 0);
    }
}
