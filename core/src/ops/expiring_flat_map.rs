use core::marker::PhantomData;
use core::time::Duration;

use super::flat_map::{Expand, expanding};
use crate::KeySelector;
use crate::plumbing::{Operator, Resolution};
use crate::process::TimeDomain;
use crate::state::{SweptState, count_lifetime};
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
    let lifetime = count_lifetime(lifetime, domain, unit)?;
    Ok(expanding(Expiring {
        selector,
        function,
        states: SweptState::new(lifetime),
        domain,
        earliest: i64::MIN + 1,
        records: PhantomData,
    }))
}

struct Expiring<T, K: KeySelector<T>, S, F> {
    selector: K,
    function: F,
    states: SweptState<K::Key, S>,
    domain: TimeDomain,
    /// No call happens before this: the clock's time, or else just after the watermark.
    earliest: i64,
    records: PhantomData<fn(T)>,
}

impl<T, K: KeySelector<T>, S: Default, F> Expiring<T, K, S, F> {
    /// Takes note that no call will happen at `passed` or before.
    #[inline]
    fn advance(&mut self, passed: i64) {
        self.earliest = passed.saturating_add(1);
        self.states.advance(passed);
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
        let timestamp = timestamp.filter(|_| self.domain == TimeDomain::EventTime);
        let now = self.earliest.max(timestamp.unwrap_or(i64::MIN));
        let state = self.states.write(self.selector.key(&record), now);
        (self.function)(state, record).into_iter()
    }

    fn prepare(&mut self, records: &[T]) {
        self.states.prefetch(records, &mut self.selector);
    }

    fn see_clock(&mut self, clock: &dyn Clock) {
        if self.domain == TimeDomain::ProcessingTime {
            self.advance(clock.now().saturating_sub(1));
        }
    }

    #[inline(always)]
    fn see_watermark(&mut self, watermark: i64) {
        if self.domain == TimeDomain::EventTime {
            self.advance(watermark);
        }
    }

    fn resolve(&self, downstream: Resolution) -> Resolution {
        match self.domain {
            // A late record writes its state just after the watermark.
            TimeDomain::EventTime => downstream.at_late_records(),
            TimeDomain::ProcessingTime => downstream,
        }
    }

    fn wake_at(&self) -> Option<i64> {
        self.states
            .next_sweep()
            .filter(|_| self.domain == TimeDomain::ProcessingTime)?
            .checked_add(1)
    }

    fn keys(&self) -> usize {
        self.states.len()
    }
}
