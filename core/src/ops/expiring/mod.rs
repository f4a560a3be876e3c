//! Operators without timers whose keyed state expires.

mod flat_map;
mod process;
mod saved;

use core::marker::PhantomData;
use core::time::Duration;

pub use flat_map::{expiring_flat_map, expiring_reduce};
pub use process::expiring_process_without_timers;

use crate::KeySelector;
use crate::process::TimeDomain;
use crate::state::{SweptState, count_lifetime};
use crate::time::{Clock, TimeError, TimeUnit};

/// The state of each record's key, and the time by which that expires.
struct Expiring<T, K: KeySelector<T>, S> {
    selector: K,
    states: SweptState<K::Key, S>,
    domain: TimeDomain,
    /// No call happens before this: the clock's time, or else just after the watermark.
    earliest: i64,
    records: PhantomData<fn(T)>,
}

impl<T, K: KeySelector<T>, S: Default> Expiring<T, K, S> {
    fn new(
        lifetime: Duration,
        domain: TimeDomain,
        unit: TimeUnit,
        selector: K,
    ) -> Result<Self, TimeError> {
        let states = SweptState::new(count_lifetime(lifetime, domain, unit)?);
        Ok(Self { selector, states, domain, earliest: i64::MIN + 1, records: PhantomData })
    }

    fn prefetch(&mut self, records: &[T]) {
        self.states.prefetch(records, &mut self.selector);
    }

    #[inline(always)]
    fn goes_by_timestamps(&self) -> bool {
        self.domain == TimeDomain::EventTime
    }

    /// It must be given a `timestamp` only if it [goes by those](Self::goes_by_timestamps).
    #[inline(always)]
    fn time_of_write(&self, timestamp: Option<i64>) -> i64 {
        self.earliest.max(timestamp.unwrap_or(i64::MIN))
    }

    fn see_clock(&mut self, clock: &dyn Clock) {
        if self.domain == TimeDomain::ProcessingTime {
            self.earliest = clock.now().max(i64::MIN + 1);
            self.states.advance(self.earliest - 1);
        }
    }

    #[inline(always)]
    fn see_watermark(&mut self, watermark: i64) {
        if self.domain == TimeDomain::EventTime {
            self.earliest = watermark.saturating_add(1);
        }
    }

    /// Frees what has expired by a `watermark` that it has seen, if a sweep is due.
    #[inline(always)]
    fn sweep_at(&mut self, watermark: i64) {
        if self.domain == TimeDomain::EventTime {
            self.states.advance(watermark);
        }
    }

    fn wake_at(&self) -> Option<i64> {
        let sweep = self.states.next_sweep().filter(|_| self.domain == TimeDomain::ProcessingTime);
        sweep?.checked_add(1)
    }
}
