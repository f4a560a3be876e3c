//! Keyed state that is dropped after a time without a write.

use core::fmt;
use core::time::Duration;

use super::stage::OnLate;
use super::{Chain, KeyedChain};
use crate::process::{AnyProcessResult, KeyedContext, TimeDomain, Timer};
use crate::time::Untimed;
use crate::{KeySelector, ops};

/// A keyed chain whose next operator's state expires, from [`KeyedChain::expire_state`].
#[must_use = "a chain does nothing until it is given a sink"]
pub struct ExpiringChain<'a, In, T, S, Time = Untimed> {
    keyed: KeyedChain<'a, In, T, S, Time>,
    lifetime: Duration,
    domain: TimeDomain,
}

impl<'a, In, T, S, Time> KeyedChain<'a, In, T, S, Time> {
    /// Has the next operator drop a key's state once `lifetime` has passed since it was written.
    /// Each call of a function for the key counts as a write. Timers are kept.
    ///
    /// In event time a call happens at the timestamp of its record or timer, or just after the
    /// watermark if that is later.
    ///
    /// ```
    /// # use catchment_core::{chain::Chain, process::TimeDomain};
    /// # use core::time::Duration;
    /// let mut presses = Vec::new();
    /// let mut pipeline = Chain::<char>::timed(|| 0)
    ///     .key_by(|&button| button)
    ///     .expire_state(Duration::from_millis(10), TimeDomain::EventTime)
    ///     .process(|bouncing, _, cx| if bouncing.replace(()).is_none() { cx.push(cx.timestamp()) })
    ///     .for_each(|time| presses.extend(time))?;
    /// [0, 2, 11, 21].into_iter().try_for_each(|time| pipeline.push_at('a', time))?;
    /// pipeline.finish()?;
    /// assert_eq!(presses, [0, 21]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn expire_state(
        self,
        lifetime: Duration,
        domain: TimeDomain,
    ) -> ExpiringChain<'a, In, T, S, Time> {
        ExpiringChain { keyed: self, lifetime, domain }
    }
}

impl<'a, In: 'a, T: Send + 'a, S: KeySelector<T>, Time> ExpiringChain<'a, In, T, S, Time> {
    /// Like [`KeyedChain::reduce`]. The fold starts anew when it has expired.
    #[track_caller]
    pub fn reduce<F>(self, mut function: F) -> Chain<'a, In, T, Time>
    where
        T: Clone,
        F: FnMut(T, T) -> T + Send + 'a,
    {
        self.flat_map_with_state(move |total, record| ops::fold(total, record, &mut function))
    }

    /// Like [`KeyedChain::flat_map_with_state`]. State that has expired is the default again.
    #[track_caller]
    pub fn flat_map_with_state<State, I, F>(self, function: F) -> Chain<'a, In, I::Item, Time>
    where
        State: Default + Send + 'a,
        I: IntoIterator<Item: Send, IntoIter: Send> + 'a,
        F: FnMut(&mut State, T) -> I + Send + 'a,
    {
        let Self { keyed: KeyedChain { chain, selector }, lifetime, domain } = self.checked();
        let operator = ops::expiring_flat_map(lifetime, domain, chain.unit, selector, function);
        chain.apply_checked(operator, OnLate::Fail)
    }

    /// Like [`KeyedChain::process`]. State that has expired is `None`, and setting a timer is an
    /// error at once.
    #[track_caller]
    pub fn process<State, U, R, F>(self, function: F) -> Chain<'a, In, U, Time>
    where
        State: Send + 'a,
        U: Send + 'a,
        R: AnyProcessResult + 'a,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U>) -> R + Send + 'a,
    {
        let Self { keyed: KeyedChain { chain, selector }, lifetime, domain } = self.checked();
        let operator =
            ops::expiring_process_without_timers(lifetime, domain, chain.unit, selector, function);
        chain.apply_checked(operator, OnLate::Fail).with_side_outputs()
    }

    /// Like [`KeyedChain::process_with_timers`]. State that has expired is `None`.
    #[track_caller]
    pub fn process_with_timers<State, U, R, Q, F, G>(
        self,
        on_record: F,
        on_timer: G,
    ) -> Chain<'a, In, U, Time>
    where
        State: Send + 'a,
        U: Send + 'a,
        R: AnyProcessResult + 'a,
        Q: AnyProcessResult + 'a,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U>) -> R + Send + 'a,
        G: FnMut(&mut Option<State>, Timer, &mut KeyedContext<'_, S::Key, U>) -> Q + Send + 'a,
    {
        let Self { keyed: KeyedChain { chain, selector }, lifetime, domain } = self.checked();
        let operator =
            ops::expiring_process(lifetime, domain, chain.unit, selector, on_record, on_timer);
        chain.apply_checked(operator, OnLate::Fail).with_side_outputs()
    }

    #[track_caller]
    fn checked(mut self) -> Self {
        if self.domain == TimeDomain::EventTime {
            self.keyed.chain = self.keyed.chain.needing_timestamps();
        }
        self
    }
}

impl<In, T, S, Time> fmt::Debug for ExpiringChain<'_, In, T, S, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ExpiringChain").field("keyed", &self.keyed).finish_non_exhaustive()
    }
}
