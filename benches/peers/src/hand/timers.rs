//! Things that happen when a time comes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::{Duration, Instant};

use foldhash::HashMap;

use super::Stage;
use crate::data::Event;

/// Emits each distinct key and time, a delay after the event that set it.
#[derive(Debug)]
pub struct Reminders {
    delay: i64,
    pending: BinaryHeap<Reverse<(i64, u64)>>,
}

impl Reminders {
    /// Reminders that are due `delay` milliseconds after their events.
    pub fn new(delay: i64) -> Self {
        Self { delay, pending: BinaryHeap::new() }
    }
}

impl Stage<Event> for Reminders {
    type Out = (i64, u64);

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Self::Out>) {
        self.pending.push(Reverse((event.time + self.delay, event.key)));
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        let mut previous = None;
        while let Some(&Reverse(due)) = self.pending.peek().filter(|next| next.0.0 < time) {
            self.pending.pop();
            out.extend((previous.replace(due) != Some(due)).then_some(due));
        }
    }
}

/// Emits a key's deadline once it has passed. Each event puts it off.
#[derive(Debug)]
pub struct Timeouts {
    timeout: i64,
    deadlines: HashMap<u64, i64>,
}

impl Timeouts {
    /// Deadlines that are `timeout` milliseconds after a key's latest event.
    pub fn new(timeout: i64) -> Self {
        Self { timeout, deadlines: HashMap::default() }
    }
}

impl Stage<Event> for Timeouts {
    type Out = (i64, u64);

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Self::Out>) {
        let deadline = self.deadlines.entry(event.key).or_default();
        *deadline = (event.time + self.timeout).max(*deadline);
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        let passed = self.deadlines.extract_if(|_, deadline| *deadline < time);
        out.extend(passed.map(|(key, deadline)| (deadline, key)));
    }
}

/// Emits each key's sum whenever a period of wall-clock time has passed.
#[derive(Debug)]
pub struct ClockSums {
    period: Duration,
    start: Instant,
    sums: HashMap<u64, u64>,
}

impl ClockSums {
    /// The first period starts now.
    pub fn new(period: Duration) -> Self {
        Self { period, start: Instant::now(), sums: HashMap::default() }
    }
}

impl Stage<Event> for ClockSums {
    type Out = u64;

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<u64>) {
        *self.sums.entry(event.key).or_default() += event.value;
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<u64>) {
        if time == i64::MAX || self.start.elapsed() >= self.period {
            out.extend(self.sums.drain().map(|(_, sum)| sum));
            self.start = Instant::now();
        }
    }
}
