use core::time::Duration;

use super::Expiring;
use crate::KeySelector;
use crate::ops::flat_map::{Expand, expanding};
use crate::plumbing::{Operator, Resolution};
use crate::process::TimeDomain;
use crate::time::{Clock, TimeError, TimeUnit};

/// Like [`flat_map_with_state`](crate::ops::flat_map_with_state), with state that expires like that of an
/// [`expiring_process`](crate::ops::expiring_process).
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
    Ok(expanding(FlatMap { keys: Expiring::new(lifetime, domain, unit, selector)?, function }))
}

struct FlatMap<T, K: KeySelector<T>, S, F> {
    keys: Expiring<T, K, S>,
    function: F,
}

impl<T, K, S, I, F> Expand<T> for FlatMap<T, K, S, F>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    type Iter = I::IntoIter;

    #[inline(always)]
    fn expand(&mut self, record: T, timestamp: Option<i64>) -> I::IntoIter {
        let mut writing = self.keys.write(&record, timestamp);
        let (_, state) = writing.get();
        (self.function)(state, record).into_iter()
    }

    fn prepare(&mut self, records: &[T]) {
        self.keys.prefetch(records);
    }

    fn see_clock(&mut self, clock: &dyn Clock) {
        self.keys.see_clock(clock);
    }

    #[inline(always)]
    fn see_watermark(&mut self, watermark: i64) {
        self.keys.see_watermark(watermark);
        self.keys.sweep_at(watermark);
    }

    fn resolve(&self, downstream: Resolution) -> Resolution {
        match self.keys.domain {
            // A late record writes its state just after the watermark.
            TimeDomain::EventTime => downstream.at_late_records(),
            TimeDomain::ProcessingTime => downstream,
        }
    }

    fn wake_at(&self) -> Option<i64> {
        self.keys.wake_at()
    }

    fn keys(&self) -> usize {
        self.keys.states.len()
    }
}
