//! Stages that look back over a key's events.

use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::Stage;
use crate::data::Event;

/// Holds events, and sorts them whenever time advances.
#[derive(Debug, Default)]
pub struct Sorted {
    waiting: Vec<Event>,
}

impl Stage<Event> for Sorted {
    type Out = Event;

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Event>) {
        self.waiting.push(event);
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Event>) {
        self.waiting.sort_by_key(|event| event.time);
        let due = self.waiting.partition_point(|event| event.time < time);
        out.extend(self.waiting.drain(..due));
    }
}

/// Emits each event's key with its count so far. It forgets a key that has been silent for a while.
#[derive(Debug)]
pub struct ExpiringCounts {
    lifetime: i64,
    /// Each key's latest time, and its count.
    counts: HashMap<u64, (i64, u64)>,
}

impl ExpiringCounts {
    /// Counts that last for `lifetime` milliseconds after a key's latest event.
    pub fn new(lifetime: i64) -> Self {
        Self { lifetime, counts: HashMap::default() }
    }
}

impl Stage<Event> for ExpiringCounts {
    type Out = (u64, u64);

    #[inline]
    fn record(&mut self, event: Event, out: &mut impl Extend<Self::Out>) {
        let (latest, count) = self.counts.entry(event.key).or_insert((event.time, 0));
        *count = if event.time - *latest < self.lifetime { *count + 1 } else { 1 };
        *latest = event.time.max(*latest);
        out.extend([(event.key, *count)]);
    }

    fn advance(&mut self, time: i64, _: &mut impl Extend<Self::Out>) {
        self.counts.retain(|_, (latest, _)| *latest + self.lifetime > time);
    }
}

/// Emits what a function makes of each event and its key's state. It forgets a key that has been
/// silent for a while, or whose state the function takes.
#[derive(Debug)]
pub struct ExpiringProcess<Step> {
    lifetime: i64,
    /// Each key's latest time, and its state.
    states: HashMap<u64, (i64, Option<u64>)>,
    step: Step,
}

impl<Step> ExpiringProcess<Step> {
    /// State that lasts for `lifetime` milliseconds after a key's latest event.
    pub fn new(lifetime: i64, step: Step) -> Self {
        Self { lifetime, states: HashMap::default(), step }
    }
}

impl<U, Step: Fn(&mut Option<u64>, Event) -> U> Stage<Event> for ExpiringProcess<Step> {
    type Out = U;

    #[inline]
    fn record(&mut self, event: Event, out: &mut impl Extend<U>) {
        let mut entry = match self.states.entry(event.key) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry((event.time, None)),
        };
        let (latest, state) = entry.get_mut();
        *state = state.filter(|_| event.time - *latest < self.lifetime);
        *latest = event.time.max(*latest);
        out.extend([(self.step)(state, event)]);
        if state.is_none() {
            entry.remove();
        }
    }

    fn advance(&mut self, time: i64, _: &mut impl Extend<U>) {
        self.states.retain(|_, (latest, _)| *latest + self.lifetime > time);
    }
}
