//! The state and timers of a keyed process function.

mod saved;

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::hash::Hash;

use super::ending::Ending;
use crate::plumbing::{Context, Mark, Outlet, Progress, TimeLimit};
use crate::process::{KeyedContext, ProcessContext, ProcessResult, TimeDomain, Timer};
use crate::state::{Demand, Expiry, Slots};
use crate::time::{Clock, TimeError, Timers};
use crate::{BoxError, KeySelector, Output};

/// The most timers to fire in one go, whatever the time limit. Timers can set timers for ever.
const TIMERS_PER_CALL: usize = 4096;

/// After how many records the size of the state is looked at. Shrinking renumbers the slots, which
/// order timers of equal time, so it must not depend on where batches end.
const RECORDS_PER_LOOK: u32 = 128;

/// Everything but the user's functions.
pub(super) struct Keys<K, S, B, const EXPIRES: bool> {
    /// A key has a slot for as long as it has a value or a timer.
    states: Slots<K, Option<S>>,
    pub(super) broadcast: B,
    event_timers: Timers,
    clock_timers: Timers,
    watermark: i64,
    /// The last watermark that was passed on. It lags while the timers of a new one fire.
    passed_on: i64,
    /// The watermark that comes once more after a restore.
    resumed_at: Option<i64>,
    /// Whether the stream has timestamps.
    pub(super) is_timed: bool,
    /// The latest of them so far.
    latest: i64,
    records_until_look: u32,
    /// Whether all pending timers have fired, and no record has come since.
    has_ended: bool,
    /// Which timers are being fired. No element is taken meanwhile.
    firing: Option<Firing>,
    /// Set while `firing` is [`Firing::All`].
    ending: Option<Ending>,
    /// Whether the watermark is to be passed on when they all have.
    holds_watermark: bool,
    size_before_firing: usize,
    demand: Demand,
    /// Unused unless `EXPIRES`.
    expiry: Expiry,
}

#[derive(Clone, Copy)]
enum Firing {
    /// The event-time timers up to the watermark, which had to reach this time for those so far.
    EventTime(i64),
    /// The processing-time timers up to this time.
    ProcessingTime(i64),
    All,
}

/// When a function is called.
#[derive(Clone, Copy)]
struct Moment {
    /// The time by which state expires.
    now: i64,
    /// See [`ProcessContext::reached`].
    reached: Option<i64>,
}

impl<K: Hash + Eq, S, B, const EXPIRES: bool> Keys<K, S, B, EXPIRES> {
    pub(super) fn new(expiry: Expiry) -> Self
    where
        B: Default,
    {
        Self {
            states: Slots::new(),
            broadcast: B::default(),
            event_timers: Timers::default(),
            clock_timers: Timers::default(),
            watermark: i64::MIN,
            passed_on: i64::MIN,
            resumed_at: None,
            is_timed: false,
            latest: i64::MIN,
            records_until_look: RECORDS_PER_LOOK,
            has_ended: false,
            firing: None,
            ending: None,
            holds_watermark: false,
            size_before_firing: 0,
            demand: Demand::default(),
            expiry,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.states.len()
    }

    pub(super) fn timers(&self) -> usize {
        self.event_timers.len() + self.clock_timers.len()
    }

    pub(super) fn prefetch<T>(&self, records: &[T], selector: &mut impl KeySelector<T, Key = K>) {
        self.states.prefetch(records, selector);
    }

    #[inline(always)]
    pub(super) fn claim<Q>(&mut self, key: Cow<'_, Q>) -> usize
    where
        Q: ToOwned<Owned = K> + Hash + Eq + ?Sized,
        K: Borrow<Q>,
    {
        self.states.claim(key)
    }

    pub(super) fn next_event_timer(&self) -> Option<i64> {
        self.event_timers.next()
    }

    /// When the clock is next needed.
    pub(super) fn wake_at(&self) -> Option<i64> {
        let expiry = if EXPIRES { self.expiry.wake_at() } else { None };
        self.next_clock_timer().into_iter().chain(expiry).min()
    }

    /// Timers that were set as the stream ended do not run, unless a record shows that it goes on.
    fn next_clock_timer(&self) -> Option<i64> {
        self.clock_timers.next().filter(|_| !self.has_ended)
    }

    /// Starts firing the processing-time timers that are due, unless others are being fired.
    pub(super) fn see_clock(&mut self, clock: &dyn Clock) {
        if self.firing.is_none()
            && let Some(next) = self.next_clock_timer()
            && let now = clock.now()
            && next <= now
        {
            self.start(Firing::ProcessingTime(now));
        }
        if EXPIRES && self.expiry.domain == TimeDomain::ProcessingTime {
            self.expiry.clock = clock.now();
            self.free_expired_unless_firing();
        }
    }

    /// Says whether `watermark` makes timers due. If so, [`fire`](Self::fire) passes it on.
    #[inline(always)]
    pub(super) fn see_watermark(&mut self, watermark: i64) -> bool {
        self.watermark = watermark;
        if watermark < i64::MAX && !self.event_timers.may_be_due(watermark) {
            self.passed_on = watermark;
            self.free_expired_unless_firing();
            return false;
        }
        if self.resumed_at == Some(watermark) {
            return false;
        }
        if watermark == i64::MAX {
            self.start_ending();
        } else {
            self.start(Firing::EventTime(self.passed_on.saturating_add(1)));
        }
        self.holds_watermark = true;
        true
    }

    /// Starts firing all timers, unless the last watermark has done so and no record has followed.
    pub(super) fn see_end(&mut self) {
        if self.firing.is_none() && !self.has_ended {
            self.watermark = i64::MAX;
            self.start_ending();
        }
    }

    /// Calls `on_record` for the key in `slot`.
    #[inline(always)]
    pub(super) fn take_record<T, U, R: ProcessResult>(
        &mut self,
        slot: usize,
        on_record: &mut impl FnMut(&mut Option<S>, T, &mut KeyedContext<'_, K, U, B>) -> R,
        record: T,
        output: Output<'_, U>,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        self.latest = self.latest.max(output.time.unwrap_or(i64::MIN));
        let now = self.now_for_expiry(output.time, i64::MAX);
        self.call(slot, on_record, record, output, Moment { now, reached: None }, cx)?;
        self.records_until_look -= 1;
        if self.records_until_look == 0 {
            self.records_until_look = RECORDS_PER_LOOK;
            self.has_ended = false;
            self.shrink_if_sparse(self.size());
        }
        Ok(())
    }

    /// Goes on firing the timers that are due.
    pub(super) fn fire<U, R: ProcessResult>(
        &mut self,
        on_timer: &mut impl FnMut(&mut Option<S>, Timer, &mut KeyedContext<'_, K, U, B>) -> R,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        let Some(firing) = self.firing else { return Ok(Progress::Done) };
        for _ in 0..TIMERS_PER_CALL {
            let Some((timer, slot)) = self.pop_due(firing)? else {
                self.stop_firing(out);
                return Ok(Progress::Done);
            };
            let timestamp = self.is_timed.then(|| match timer.domain {
                TimeDomain::EventTime => timer.time,
                TimeDomain::ProcessingTime => self.latest.max(self.passed_on.saturating_add(1)),
            });
            let mut reached = None;
            if let Some(Firing::EventTime(so_far)) = &mut self.firing {
                *so_far = timer.time.max(*so_far);
                reached = Some(*so_far);
            }
            let due =
                if timer.domain == TimeDomain::ProcessingTime { timer.time } else { i64::MAX };
            let now = self.now_for_expiry(timestamp, due);
            self.call(slot, on_timer, timer, out.at(timestamp), Moment { now, reached }, cx)?;
            if out.is_full() || limit.is_up_after_step() {
                break;
            }
        }
        Ok(Progress::Paused)
    }

    /// Runs `function` for the key in `slot`, and forgets the key if it is left with nothing.
    #[inline(always)]
    fn call<U, E, R: ProcessResult>(
        &mut self,
        slot: usize,
        function: &mut impl FnMut(&mut Option<S>, E, &mut KeyedContext<'_, K, U, B>) -> R,
        event: E,
        output: Output<'_, U>,
        Moment { now, reached }: Moment,
        cx: &Context<'_>,
    ) -> Result<(), BoxError> {
        let Self { states, event_timers, clock_timers, .. } = self;
        let (key, value) = states.get(slot);
        if EXPIRES && self.expiry.has_expired(slot, now) {
            *value = None;
        }
        // Borrowed anew, for no longer than the rest of the context.
        let output = output.outlet.at(output.time);
        let mut context = ProcessContext::new(output, self.watermark, &self.broadcast, cx);
        context.reached = reached;
        let mut context = KeyedContext { context, key, slot, event_timers, clock_timers };
        let result = function(value, event, &mut context).into_result();
        if EXPIRES {
            self.expiry.note_call(slot, now, value.is_some());
        }
        if value.is_none() && !event_timers.has_any(slot) && !clock_timers.has_any(slot) {
            states.release(slot);
        }
        result
    }

    /// The time of a call, for state that expires. One for a timer that the clock has passed happens
    /// when that was `due`.
    #[inline(always)]
    fn now_for_expiry(&self, timestamp: Option<i64>, due: i64) -> i64 {
        match self.expiry.domain {
            _ if !EXPIRES => i64::MIN,
            TimeDomain::EventTime => {
                self.passed_on.saturating_add(1).max(timestamp.unwrap_or(i64::MIN))
            }
            TimeDomain::ProcessingTime => self.expiry.clock.min(due),
        }
    }

    #[inline(always)]
    fn free_expired_unless_firing(&mut self) {
        if EXPIRES && self.firing.is_none() {
            let size_before = self.size();
            self.free_expired();
            self.shrink_if_sparse(size_before);
        }
    }

    /// Drops the state that no later call can see.
    fn free_expired(&mut self) {
        let passed = match self.expiry.domain {
            TimeDomain::EventTime => self.passed_on,
            TimeDomain::ProcessingTime => {
                let next_timer = self.next_clock_timer().unwrap_or(i64::MAX);
                self.expiry.clock.min(next_timer).saturating_sub(1)
            }
        };
        while let Some(slot) = self.expiry.pop_expired(passed) {
            *self.states.value(slot) = None;
            if !self.has_timers(slot) {
                self.states.release(slot);
            }
        }
    }

    /// Deletes and returns the next timer to fire, with the slot of its key.
    #[inline(always)]
    fn pop_due(&mut self, firing: Firing) -> Result<Option<(Timer, usize)>, TimeError> {
        let timer = |domain| move |(time, slot)| (Timer { time, domain }, slot);
        match (firing, &mut self.ending) {
            (Firing::EventTime(_), _) => {
                Ok(self.event_timers.pop_due(self.watermark).map(timer(TimeDomain::EventTime)))
            }
            (Firing::ProcessingTime(now), _) => {
                Ok(self.clock_timers.pop_due(now).map(timer(TimeDomain::ProcessingTime)))
            }
            (Firing::All, Some(ending)) => {
                ending.pop(&mut self.event_timers, &mut self.clock_timers)
            }
            (Firing::All, None) => Ok(None),
        }
    }

    #[inline(always)]
    fn start(&mut self, firing: Firing) {
        self.firing = Some(firing);
        self.size_before_firing = self.size();
    }

    #[cold]
    fn start_ending(&mut self) {
        // A last watermark that records have followed says nothing of how far they reached.
        let reached = if self.passed_on < i64::MAX { self.passed_on } else { i64::MIN };
        self.ending = Some(Ending::new(self.latest.max(reached)));
        self.start(Firing::All);
    }

    #[inline(always)]
    fn stop_firing<U>(&mut self, out: &mut Outlet<U>) {
        if let Some(Firing::All) = self.firing.take() {
            self.ending = None;
            self.note_ended();
        }
        if self.holds_watermark {
            self.holds_watermark = false;
            self.passed_on = self.watermark;
            out.mark(Mark::Watermark(self.watermark));
        }
        if EXPIRES {
            self.free_expired();
        }
        self.shrink_if_sparse(self.size_before_firing);
    }

    fn note_ended(&mut self) {
        self.has_ended = true;
        // The next record then clears the flag, at no cost to the others.
        self.records_until_look = 1;
    }

    #[inline]
    fn has_timers(&self, slot: usize) -> bool {
        self.event_timers.has_any(slot) || self.clock_timers.has_any(slot)
    }

    #[inline(always)]
    fn size(&self) -> usize {
        self.len() + self.timers()
    }

    #[inline(always)]
    fn shrink_if_sparse(&mut self, size_before: usize) {
        if self.demand.should_shrink(size_before, self.size()) {
            self.shrink();
        }
    }

    #[cold]
    fn shrink(&mut self) {
        let renumbering = self.states.compact();
        self.event_timers.shrink(&renumbering);
        self.clock_timers.shrink(&renumbering);
        if EXPIRES {
            self.expiry.shrink(&renumbering);
        }
    }
}
