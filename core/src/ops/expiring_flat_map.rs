use core::marker::PhantomData;
use core::mem;
use core::time::Duration;

use super::flat_map::{Expand, expanding};
use crate::KeySelector;
use crate::plumbing::{Operator, Resolution};
use crate::process::TimeDomain;
use crate::state::{Demand, Expiry, Slots};
use crate::time::{Clock, TimeError, TimeUnit};

/// Like [`flat_map_with_state`](super::flat_map_with_state), with state that expires like that of an
/// [`expiring_process`](super::expiring_process).
///
/// # Errors
/// If `lifetime` is not valid.
pub fn expiring_flat_map<T, K, S, I, F>(
    lifetime: Duration,
    domain: TimeDomain,
    unit: TimeUnit,
    selector: K,
    function: F,
) -> Result<impl Operator<T, I::Item>, TimeError>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    Ok(expanding(Expiring {
        selector,
        function,
        states: Slots::new(),
        expiry: Expiry::new(lifetime, domain, unit)?,
        earliest: i64::MIN + 1,
        demand: Demand::default(),
        records: PhantomData,
    }))
}

struct Expiring<T, K: KeySelector<T>, S, F> {
    selector: K,
    function: F,
    /// Each key's latest write, which `expiry` asks for when it looks at the key, and its state.
    states: Slots<K::Key, Option<(i64, S)>>,
    expiry: Expiry,
    /// No call happens before this: the clock's time, or else just after the watermark.
    earliest: i64,
    demand: Demand,
    records: PhantomData<fn(T)>,
}

impl<T, K: KeySelector<T>, S, F> Expiring<T, K, S, F> {
    /// Drops the state that no call after `passed` can see.
    #[inline(never)]
    fn advance(&mut self, passed: i64) {
        self.earliest = passed.saturating_add(1);
        let size_before = self.states.len();
        while let Some(slot) =
            self.expiry.pop_expired(passed, |slot| Some(self.states.peek(slot)?.as_ref()?.0))
        {
            *self.states.value(slot) = None;
            self.states.release(slot);
        }
        if self.demand.should_shrink(size_before, self.states.len()) {
            self.expiry.shrink(&self.states.compact());
        }
    }
}

impl<T, K, S, I, F> Expand<T> for Expiring<T, K, S, F>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    type Iter = I::IntoIter;

    #[inline(always)]
    fn expand(&mut self, record: T, timestamp: Option<i64>) -> I::IntoIter {
        let timestamp = timestamp.filter(|_| self.expiry.domain == TimeDomain::EventTime);
        let now = self.earliest.max(timestamp.unwrap_or(i64::MIN));
        let slot = self.states.claim(self.selector.key(&record));
        let (written, state) = self.states.value(slot).get_or_insert_with(|| {
            self.expiry.note_call(slot, now, true);
            (now, S::default())
        });
        let before = mem::replace(written, now.max(*written));
        if self.expiry.is_too_long(before, *written) {
            *state = S::default();
        }
        (self.function)(state, record).into_iter()
    }

    fn prepare(&mut self, records: &[T]) {
        self.states.prefetch(records, &mut self.selector);
    }

    fn see_clock(&mut self, clock: &dyn Clock) {
        if self.expiry.domain == TimeDomain::ProcessingTime {
            self.advance(clock.now().saturating_sub(1));
        }
    }

    #[inline(always)]
    fn see_watermark(&mut self, watermark: i64) {
        if self.expiry.domain == TimeDomain::EventTime {
            self.advance(watermark);
        }
    }

    fn resolve(&self, downstream: Resolution) -> Resolution {
        match self.expiry.domain {
            // A late record writes its state just after the watermark.
            TimeDomain::EventTime => downstream.at_late_records(),
            TimeDomain::ProcessingTime => downstream,
        }
    }

    fn wake_at(&self) -> Option<i64> {
        self.expiry.wake_at()
    }

    fn keys(&self) -> usize {
        self.states.len()
    }
}
