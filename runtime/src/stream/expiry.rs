//! Keyed state that is dropped after a time without a write.

use std::fmt;
use std::time::Duration;

use catchment_core::ops;

use super::process;
use crate::plan::{Stage, Timestamps};
use crate::{
    AnyProcessResult, DataStream, KeySelector, KeyedContext, KeyedStream, Persists, TimeDomain,
    Timer, Transient,
};

/// A keyed stream whose next operator's state expires, from [`KeyedStream::expire_state`].
#[derive(Clone)]
#[must_use = "a stream does nothing until it reaches a sink"]
pub struct ExpiringStream<T, S, P = Transient> {
    keyed: KeyedStream<T, S, P>,
    lifetime: Duration,
    domain: TimeDomain,
}

impl<T: Send + 'static, S: KeySelector<T>, P> KeyedStream<T, S, P> {
    /// Has the next operator drop a key's state once `lifetime` has passed since it was written.
    /// Each call of a function for the key counts as a write. Timers are kept.
    ///
    /// In event time a call happens at the timestamp of its record or timer, or just after the
    /// watermark if that is later. So a record finds no state if it is `lifetime` or more after the
    /// latest write, however far the watermark lags.
    ///
    /// ```
    /// # use catchment::{Environment, TimeDomain, Watermarks};
    /// # use std::time::Duration;
    /// // Passes an alarm only after 10 ms without one.
    /// let alarms = Environment::new()
    ///     .from_data([("disk", 0), ("disk", 9), ("disk", 18), ("disk", 28)])
    ///     .assign_timestamps(|&(_, time)| time, Watermarks::monotonic())
    ///     .key_by(|&(alarm, _)| alarm)
    ///     .expire_state(Duration::from_millis(10), TimeDomain::EventTime)
    ///     .process(|seen, alarm, cx| cx.extend(seen.replace(()).is_none().then_some(alarm)));
    /// assert_eq!(alarms.execute_and_collect()?.try_to_vec()?, [("disk", 0), ("disk", 28)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "StateTtlConfig", alias = "enableTimeToLive", alias = "ttl")]
    pub fn expire_state(self, lifetime: Duration, domain: TimeDomain) -> ExpiringStream<T, S, P> {
        ExpiringStream { keyed: self, lifetime, domain }
    }
}

impl<T: Send + 'static, S: KeySelector<T>, P> ExpiringStream<T, S, P> {
    /// Like [`KeyedStream::reduce`]. The fold starts anew when it has expired.
    #[track_caller]
    pub fn reduce<F>(self, function: F) -> DataStream<T>
    where
        T: Clone,
        F: FnMut(T, T) -> T + Clone + Send + 'static,
        P: Persists<S::Key, T>,
    {
        let stage = self.with_needs(Stage::new("reduce"));
        let Self { keyed, lifetime, domain } = self;
        let unit = keyed.stream.env.use_time_unit();
        keyed.try_apply(stage, move |key| {
            ops::expiring_reduce(lifetime, domain, unit, key, function.clone())
        })
    }

    /// Like [`KeyedStream::flat_map_with_state`]. State that has expired is the default again.
    #[track_caller]
    pub fn flat_map_with_state<State, I, F>(self, function: F) -> DataStream<I::Item>
    where
        State: Default + Clone + Send + 'static,
        I: IntoIterator<Item: Send, IntoIter: Send> + 'static,
        F: FnMut(&mut State, T) -> I + Clone + Send + 'static,
        P: Persists<S::Key, State>,
    {
        let stage = self.with_needs(Stage::new("flat_map_with_state"));
        let Self { keyed, lifetime, domain } = self;
        let unit = keyed.stream.env.use_time_unit();
        keyed.try_apply(stage, move |key| {
            ops::expiring_flat_map(lifetime, domain, unit, key, function.clone())
        })
    }

    /// Like [`KeyedStream::process`]. State that has expired is `None`, and setting a timer fails
    /// the job at once.
    #[track_caller]
    pub fn process<State, U, R, F>(self, function: F) -> DataStream<U>
    where
        P: Persists<S::Key, State>,
        State: Clone + Send + 'static,
        U: Send + 'static,
        R: AnyProcessResult + 'static,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U>) -> R,
        F: Clone + Send + 'static,
    {
        let stage = self.with_needs(process::stage());
        let Self { keyed, lifetime, domain } = self;
        let unit = keyed.stream.env.use_time_unit();
        keyed.try_apply(stage, move |key| {
            ops::expiring_process_without_timers(lifetime, domain, unit, key, function.clone())
        })
    }

    /// Like [`KeyedStream::process_with_timers`]. State that has expired is `None`.
    #[track_caller]
    pub fn process_with_timers<State, U, R, Q, F, G>(
        self,
        on_record: F,
        on_timer: G,
    ) -> DataStream<U>
    where
        P: Persists<S::Key, State>,
        State: Clone + Send + 'static,
        U: Send + 'static,
        R: AnyProcessResult + 'static,
        Q: AnyProcessResult + 'static,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U>) -> R,
        F: Clone + Send + 'static,
        G: FnMut(&mut Option<State>, Timer, &mut KeyedContext<'_, S::Key, U>) -> Q,
        G: Clone + Send + 'static,
    {
        let stage = self.with_needs(process::stage());
        let Self { keyed, lifetime, domain } = self;
        let unit = keyed.stream.env.use_time_unit();
        keyed.try_apply(stage, move |key| {
            ops::expiring_process(lifetime, domain, unit, key, on_record.clone(), on_timer.clone())
        })
    }

    fn with_needs(&self, stage: Stage) -> Stage {
        match self.domain {
            TimeDomain::EventTime => stage.timestamps(Timestamps::Needs),
            TimeDomain::ProcessingTime => stage,
        }
    }
}

impl<T, S, P> fmt::Debug for ExpiringStream<T, S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { keyed, lifetime, domain } = self;
        let mut fields = f.debug_struct("ExpiringStream");
        fields.field("keyed", keyed).field("lifetime", lifetime).field("domain", domain).finish()
    }
}
