//! Windows of any kind that also fire early. Each key has its own, for each fires at its own times.

mod add;
mod fire;
mod key;
mod saved;

use alloc::vec::Vec;
use core::hash::Hash;

use self::key::{KeyWindows, Span};
use super::function::WindowFunction;
use super::layout::Layout;
use super::store::{Added, Store, StoreContext, WindowTime};
use super::{Firing, Window};
use crate::plumbing::{Drain, Gauges, Outlet, Progress, Resolution, TimeLimit};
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
                if let Trigger::Records(_) = self.trigger {
                    self.add_to_known::<T, S, F, true>(last, elements, cx, out, limit)
                } else {
                    self.add_to_known::<T, S, F, false>(last, elements, cx, out, limit)
                }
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
        let ends = self.layout.resolution(lateness);
        match self.trigger {
            // A window whose first record is late may fire at the watermark's next rise.
            Trigger::Watermark(period) => ends.with_boundaries(period, 0).at_late_records(),
            Trigger::Records(_) | Trigger::Clock(_) => ends,
        }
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
