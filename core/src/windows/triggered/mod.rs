//! Windows of any kind that also fire early. Each key has its own, for each fires at its own times.

mod key;

use alloc::vec::Vec;
use core::borrow::Borrow;
use core::hash::Hash;
use core::ops::RangeInclusive;

use self::key::{Earliness, KeyWindows, Live, Span, Step};
use super::function::WindowFunction;
use super::layout::Layout;
use super::store::{Added, Store, StoreContext, WindowTime};
use super::{Firing, Window, Windowed};
use crate::plumbing::{Drain, Gauges, Outlet, Progress, Resolution, Run, TimeLimit};
use crate::state::Slots;
use crate::time::{Clock, Timers};
use crate::{BoxError, KeySelector};

/// What makes a window fire early, and after how much of it.
#[derive(Clone, Copy)]
pub(super) enum Trigger {
    Records(u64),
    Watermark(i64),
    Clock(i64),
}

pub(super) struct Triggered<K, A, L> {
    layout: L,
    trigger: Trigger,
    /// A key has a slot for as long as it has a window.
    keys: Slots<K, KeyWindows<A>>,
    /// One for each key, at its next step.
    steps: Timers,
    /// One for each key that the clock is to fire early.
    alarms: Timers,
    /// The clock's reading for the call at hand, if the trigger goes by that.
    clock: i64,
    /// The windows of all keys.
    len: usize,
    /// Whether the records have timestamps, so that the results must have one too.
    is_timed: bool,
    /// The windows of the last record.
    assigned: Vec<Window>,
    /// Those that it has yet to fire, latest first, with the slot of its key.
    refiring: Vec<(usize, Span, Firing)>,
}

/// The least multiple of `period` above `time`.
#[inline]
fn tick_after(time: i64, period: i64) -> i64 {
    time.saturating_add(period - time.rem_euclid(period))
}

impl<K: Hash + Eq + Clone, A, L> Triggered<K, A, L> {
    pub(super) fn new(layout: L, trigger: Trigger) -> Self {
        Self {
            layout,
            trigger,
            keys: Slots::new(),
            steps: Timers::default(),
            alarms: Timers::default(),
            clock: i64::MIN,
            len: 0,
            is_timed: false,
            assigned: Vec::new(),
            refiring: Vec::new(),
        }
    }

    fn goes_by_watermark(&self) -> bool {
        matches!(self.trigger, Trigger::Watermark(_))
    }

    /// Brings the timers in line with a key's windows. Returns the key if it has none left.
    fn reschedule(&mut self, slot: usize, time: WindowTime) -> Option<K> {
        let goes_by_watermark = self.goes_by_watermark();
        let windows = self.keys.value(slot);
        let step = windows.next_step(time, goes_by_watermark).map(|(due, ..)| due);
        self.steps.replace(step, slot);
        if let Trigger::Clock(_) = self.trigger {
            self.alarms.replace(windows.early.first().map(|(due, _)| due), slot);
        }
        step.is_none().then(|| self.keys.release(slot))
    }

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
        windows.early.insert((due, span), ());
        true
    }

    /// Adds a record of the key in `slot` to those of its assigned windows that have not expired.
    #[inline(never)]
    fn add_anywhere<T, F: WindowFunction<T, K, Acc = A>>(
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

    /// Takes records while they have these `times`, find their `window` there already, and change
    /// nothing of its schedule. Most are like that.
    #[inline(never)]
    fn add_to_known<T, S: KeySelector<T, Key = K>, F: WindowFunction<T, K, Acc = A>>(
        &mut self,
        (window, times): (Window, RangeInclusive<i64>),
        mut records: Run<'_, T>,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError>
    where
        K: Borrow<S::Borrowed>,
    {
        let (span, trigger, is_timed) = (Span::from(window), self.trigger, self.is_timed);
        while let Some((record, Some(timestamp))) = records.peek()
            && times.contains(&timestamp)
            && let Some(slot) = { self.keys.find(&*cx.selector.key(record)) }
            && let (key, windows) = self.keys.get(slot)
            && let Some(live) = windows.get(span)
            && let Some(is_full) = live.earliness.count_record(trigger)
            && let Some(record) = records.next()
        {
            cx.function.add(&mut live.acc, record);
            if is_full {
                let window = window.fired(Firing::Early);
                let result = Windowed { key: key.clone(), window, value: &mut live.acc };
                cx.function.emit_again(result, &mut out.at(is_timed.then_some(span.last)))?;
                if cx.must_pause(out, limit) {
                    return Ok(Progress::Paused);
                }
            }
        }
        Ok(Progress::Done)
    }

    /// The next step that the watermark or the clock has made due, with the slot of its key.
    fn pop_due(&mut self, time: WindowTime) -> Option<(usize, Step, Span)> {
        if let Some((_, slot)) = self.steps.pop_due(time.watermark) {
            let goes_by_watermark = self.goes_by_watermark();
            let (_, step, span) = self.keys.value(slot).next_step(time, goes_by_watermark)?;
            return Some((slot, step, span));
        }
        let (_, slot) = self.alarms.pop_due(self.clock)?;
        let (_, span) = self.keys.value(slot).early.first()?;
        Some((slot, Step::FireEarly, span))
    }

    /// Emits a window that lives on.
    fn emit_live<T, F: WindowFunction<T, K, Acc = A>>(
        &mut self,
        (slot, span, firing): (usize, Span, Firing),
        function: &mut F,
        out: &mut Outlet<F::Out>,
    ) -> Result<(), BoxError> {
        let (key, windows) = self.keys.get(slot);
        let value = &mut windows.get(span).expect("a window that fires is live").acc;
        let result = Windowed { key: key.clone(), window: span.window().fired(firing), value };
        function.emit_again(result, &mut out.at(self.is_timed.then_some(span.last)))
    }

    fn take_step<T, F: WindowFunction<T, K, Acc = A>>(
        &mut self,
        (slot, step, span): (usize, Step, Span),
        function: &mut F,
        time: WindowTime,
        out: &mut Outlet<F::Out>,
    ) -> Result<(), BoxError> {
        let windows = self.keys.value(slot);
        windows.disarm(span);
        let live = windows.get(span).expect("a step is for a live window");
        if step == Step::FireEarly {
            live.earliness.has_fired = true;
            self.reschedule(slot, time);
            return self.emit_live((slot, span, Firing::Early), function, out);
        }
        let value = if step == Step::Complete && !time.is_expired(span.last) {
            let copy = function.copy(&live.acc);
            windows.unfired_from = Span { start: span.start + 1, ..span };
            copy
        } else {
            self.len -= 1;
            windows.remove(span).expect("it was there just now").acc
        };
        let released = self.reschedule(slot, time);
        if step == Step::Expire {
            function.discard(value);
            return Ok(());
        }
        let key = released.unwrap_or_else(|| self.keys.get(slot).0.clone());
        let result = Windowed { key, window: span.window(), value };
        function.emit(result, &mut out.at(self.is_timed.then_some(span.last)))
    }
}

impl<T, S, F, L> Store<T, S, F> for Triggered<S::Key, F::Acc, L>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    L: Layout<T>,
{
    fn prefetch(&self, records: &[T], selector: &mut S) {
        self.keys.prefetch(records, selector);
    }

    #[inline(always)]
    fn add_firing_run(
        &mut self,
        elements: &mut Drain<'_, T>,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        let count = elements.records_before_mark();
        match self.layout.last_window(&self.assigned) {
            Some(last) if count > 0 && !cx.time.is_due(last.0.last) => {
                self.add_to_known(last, elements.run(count), cx, out, limit)
            }
            _ => Ok(Progress::Done),
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        record: T,
        timestamp: Option<i64>,
        StoreContext { selector, function, time }: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Added<T>, BoxError> {
        self.layout.assign(&record, timestamp, &mut self.assigned)?;
        if self.assigned.is_empty() {
            return Ok(Added::Refused(record));
        }
        let slot = self.keys.claim(selector.key(&record));
        // Most records are in one window that is there already, and change nothing of its schedule.
        if let ([window], false) = (&self.assigned[..], L::MERGES)
            && let span = Span::from(*window)
            && !time.is_due(span.last)
            && let Some(live) = self.keys.value(slot).get(span)
            && let Some(is_full) = live.earliness.count_record(self.trigger)
        {
            function.add(&mut live.acc, record);
            if !is_full {
                return Ok(Added::Stored);
            }
            let firing = (slot, span, Firing::Early);
            return self.emit_live(firing, function, out).map(|()| Added::Fired);
        }
        self.is_timed = timestamp.is_some();
        Ok(self.add_anywhere(slot, record, timestamp, function, *time))
    }

    fn fire(
        &mut self,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        loop {
            if let Some(firing) = self.refiring.pop() {
                self.emit_live(firing, &mut cx.function, out)?;
            } else if let Some(step) = self.pop_due(cx.time) {
                self.take_step(step, &mut cx.function, cx.time, out)?;
            } else {
                return Ok(Progress::Done);
            }
            if cx.must_pause(out, limit) {
                return Ok(Progress::Paused);
            }
        }
    }

    #[inline(always)]
    fn next_due(&self, _: WindowTime) -> Option<i64> {
        self.steps.next()
    }

    fn see_clock(&mut self, clock: &dyn Clock) -> bool {
        if let Trigger::Clock(_) = self.trigger {
            self.clock = clock.now();
        }
        self.alarms.may_be_due(self.clock)
    }

    fn next_alarm(&self) -> Option<i64> {
        self.alarms.next()
    }

    fn resolution(&self, lateness: i64) -> Resolution {
        if self.goes_by_watermark() { Resolution::all() } else { self.layout.resolution(lateness) }
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        self.layout.timestamp_resolution().filter(|_| !self.goes_by_watermark())
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.len
    }

    #[cold]
    fn shrink(&mut self) {
        let renumbering = self.keys.compact();
        self.steps.shrink(&renumbering);
        self.alarms.shrink(&renumbering);
    }

    fn gauges(&self) -> Gauges {
        Gauges {
            keys: self.len,
            timers: if L::IS_GLOBAL { 0 } else { self.len },
            ..Gauges::default()
        }
    }
}
