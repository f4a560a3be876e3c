//! The operator that all kinds of window share.

mod saved;

use core::convert::identity;
use core::fmt;
use core::time::Duration;

use super::function::WindowFunction;
use super::store::{Added, Store, StoreContext, WindowTime};
use crate::ops::late::LateRecords;
use crate::plumbing::{
    Batch, Context, Element, Gauges, Mark, Operator, Outlet, Progress, Resolution, TimeLimit,
};
use crate::state::Demand;
use crate::time::{TimeError, TimeUnit};
use crate::{BoxError, KeySelector, OutputTag};

/// The settings of a window operator.
pub struct Options<T> {
    /// How long a window lives on after it has fired. It has no effect on processing time.
    pub allowed_lateness: Duration,
    /// Where records go that are too late for all their windows.
    pub late: Option<OutputTag<T>>,
    /// Whether the function gives the same result in any order and grouping of the records.
    pub any_order: bool,
    /// What the windows count time in, even processing time, since their results are stamped with it.
    pub unit: TimeUnit,
    /// Whether the operator will be saved, so that it must keep only what its function can save.
    pub is_persisted: bool,
    /// Whether the windows go by processing time.
    pub(super) by_clock: bool,
}

impl<T> Default for Options<T> {
    fn default() -> Self {
        Self {
            allowed_lateness: Duration::ZERO,
            late: None,
            any_order: false,
            unit: TimeUnit::Millis,
            is_persisted: false,
            by_clock: false,
        }
    }
}

impl<T> Clone for Options<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Options<T> {}

impl<T> fmt::Debug for Options<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("allowed_lateness", &self.allowed_lateness)
            .field("late", &self.late)
            .field("any_order", &self.any_order)
            .field("unit", &self.unit)
            .finish_non_exhaustive()
    }
}

/// Keeps the watermark, deals with late records, and emits due windows at the pace of its outlet.
///
/// On processing time the records are stamped with the clock, and the store's watermark is just
/// before it. The stream's own watermarks then pass through, but for the last, which fires all.
pub(super) struct WindowOperator<T, S, F, W, L = T> {
    store: W,
    cx: StoreContext<S, F>,
    by_clock: bool,
    unit: TimeUnit,
    /// On processing time, the latest time so far. A restored job's clock may be behind it.
    now: i64,
    /// The watermark that comes once more after a restore.
    resumed_at: Option<i64>,
    late: LateRecords<L>,
    /// Turns a late record back into what the user knows it as.
    unwrap: fn(T) -> L,
    /// Whether results may be left to emit. No element is taken until they are out.
    is_firing: bool,
    /// The watermark to pass on when they are.
    held: Option<i64>,
    size_before_firing: usize,
    demand: Demand,
}

impl<T, S, F, W> WindowOperator<T, S, F, W>
where
    T: 'static,
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    W: Store<T, S, F>,
{
    pub(super) fn new(
        store: W,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<Self, TimeError> {
        Self::wrapped(store, selector, function, options, identity)
    }
}

impl<T, S, F, W, L> WindowOperator<T, S, F, W, L>
where
    L: 'static,
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    W: Store<T, S, F>,
{
    /// For records that wrap those of the `options`.
    pub(super) fn wrapped(
        store: W,
        selector: S,
        function: F,
        options: Options<L>,
        unwrap: fn(T) -> L,
    ) -> Result<Self, TimeError> {
        let lateness = options.unit.count("allowed lateness", options.allowed_lateness)?;
        let lateness = if options.by_clock { 0 } else { lateness };
        let time = WindowTime { lateness, ..WindowTime::START };
        Ok(Self {
            store,
            cx: StoreContext { selector, function, time },
            by_clock: options.by_clock,
            unit: options.unit,
            now: i64::MIN + 1,
            resumed_at: None,
            late: LateRecords::new(options.late),
            unwrap,
            is_firing: false,
            held: None,
            size_before_firing: 0,
            demand: Demand::default(),
        })
    }

    /// Moves the store's watermark, and starts firing if that makes anything due.
    #[inline(always)]
    fn set_watermark(&mut self, watermark: i64) {
        self.cx.time.watermark = watermark;
        if self.store.next_due(self.cx.time).is_some_and(|due| due <= watermark) {
            self.start_firing();
        }
    }

    #[inline(always)]
    fn start_firing(&mut self) {
        self.is_firing = true;
        self.size_before_firing = self.size();
    }

    /// Goes on emitting what is due.
    #[inline(always)]
    fn fire(
        &mut self,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        if self.is_firing { self.emit_due(out, limit) } else { Ok(Progress::Done) }
    }

    fn emit_due(
        &mut self,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        if self.cx.function.resume(out, limit) == Progress::Paused
            || out.is_full()
            || self.store.fire(&mut self.cx, out, limit)? == Progress::Paused
        {
            return Ok(Progress::Paused);
        }
        self.is_firing = false;
        if let Some(watermark) = self.held.take() {
            out.mark(Mark::Watermark(watermark));
        }
        // Shrinking can change the order of keys that fire together. Here, unlike at the end of a
        // call, it does not depend on where batches end.
        if W::GOES_BY_TIME && !self.needs_room_again() {
            self.shrink_if_sparse(self.size_before_firing);
        }
        Ok(Progress::Done)
    }

    /// Handles one element.
    #[inline(always)]
    fn take(
        &mut self,
        element: Element<T>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        match element {
            Element::Record(record, timestamp) => {
                match self.store.add(record, timestamp, &mut self.cx, out)? {
                    Added::Stored => Ok(Progress::Done),
                    Added::Fired => {
                        self.start_firing();
                        match limit.is_up_after_step() {
                            true => Ok(Progress::Paused),
                            false => self.emit_due(out, limit),
                        }
                    }
                    Added::Refused(record) => {
                        // One in a gap between sliding windows is in none, yet need not be late.
                        let time = self.cx.time;
                        if let Some(timestamp) = timestamp.filter(|&at| time.is_expired(at)) {
                            self.late.add((self.unwrap)(record), timestamp, time.watermark, out);
                        }
                        Ok(if out.is_full() { Progress::Paused } else { Progress::Done })
                    }
                }
            }
            Element::Mark(mark @ Mark::Watermark(watermark))
                if (!self.by_clock || watermark == i64::MAX)
                    && self.resumed_at != Some(watermark) =>
            {
                self.set_watermark(watermark);
                if self.is_firing {
                    self.held = Some(watermark);
                } else {
                    out.mark(mark);
                }
                // On processing time, the next call puts the watermark back to the clock.
                if self.by_clock { Ok(Progress::Paused) } else { self.fire(out, limit) }
            }
            Element::Mark(mark) => {
                out.mark(mark);
                Ok(Progress::Done)
            }
        }
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.store.size() + self.cx.function.buffered()
    }

    /// Whether a large window has fired, and the next has begun to fill. Its room is then kept
    /// until that one shows its size: freeing it even once shows in a job of a dozen windows.
    #[inline(always)]
    fn needs_room_again(&mut self) -> bool {
        self.store.is_refilling() && self.demand.was_in_use(self.size_before_firing)
    }

    #[inline(always)]
    fn shrink_if_sparse(&mut self, size_before: usize) {
        if self.demand.should_shrink(size_before, self.size()) {
            self.store.shrink();
            self.cx.function.shrink();
        }
    }
}

impl<T, S, F, W, L> Operator<T, F::Out> for WindowOperator<T, S, F, W, L>
where
    L: 'static,
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    W: Store<T, S, F>,
{
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<F::Out>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let limit = &mut TimeLimit::new(cx);
        // A run may have paused in the middle of a result.
        if self.cx.function.resume(out, limit) == Progress::Paused
            || self.fire(out, limit)? == Progress::Paused
        {
            return Ok(Progress::Paused);
        }
        if self.by_clock {
            self.now = self.now.max(self.unit.of_millis(cx.clock.now()));
            self.set_watermark(self.now - 1);
            if self.fire(out, limit)? == Progress::Paused {
                return Ok(Progress::Paused);
            }
            input.strip_timestamps();
            input.stamp_rest(self.now);
        }
        if self.store.see_clock(cx.clock) {
            self.start_firing();
            if self.fire(out, limit)? == Progress::Paused {
                return Ok(Progress::Paused);
            }
        }
        if !input.is_resumed() {
            self.store.prefetch(input.records(), &mut self.cx.selector);
        }

        let size_before = self.size();
        let mut progress = Progress::Done;
        let mut elements = input.drain();
        while progress == Progress::Done {
            self.store.add_run(&mut elements, &mut self.cx);
            progress = self.store.add_firing_run(&mut elements, &mut self.cx, out, limit)?;
            if progress == Progress::Paused {
                break;
            }
            let Some(element) = elements.next() else { break };
            progress = self.take(element, out, limit)?;
        }
        if !W::GOES_BY_TIME && !self.is_firing {
            self.shrink_if_sparse(size_before.max(self.size()));
        }
        Ok(progress)
    }

    /// Records that follow the last watermark still open processing-time windows.
    fn end(&mut self, out: &mut Outlet<F::Out>, cx: &Context<'_>) -> Result<Progress, BoxError> {
        if !self.is_firing {
            self.set_watermark(i64::MAX);
        }
        self.fire(out, &mut TimeLimit::new(cx))
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        let downstream = &downstream.clone().with_new_timestamps();
        match self.store.resolution(self.cx.time.lateness) {
            _ if self.by_clock => downstream.clone(),
            // Such windows can end at any time.
            own if own.is_all() => downstream.clone().with_timers(),
            own if own.is_only_at_late_records() && downstream.is_at_records() => {
                downstream.clone().with_timers()
            }
            own => own.union(downstream),
        }
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        // A late record leaves with the timestamp that it came with.
        self.store.timestamp_resolution().filter(|_| !self.late.has_side_output())
    }

    fn wake_at(&self) -> Option<i64> {
        let due = if self.by_clock { self.store.next_due(self.cx.time) } else { None };
        let end = due.map(|last| self.unit.first_milli_from(last.saturating_add(1)));
        end.into_iter().chain(self.store.next_alarm()).min()
    }

    fn gauges(&self) -> Gauges {
        let Gauges { keys, timers, buffered, .. } = self.store.gauges();
        let buffered = buffered + self.cx.function.buffered();
        let next_due = if self.by_clock { None } else { self.store.next_due(self.cx.time) };
        Gauges { keys, timers, next_due, buffered, ..self.late.gauges() }
    }
}
