//! Windows of event time, for times that are not negative.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::Stage;
use crate::data::{Event, WINDOW};

/// A table for each open window of [`WINDOW`] milliseconds. Emptied tables are used again.
#[derive(Debug)]
pub struct Tumbling<A, Add, Fire> {
    /// The number of the window at the front.
    first: i64,
    tables: VecDeque<HashMap<u64, A>>,
    add: Add,
    fire: Fire,
}

impl<A, Add, Fire> Tumbling<A, Add, Fire> {
    /// `add` puts an event in its key's accumulator. `fire` gets key, window start and accumulator.
    pub fn new<I>(add: Add, fire: Fire) -> Self
    where
        Add: Fn(&mut A, Event),
        Fire: Fn(u64, i64, A) -> I,
    {
        Self { first: 0, tables: VecDeque::new(), add, fire }
    }
}

impl<A, I, Add, Fire> Stage<Event> for Tumbling<A, Add, Fire>
where
    A: Default,
    I: IntoIterator,
    Add: Fn(&mut A, Event),
    Fire: Fn(u64, i64, A) -> I,
{
    type Out = I::Item;

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<I::Item>) {
        let index = (event.time / WINDOW - self.first) as usize;
        if index >= self.tables.len() {
            self.tables.resize_with(index + 1, HashMap::default);
        }
        (self.add)(self.tables[index].entry(event.key).or_default(), event);
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<I::Item>) {
        let due = (time / WINDOW - self.first).max(0);
        for window in (self.first..self.first + due).take(self.tables.len()) {
            let results = self.tables[0].drain();
            out.extend(results.flat_map(|(key, held)| (self.fire)(key, window * WINDOW, held)));
            self.tables.rotate_left(1);
        }
        self.first += due;
    }
}

/// The sum of each key's values in each window.
pub fn window_sums() -> impl Stage<Event, Out = Event> {
    sums_of(|event| event.value)
}

/// The sum of each key's `term`s in each window.
pub fn sums_of(term: impl Fn(&Event) -> u64) -> impl Stage<Event, Out = Event> {
    Tumbling::new(
        move |sum: &mut u64, event| *sum += term(&event),
        |key, time, value| [Event { key, time, value }],
    )
}

/// Each key's count in each window: after every so many events, and at the window's end.
#[derive(Debug)]
pub struct EarlyCounts {
    every: u64,
    windows: Vec<HashMap<u64, u64>>,
    fired: usize,
}

impl EarlyCounts {
    /// A stage that emits each count with whether it is early.
    pub fn new(every: u64) -> Self {
        Self { every, windows: Vec::new(), fired: 0 }
    }
}

impl Stage<Event> for EarlyCounts {
    type Out = (bool, Event);

    #[inline]
    fn record(&mut self, Event { key, time, .. }: Event, out: &mut impl Extend<Self::Out>) {
        let window = (time / WINDOW) as usize;
        if window >= self.windows.len() {
            self.windows.resize_with(window + 1, HashMap::default);
        }
        let count = self.windows[window].entry(key).or_default();
        *count += 1;
        if count.is_multiple_of(self.every) {
            out.extend([(true, Event { key, time: window as i64 * WINDOW, value: *count })]);
        }
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        let due = self.windows.len().min((time.max(0) / WINDOW) as usize);
        for window in std::mem::replace(&mut self.fired, due)..due {
            let (counts, time) =
                (std::mem::take(&mut self.windows[window]), window as i64 * WINDOW);
            out.extend(counts.into_iter().map(|(key, value)| (false, Event { key, time, value })));
        }
    }
}

/// [`Tumbling`] counts, each with whether it has changed since it was last emitted.
struct PeriodicCounts<Add, Fire, Period> {
    windows: Tumbling<(u64, bool), Add, Fire>,
    period_at: Period,
    period: i64,
}

/// Each key's count in each window, with whether it is early. Those that have changed are emitted
/// early whenever `period_at`, which is given the event time, returns a new number.
pub fn periodic_counts(period_at: impl Fn(i64) -> i64) -> impl Stage<Event, Out = (bool, Event)> {
    let windows = Tumbling::new(
        |held: &mut (u64, bool), _| *held = (held.0 + 1, true),
        |key, time, (value, _)| [(false, Event { key, time, value })],
    );
    PeriodicCounts { windows, period_at, period: 0 }
}

impl<Add, Fire, Period> Stage<Event> for PeriodicCounts<Add, Fire, Period>
where
    Tumbling<(u64, bool), Add, Fire>: Stage<Event, Out = (bool, Event)>,
    Period: Fn(i64) -> i64,
{
    type Out = (bool, Event);

    #[inline]
    fn record(&mut self, event: Event, out: &mut impl Extend<Self::Out>) {
        self.windows.record(event, out);
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        self.windows.advance(time, out);
        let period = (self.period_at)(time);
        if std::mem::replace(&mut self.period, period) == period {
            return;
        }
        for (counts, window) in self.windows.tables.iter_mut().zip(self.windows.first..) {
            for (&key, (value, has_changed)) in counts {
                if std::mem::take(has_changed) {
                    out.extend([(true, Event { key, time: window * WINDOW, value: *value })]);
                }
            }
        }
    }
}

/// The start and sum of each window, over all keys.
#[derive(Debug, Default)]
pub struct AllSums {
    sums: Vec<u64>,
    fired: usize,
}

impl Stage<Event> for AllSums {
    type Out = (i64, u64);

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Self::Out>) {
        let window = (event.time / WINDOW) as usize;
        if window >= self.sums.len() {
            self.sums.resize(window + 1, 0);
        }
        self.sums[window] += event.value;
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        let due = self.sums.len().min((time.max(0) / WINDOW) as usize);
        out.extend((self.fired..due).map(|window| (window as i64 * WINDOW, self.sums[window])));
        self.fired = due;
    }
}
