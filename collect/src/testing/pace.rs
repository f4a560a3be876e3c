//! When a wait looks at its records again.
//!
//! A condition may read all the records, so to ask it after every batch would take quadratic time.
//! Instead each look is paid for: by new records, by steps of the job, or by time spent not looking.

use std::task::Waker;
use std::time::Duration;

use super::alarm::Alarm;
use crate::engine::sync::Instant;

/// For how many records of the next look a new record pays.
const PER_RECORD: usize = 4;
/// For how many a chance to look pays. Up to this many records, every chance is taken.
const PER_CHANCE: usize = 256;

/// The pause between looks doubles from the one to the other while nothing arrives.
const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(4);

pub(super) struct Pace {
    /// How many records the last look saw.
    seen: usize,
    /// The chances to look since then.
    chances: usize,
    pause: Duration,
    /// When time alone has paid for a look. Never in a simulation, which must repeat exactly.
    next: Option<Instant>,
    alarm: Alarm,
}

impl Pace {
    pub(super) fn new(is_real_time: bool) -> Self {
        let next = is_real_time.then(Instant::now);
        Self { seen: 0, chances: 0, pause: SHORTEST_PAUSE, next, alarm: Alarm::default() }
    }

    /// Whether to take this chance to look at `len` records.
    pub(super) fn is_due(&mut self, len: usize) -> bool {
        self.chances += 1;
        let by_records = len.abs_diff(self.seen).saturating_mul(PER_RECORD);
        let paid = by_records.saturating_add(self.chances.saturating_mul(PER_CHANCE));
        paid >= len || self.next.is_some_and(|next| next <= Instant::now())
    }

    /// Whether some of `len` records have not been looked at.
    pub(super) fn is_behind(&self, len: usize) -> bool {
        len != self.seen
    }

    /// Has `look` look at `len` records.
    pub(super) fn look<R>(&mut self, len: usize, look: impl FnOnce() -> R) -> R {
        self.pause = match self.is_behind(len) {
            true => SHORTEST_PAUSE,
            false => LONGEST_PAUSE.min(2 * self.pause),
        };
        (self.seen, self.chances) = (len, 0);
        let start = self.next.map(|_| Instant::now());
        let found = look();
        self.next = start.map(|start| Instant::now() + self.pause.max(2 * start.elapsed()));
        found
    }

    /// How long it is until time has paid for a look.
    pub(super) fn pause(&self) -> Duration {
        self.next.map_or(Duration::MAX, |next| next.saturating_duration_since(Instant::now()))
    }

    /// Has `waker` woken when time has paid for a look, or else `within` this long.
    pub(super) fn remind(&mut self, waker: &Waker, within: Duration) {
        if self.next.is_some() {
            self.alarm.set(Instant::now() + self.pause().min(within), waker);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn looks_at_records_that_come_one_by_one_add_up_to_linear_work() {
        let (mut pace, mut work) = (Pace::new(false), 0);
        for len in 0..1_000_000 {
            if pace.is_due(len) {
                pace.look(len, || work += len);
            }
            assert!(len > PER_CHANCE || !pace.is_behind(len));
        }
        assert!(work <= 1_000_000 * (PER_RECORD + PER_CHANCE), "{work}");
    }

    #[test]
    fn the_pause_grows_while_nothing_arrives() {
        let mut pace = Pace::new(true);
        (0..10).for_each(|_| pace.look(0, || ()));
        assert_eq!(pace.pause, LONGEST_PAUSE);
        pace.look(1, || ());
        assert_eq!(pace.pause, SHORTEST_PAUSE);
    }
}
