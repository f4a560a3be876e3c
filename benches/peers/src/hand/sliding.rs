//! Sliding sums, kept as running totals over panes.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::HashMap;

use super::Stage;
use crate::data::{Event, WINDOW};

/// Sums over windows of [`WINDOW`] milliseconds. It adds each pane as it enters and subtracts it
/// as it leaves, so a result costs the same however many panes a window has.
#[derive(Debug)]
pub struct SlidingSums {
    slide: i64,
    /// How many panes a window has.
    span: i64,
    /// The first pane that is not in `totals`, and the last that holds anything.
    next: i64,
    last: i64,
    /// Each key's sum in each pane, from `next - span` on.
    panes: VecDeque<HashMap<u64, u64>>,
    /// Each key's sum, and the number of panes that it is in.
    totals: HashMap<u64, (u64, u32)>,
}

impl SlidingSums {
    /// Windows that start every `WINDOW / span` milliseconds.
    pub fn new(span: i64) -> Self {
        let panes = (0..=span).map(|_| HashMap::default()).collect();
        Self { slide: WINDOW / span, span, next: 0, last: 0, panes, totals: HashMap::default() }
    }
}

impl Stage<Event> for SlidingSums {
    /// A key and its sum.
    type Out = (u64, u64);

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Self::Out>) {
        let pane = event.time / self.slide;
        self.last = self.last.max(pane);
        let index = (pane - self.next + self.span) as usize;
        if index >= self.panes.len() {
            self.panes.resize_with(index + 1, HashMap::default);
        }
        *self.panes[index].entry(event.key).or_default() += event.value;
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        while self.next < (time / self.slide).min(self.last + self.span) {
            for (&key, sum) in &self.panes[self.span as usize] {
                let total = self.totals.entry(key).or_default();
                *total = (total.0 + sum, total.1 + 1);
            }
            for (key, sum) in self.panes[0].drain() {
                match self.totals.entry(key) {
                    Entry::Occupied(total) if total.get().1 == 1 => _ = total.remove(),
                    total => _ = total.and_modify(|total| *total = (total.0 - sum, total.1 - 1)),
                }
            }
            out.extend(self.totals.iter().map(|(&key, total)| (key, total.0)));
            self.panes.rotate_left(1);
            self.next += 1;
        }
    }
}

/// The same sums for a function that must see its records in order, so that panes are of no use:
/// each event is added to each of its windows.
#[derive(Debug)]
pub struct SlidingFolds {
    slide: i64,
    span: usize,
    /// The last pane of the first window that has not fired.
    next: i64,
    windows: VecDeque<HashMap<u64, u64>>,
}

impl SlidingFolds {
    /// Windows that start every `WINDOW / span` milliseconds.
    pub fn new(span: i64) -> Self {
        Self { slide: WINDOW / span, span: span as usize, next: 0, windows: VecDeque::new() }
    }
}

impl Stage<Event> for SlidingFolds {
    type Out = (u64, u64);

    #[inline]
    fn record(&mut self, event: Event, _: &mut impl Extend<Self::Out>) {
        let first = (event.time / self.slide - self.next) as usize;
        if first + self.span > self.windows.len() {
            self.windows.resize_with(first + self.span, HashMap::default);
        }
        for window in self.windows.range_mut(first..first + self.span) {
            *window.entry(event.key).or_default() += event.value;
        }
    }

    fn advance(&mut self, time: i64, out: &mut impl Extend<Self::Out>) {
        let due = (time / self.slide - self.next).max(0);
        for _ in 0..due.min(self.windows.len() as i64) {
            out.extend(self.windows[0].drain());
            self.windows.rotate_left(1);
        }
        self.next += due;
    }
}
