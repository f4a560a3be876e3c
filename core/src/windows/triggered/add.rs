//! Putting a record in its windows, and setting them to fire early.

use core::borrow::Borrow;
use core::hash::Hash;
use core::ops::RangeInclusive;

use super::key::{Earliness, Live, Span};
use super::{Trigger, Triggered};
use crate::plumbing::{Drain, Outlet, Progress, TimeLimit};
use crate::windows::function::WindowFunction;
use crate::windows::layout::Layout;
use crate::windows::store::{Added, StoreContext, WindowTime};
use crate::windows::{Firing, Window, Windowed};
use crate::{BoxError, KeySelector};

/// How many records have their slots found together.
const AHEAD: usize = 32;

/// The least multiple of `period` above `time`.
#[inline]
fn tick_after(time: i64, period: i64) -> i64 {
    time.saturating_add(period - time.rem_euclid(period))
}

impl<K: Hash + Eq + Clone, A, L> Triggered<K, A, L> {
    /// Folds the key's sessions that `own` touches into one, and returns the bounds of them all.
    fn merge_sessions(&mut self, slot: usize, own: Span, mut merge: impl FnMut(&mut A, A)) -> Span {
        let windows = self.keys.value(slot);
        let Some((first, mut merged)) = windows.take_touching(own) else { return own };
        let mut span = Span { last: own.last.max(first.last), start: own.start.min(first.start) };
        while let Some((next, later)) = windows.take_touching(own) {
            merge(&mut merged.acc, later.acc);
            merged.earliness = merged.earliness.merge(later.earliness);
            span.last = span.last.max(next.last);
            self.len -= 1;
        }
        windows.insert(span, merged);
        span
    }

    /// Has `fold` put a record in the accumulator of one window, or else start that. Says whether the
    /// key must be [rescheduled](Self::reschedule).
    #[inline(always)]
    fn add_to(
        &mut self,
        (slot, span): (usize, Span),
        timestamp: i64,
        time: WindowTime,
        fold: impl FnOnce(Option<&mut A>) -> Option<A>,
    ) -> bool {
        let windows = self.keys.value(slot);
        let mut is_changed = false;
        let live = match windows.get(span) {
            Some(live) => {
                fold(Some(&mut live.acc));
                live
            }
            None => {
                let acc = fold(None).expect("a record starts an accumulator");
                windows.insert(span, Live { acc, earliness: Earliness::default() });
                self.len += 1;
                is_changed = true;
                windows.get(span).expect("the window has just been added")
            }
        };
        if time.is_due(span.last) {
            self.refiring.push((slot, span, Firing::Late));
            return is_changed;
        }
        let earliness = &mut live.earliness;
        if let Some(is_full) = earliness.count_record(self.trigger) {
            self.refiring.extend(is_full.then_some((slot, span, Firing::Early)));
            return is_changed;
        }
        let due = match self.trigger {
            Trigger::Records(_) => unreachable!("a count needs no timer"),
            Trigger::Clock(period) => tick_after(self.clock, period),
            Trigger::Watermark(period) if earliness.has_fired => tick_after(time.watermark, period),
            // As in Flink, a first tick that has passed already waits for the watermark's next rise.
            Trigger::Watermark(period) => tick_after(timestamp, period).max(time.watermark + 1),
        };
        earliness.due = Some(due);
        // The window is complete by then.
        if matches!(self.trigger, Trigger::Watermark(_)) && due >= span.last {
            return is_changed;
        }
        windows.early.insert((due, span), ());
        true
    }

    /// Adds a record of the key in `slot` to those of its assigned windows that have not expired.
    #[inline(never)]
    pub(super) fn add_anywhere<T, F: WindowFunction<T, K, Acc = A>>(
        &mut self,
        slot: usize,
        record: T,
        timestamp: Option<i64>,
        function: &mut F,
        time: WindowTime,
    ) -> Added<T>
    where
        L: Layout<T>,
    {
        let mut latest = Span::from(self.assigned[self.assigned.len() - 1]);
        // Records that follow the last watermark open the global window again.
        let watermark =
            if L::IS_GLOBAL { time.watermark.min(i64::MAX - 1) } else { time.watermark };
        let time = WindowTime { watermark, ..time };
        // Whatever is due has fired by now, and this record's windows fire below if they are.
        self.keys.value(slot).unfired_from = Span::first_ending_at(watermark.saturating_add(1));
        if L::MERGES {
            latest = self.merge_sessions(slot, latest, |acc, other| function.merge(acc, other));
        }
        if time.is_expired(latest.last) {
            self.reschedule(slot, time);
            return Added::Refused(record);
        }

        let timestamp = timestamp.unwrap_or(i64::MIN);
        let mut is_changed = L::MERGES;
        for index in 0..self.assigned.len() - 1 {
            let span = Span::from(self.assigned[index]);
            if !time.is_expired(span.last) {
                is_changed |= self.add_to((slot, span), timestamp, time, |acc| {
                    let Some(acc) = acc else { return Some(function.start_ref(&record)) };
                    function.add_ref(acc, &record);
                    None
                });
            }
        }
        is_changed |= self.add_to((slot, latest), timestamp, time, |acc| {
            let Some(acc) = acc else { return Some(function.start(record)) };
            function.add(acc, record);
            None
        });
        if is_changed {
            self.reschedule(slot, time);
        }
        self.refiring.reverse();
        if self.refiring.is_empty() { Added::Stored } else { Added::Fired }
    }

    /// Takes records while they have these `times`, and keys that are known. Most are like that. Their
    /// `window` must be the one assigned, and not yet due. So only a trigger that `COUNTS` can fire here,
    /// and that stops at a key which lacks the window.
    #[inline(never)]
    pub(super) fn add_to_known<T, S, F, const COUNTS: bool>(
        &mut self,
        (window, times): (Window, RangeInclusive<i64>),
        elements: &mut Drain<'_, T>,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError>
    where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
        L: Layout<T>,
        K: Borrow<S::Borrowed>,
    {
        let (span, trigger, is_timed) = (Span::from(window), self.trigger, self.is_timed);
        // This spares the loop a look at the kind of trigger.
        assert!(COUNTS == matches!(trigger, Trigger::Records(_)));
        let mut records = elements.run(elements.records_before_mark());
        let mut slots = [0; AHEAD];
        // A count may fire or pause at any record, so it looks no further.
        let slots = &mut slots[..if COUNTS { 1 } else { AHEAD }];
        loop {
            let found = self.find_slots(records.upcoming(), &times, &mut cx.selector, slots);
            for &slot in &slots[..found] {
                let (key, windows) = self.keys.get(slot);
                if let Some(live) = windows.get(span)
                    && let Some(is_full) = live.earliness.count_record(trigger)
                    && let Some(record) = records.next()
                {
                    cx.function.add(&mut live.acc, record);
                    if is_full {
                        let window = window.fired(Firing::Early);
                        let result = Windowed { key: key.clone(), window, value: &mut live.acc };
                        let mut output = out.at(is_timed.then_some(span.last));
                        cx.function.emit_again(result, &mut output)?;
                        if cx.must_pause(out, limit) {
                            return Ok(Progress::Paused);
                        }
                    }
                } else if !COUNTS && let Some(record) = records.next() {
                    // The window is not due, so this neither fires nor refuses.
                    self.add_anywhere(slot, record, records.time(), &mut cx.function, cx.time);
                } else {
                    return Ok(Progress::Done);
                }
            }
            if found < slots.len() {
                return Ok(Progress::Done);
            }
        }
    }

    /// Fills `slots` with those of the first records, while they have one and have these `times`. Says
    /// how many it found. In a loop of their own, more of the lookups overlap.
    #[inline(always)]
    fn find_slots<'a, T: 'a, S: KeySelector<T, Key = K>>(
        &self,
        records: impl Iterator<Item = (&'a T, i64)>,
        times: &RangeInclusive<i64>,
        selector: &mut S,
        slots: &mut [usize],
    ) -> usize
    where
        K: Borrow<S::Borrowed>,
    {
        let (from, width) = (*times.start(), times.end().abs_diff(*times.start()));
        let mut count = 0;
        for (slot, (record, timestamp)) in slots.iter_mut().zip(records) {
            if timestamp.wrapping_sub(from).cast_unsigned() > width {
                break;
            }
            let Some(found) = self.keys.find(&*selector.key(record)) else { break };
            *slot = found;
            count += 1;
        }
        count
    }
}
