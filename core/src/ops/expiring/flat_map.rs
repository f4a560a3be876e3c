use alloc::string::String;
use core::marker::PhantomData;
use core::time::Duration;

use super::Expiring;
use crate::ops::flat_map::{Expand, expanding};
use crate::ops::fold;
use crate::ops::form::{AsIs, Form, Unwrapped};
use crate::plumbing::{LegalMarks, Loader, Operator, Resolution, Saver, Stateful};
use crate::process::TimeDomain;
use crate::time::{Clock, TimeError, TimeUnit};
use crate::{BoxError, KeySelector};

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
) -> Result<impl Operator<T, I::Item> + Stateful<Key = K::Key, Value = S, Other = ()>, TimeError>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    let keys = Expiring::new(lifetime, domain, unit, selector)?;
    Ok(expanding(FlatMap::new("flat_map_with_state", AsIs, keys, function)))
}

/// Like [`reduce`](crate::ops::reduce), with totals that expire likewise.
///
/// # Errors
/// If `lifetime` is not valid.
pub fn expiring_reduce<T: Clone, K: KeySelector<T>>(
    lifetime: Duration,
    domain: TimeDomain,
    unit: TimeUnit,
    selector: K,
    mut function: impl FnMut(T, T) -> T,
) -> Result<impl Operator<T, T> + Stateful<Key = K::Key, Value = T, Other = ()>, TimeError> {
    let keys = Expiring::new(lifetime, domain, unit, selector)?;
    let fold = move |total: &mut Option<T>, record| fold(total, record, &mut function);
    Ok(expanding(FlatMap::new("reduce", Unwrapped, keys, fold)))
}

struct FlatMap<T, K: KeySelector<T>, S, F, M> {
    name: &'static str,
    keys: Expiring<T, K, S>,
    function: F,
    /// The watermark that comes once more after a restore. If it is the last, a sweep would drop the
    /// state of the records that have followed it.
    resumed_at: Option<i64>,
    form: PhantomData<M>,
}

impl<T, K: KeySelector<T>, S, F, M: Form<S>> FlatMap<T, K, S, F, M> {
    fn new(name: &'static str, _: M, keys: Expiring<T, K, S>, function: F) -> Self {
        Self { name, keys, function, resumed_at: None, form: PhantomData }
    }
}

impl<T, K, S, I, F, M> Expand<T> for FlatMap<T, K, S, F, M>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    type Iter = I::IntoIter;

    #[inline(always)]
    fn expand(&mut self, record: T, timestamp: Option<i64>) -> I::IntoIter {
        let now = self.keys.time_of_write(timestamp.filter(|_| self.keys.goes_by_timestamps()));
        let mut writing = self.keys.states.write(self.keys.selector.key(&record), now);
        let (_, state) = writing.get();
        (self.function)(state, record).into_iter()
    }

    #[inline(always)]
    fn looks_ahead(&self) -> bool {
        self.keys.states.outgrows_cache()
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
        if self.resumed_at != Some(watermark) {
            self.keys.sweep_at(watermark);
        }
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

impl<T, K: KeySelector<T>, S: Default, F, M: Form<S>> Stateful for FlatMap<T, K, S, F, M> {
    type Key = K::Key;
    type Value = M::Value;
    type Other = ();

    fn kind(&self) -> String {
        self.keys.kind(self.name)
    }

    fn save_entries(&mut self, to: &mut impl Saver<K::Key, M::Value, ()>) -> Result<(), BoxError> {
        self.keys.save::<M>(to)
    }

    fn resume_at(&mut self, marks: LegalMarks) {
        self.resumed_at = Some(marks.watermark());
        self.keys.see_watermark(marks.watermark());
    }

    fn restore_entry(
        &mut self,
        key: K::Key,
        from: &mut impl Loader<K::Key, M::Value, ()>,
    ) -> Result<(), BoxError> {
        self.keys.restore::<M>(key, from)
    }
}
