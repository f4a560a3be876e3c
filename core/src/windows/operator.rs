//! The operator that all kinds of window share.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::time::Duration;
use core::{fmt, mem};

use super::function::WindowFunction;
use super::{Window, Windowed};
use crate::plumbing::{
    Batch, Context, Element, Gauges, Mark, Operator, Outlet, Progress, Resolution,
};
use crate::time::{TimeError, millis};
use crate::{BoxError, KeySelector, OutputTag};

/// The settings of a window operator.
pub struct Options<T> {
    /// How long a window lives on after it has fired. It has no effect on processing time.
    pub allowed_lateness: Duration,
    /// Where records go that are too late for all their windows.
    pub late: Option<OutputTag<T>>,
    /// Whether the function gives the same result in any order and grouping of the records.
    pub any_order: bool,
    pub(super) by_clock: bool,
}

impl<T> Default for Options<T> {
    fn default() -> Self {
        Self { allowed_lateness: Duration::ZERO, late: None, any_order: false, by_clock: false }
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
            .finish_non_exhaustive()
    }
}

/// How far time has come for the windows.
#[derive(Clone, Copy)]
pub(super) struct Horizon {
    pub(super) watermark: i64,
    pub(super) lateness: i64,
}

impl Horizon {
    /// The watermark that ends the life of a window whose last timestamp is `last`.
    #[inline]
    pub(super) fn expiry(self, last: i64) -> i64 {
        last.saturating_add(self.lateness)
    }

    #[inline]
    pub(super) fn is_due(self, last: i64) -> bool {
        last <= self.watermark
    }

    #[inline]
    pub(super) fn is_expired(self, last: i64) -> bool {
        self.expiry(last) <= self.watermark
    }
}

/// What the operator lends to its store.
pub(super) struct Tools<S, F> {
    pub(super) selector: S,
    pub(super) function: F,
    pub(super) horizon: Horizon,
}

/// Where the accumulators of one kind of window live.
pub(super) trait Store<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> {
    /// Gets ready for a new batch. It may take all the records at once, if none of them needs more
    /// than folding in, and none of the marks concerns them.
    fn prepare(&mut self, batch: &mut Batch<T>, tools: &mut Tools<S, F>);

    /// Takes elements for as long as they need nothing but folding in, and returns the next one.
    #[inline(always)]
    fn absorb(
        &mut self,
        elements: &mut impl Iterator<Item = Element<T>>,
        _: &mut Tools<S, F>,
    ) -> Option<Element<T>> {
        elements.next()
    }

    /// Adds a record to its live windows and fires those that are due. Returns it if it has none.
    fn add(
        &mut self,
        record: T,
        time: Option<i64>,
        tools: &mut Tools<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Option<T>, TimeError>;

    /// Fills the empty `results` with the accumulators of the earliest window that is due, and
    /// returns its bounds. Drops expired windows on the way.
    fn pop_due(
        &mut self,
        _: &mut Tools<S, F>,
        _results: &mut Vec<(S::Key, F::Acc)>,
    ) -> Option<Window> {
        None
    }

    /// The watermark at which the next window fires, given no lateness.
    fn next_due(&self) -> Option<i64> {
        None
    }

    /// The watermarks that the windows can tell apart.
    fn resolution(&self, lateness: i64) -> Resolution;

    /// The spans within which timestamps make no difference to the windows.
    fn timestamp_resolution(&self) -> Option<Resolution> {
        None
    }

    fn gauges(&self) -> Gauges;
}

pub(super) struct WindowOperator<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, W> {
    store: W,
    tools: Tools<S, F>,
    options: Options<T>,
    /// The window that is being emitted.
    window: Window,
    /// What is left of it.
    results: VecDeque<(S::Key, F::Acc)>,
    /// The watermark to pass on when all that it fires has been emitted.
    held: Option<i64>,
    /// Whether the input has had its last watermark.
    ended: bool,
    mid_batch: bool,
    dropped: u64,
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
        let lateness = millis("allowed lateness", options.allowed_lateness)?;
        let lateness = if options.by_clock { 0 } else { lateness };
        let tools =
            Tools { selector, function, horizon: Horizon { watermark: i64::MIN, lateness } };
        let (window, results) = (Window::GLOBAL, VecDeque::new());
        Ok(Self {
            store,
            tools,
            options,
            window,
            results,
            held: None,
            ended: false,
            mid_batch: false,
            dropped: 0,
        })
    }

    /// Emits the windows that are due at `watermark`, and says whether it got to the end.
    fn advance(&mut self, watermark: i64, out: &mut Outlet<F::Out>) -> bool {
        self.tools.horizon.watermark = watermark;
        let Self { window, results, .. } = self;
        loop {
            let mut output = out.at(Some(window.last));
            while !output.outlet.is_full()
                && let Some((key, value)) = results.pop_front()
            {
                self.tools.function.emit(Windowed { key, window: *window, value }, &mut output);
            }
            if out.is_full() {
                return false;
            }
            let mut refill = Vec::from(mem::take(results));
            let due = self.store.pop_due(&mut self.tools, &mut refill);
            *results = refill.into();
            let Some(due) = due else { break };
            *window = due;
        }
        if let Some(watermark) = self.held.take() {
            out.mark(Mark::Watermark(watermark));
        }
        true
    }

    /// Handles one element, and says whether the operator can go on to the next.
    #[inline(always)]
    fn take(&mut self, element: Element<T>, out: &mut Outlet<F::Out>) -> Result<bool, TimeError> {
        match element {
            Element::Record(record, time) => {
                // A record in a gap between sliding windows is in none, yet need not be late.
                if let Some(record) = self.store.add(record, time, &mut self.tools, out)?
                    && time.is_some_and(|time| self.tools.horizon.is_expired(time))
                {
                    let kept =
                        self.options.late.is_some_and(|tag| out.push_side(tag, record, time));
                    self.dropped += u64::from(!kept);
                }
            }
            Element::Mark(Mark::Watermark(watermark))
                if !self.options.by_clock || watermark == i64::MAX =>
            {
                (self.held, self.ended) = (Some(watermark), watermark == i64::MAX);
                // On processing time, the next call puts the watermark back to the clock.
                return Ok(self.advance(watermark, out) && !self.options.by_clock);
            }
            Element::Mark(mark) => out.mark(mark),
        }
        Ok(!out.is_full())
    }
}

impl<T, S, F, W> Operator<T, F::Out> for WindowOperator<T, S, F, W>
where
    T: 'static,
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
        self.tools.function.resume(out);
        if !self.advance(self.tools.horizon.watermark, out) {
            return Ok(Progress::Paused);
        }
        if self.options.by_clock {
            let now = cx.clock.now().max(i64::MIN + 1);
            input.strip_timestamps();
            input.stamp_rest(now);
            if !self.advance(now - 1, out) {
                return Ok(Progress::Paused);
            }
        }
        if !mem::replace(&mut self.mid_batch, true) {
            self.store.prepare(input, &mut self.tools);
        }
        let mut elements = input.drain();
        while let Some(element) = self.store.absorb(&mut elements, &mut self.tools) {
            if !self.take(element, out)? {
                return Ok(Progress::Paused);
            }
        }
        self.mid_batch = false;
        // An idle input can come back after the last watermark. No later call is promised then.
        let finished = !self.ended || self.advance(i64::MAX, out);
        Ok(if finished { Progress::Done } else { Progress::Paused })
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        match self.options.by_clock {
            true => downstream.clone(),
            false => self.store.resolution(self.tools.horizon.lateness).union(downstream),
        }
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        // A late record leaves with the timestamp that it came with.
        self.store.timestamp_resolution().filter(|_| self.options.late.is_none())
    }

    fn wake_at(&self) -> Option<i64> {
        let due = self.options.by_clock.then(|| self.store.next_due());
        due.flatten().map(|last| last.saturating_add(1))
    }

    fn gauges(&self) -> Gauges {
        let stored = self.store.gauges();
        Gauges {
            keys: stored.keys + self.results.len(),
            buffered: stored.buffered + self.tools.function.buffered(),
            late: self.dropped,
            ..stored
        }
    }
}
