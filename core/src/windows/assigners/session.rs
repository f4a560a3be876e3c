//! Windows that end at a gap.

use core::fmt;
use core::time::Duration;

use super::Assigner;
use crate::KeySelector;
use crate::plumbing::{Operator, Stateful};
use crate::time::{TimeError, TimeUnit};
use crate::windows::function::WindowFunction;
use crate::windows::layout::{Gaps, Layout};
use crate::windows::operator::{Options, WindowOperator};
use crate::windows::sessions::Sessions;

/// Windows that last for as long as a key's records follow each other within a gap.
///
/// A record at `t` opens the window from `t` to `t + gap`. Windows that overlap or touch merge.
///
/// As in Flink, a session is gone once the watermark reaches `t + gap - 1`, plus any allowed
/// lateness. A record at exactly `t + gap` joins it only if it comes before that watermark.
#[doc(alias = "EventTimeSessionWindows")]
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Session<G = Duration>(G);

impl Session {
    /// Sessions with the same gap after every record.
    #[doc(alias = "withGap")]
    pub const fn with_gap(gap: Duration) -> Self {
        Self(gap)
    }

    /// Sessions with a gap that depends on the record. A gap that is not valid fails the job.
    #[doc(alias = "withDynamicGap")]
    pub const fn with_dynamic_gap<T, G: FnMut(&T) -> Duration>(gap: G) -> Session<G> {
        Session(gap)
    }

    fn fixed_gap<T>(
        self,
        unit: TimeUnit,
    ) -> Result<Gaps<impl FnMut(&T) -> Result<i64, TimeError>>, TimeError> {
        let gap = unit.positive_count("session gap", self.0)?;
        Ok(Gaps { of: move |_: &T| Ok(gap), fixed: Some(gap) })
    }
}

impl<G> Session<G> {
    fn dynamic_gap<T>(mut self, unit: TimeUnit) -> Gaps<impl FnMut(&T) -> Result<i64, TimeError>>
    where
        G: FnMut(&T) -> Duration,
    {
        let of = move |record: &T| unit.positive_count("session gap", (self.0)(record));
        Gaps { of, fixed: None }
    }
}

impl<T: 'static> Assigner<T> for Session {
    fn layout(self, unit: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        self.fixed_gap(unit)
    }

    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<
        impl Operator<T, F::Out>
        + Stateful<Key = S::Key, Value = F::Value, Other = F::Other>
        + Send
        + 'static,
        TimeError,
    > {
        WindowOperator::new(
            Sessions::new(self.fixed_gap(options.unit)?),
            selector,
            function,
            options,
        )
    }
}

impl<T: 'static, G: FnMut(&T) -> Duration + Clone + Send + 'static> Assigner<T> for Session<G> {
    fn layout(self, unit: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        Ok(self.dynamic_gap(unit))
    }

    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<
        impl Operator<T, F::Out>
        + Stateful<Key = S::Key, Value = F::Value, Other = F::Other>
        + Send
        + 'static,
        TimeError,
    > {
        WindowOperator::new(
            Sessions::new(self.dynamic_gap(options.unit)),
            selector,
            function,
            options,
        )
    }
}

impl<G> fmt::Debug for Session<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").finish_non_exhaustive()
    }
}
