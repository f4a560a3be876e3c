//! Windows that also fire before they are complete.

use core::time::Duration;

use super::Assigner;
use crate::KeySelector;
use crate::plumbing::{Operator, Stateful};
use crate::process::TimeDomain;
use crate::time::{TimeError, TimeUnit};
use crate::windows::function::WindowFunction;
use crate::windows::operator::{Options, WindowOperator};
use crate::windows::triggered::{Trigger, Triggered};

/// Has windows fire every so often before they are complete, with all that they hold so far.
///
/// They still fire on time, and for late records. [`Window::firing`](crate::windows::Window::firing) says
/// which of the three a result is. A key's window fires early only if it has had a record since it
/// last did. A job that puts [`Count`](super::Count) or `Early` windows in it is refused.
///
/// ```
/// # use catchment_core::{chain::Chain, windows::{Early, Every, Firing, Tumbling}};
/// # use core::time::Duration;
/// let mut counts = Vec::new();
/// let mut pipeline = Chain::<()>::timed(|| 0)
///     .window_all(Early(Tumbling::of(Duration::from_secs(60)), Every::Records(2)))
///     .count()
///     .for_each(|count| counts.push((count.window.firing(), count.value)))?;
/// (0..5).try_for_each(|time| pipeline.push_at((), time))?;
/// pipeline.finish()?;
/// assert_eq!(counts, [(Firing::Early, 2), (Firing::Early, 4), (Firing::OnTime, 5)]);
/// # Ok::<(), catchment_core::BoxError>(())
/// ```
#[doc(alias = "trigger", alias = "CountTrigger")]
#[doc(alias = "ContinuousEventTimeTrigger", alias = "ContinuousProcessingTimeTrigger")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Early<A>(pub A, pub Every);

/// How often [`Early`] windows fire.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Every {
    /// After every so many records of a key in the window.
    Records(u64),
    /// When the watermark reaches a multiple of this, from the first after the timestamp of the
    /// window's first record.
    EventTime(Duration),
    /// When the job's clock reaches a multiple of this.
    ProcessingTime(Duration),
}

impl Every {
    fn trigger(self, unit: TimeUnit) -> Result<Trigger, TimeError> {
        let what = "period of early results";
        match self {
            Self::Records(0) => Err(TimeError::Zero { what }),
            Self::Records(count) => Ok(Trigger::Records(count)),
            Self::EventTime(period) => unit.positive_count(what, period).map(Trigger::Watermark),
            Self::ProcessingTime(period) => {
                TimeUnit::Millis.positive_count(what, period).map(Trigger::Clock)
            }
        }
    }
}

impl<T: 'static, A: Assigner<T>> Assigner<T> for Early<A> {
    const GOES_BY_ARRIVAL: bool = true;

    fn domain(&self) -> Option<TimeDomain> {
        self.0.domain().or(matches!(self.1, Every::EventTime(_)).then_some(TimeDomain::EventTime))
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
        let Self(windows, every) = self;
        let by_clock = options.by_clock || windows.domain() == Some(TimeDomain::ProcessingTime);
        if by_clock && matches!(every, Every::EventTime(_)) {
            return Err(TimeError::EventTimeInProcessingTime);
        }
        let options = Options { by_clock: by_clock && windows.domain().is_some(), ..options };
        let store = Triggered::new(windows.layout(options.unit)?, every.trigger(options.unit)?);
        WindowOperator::new(store, selector, function, options)
    }
}
