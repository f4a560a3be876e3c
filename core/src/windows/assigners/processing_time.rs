//! Windows that go by the clock.

use super::Assigner;
use crate::KeySelector;
use crate::plumbing::{Operator, Stateful};
use crate::process::TimeDomain;
use crate::time::{TimeError, TimeUnit};
use crate::windows::function::WindowFunction;
use crate::windows::layout::Layout;
use crate::windows::operator::Options;

/// Groups records by the job's clock as they arrive, instead of by their timestamps:
/// `ProcessingTime(Tumbling::of(size))`.
///
/// A window fires when the clock reaches its end, or when the input ends. A job that puts
/// [`Count`](super::Count) windows in it is refused.
#[doc(alias = "TumblingProcessingTimeWindows")]
#[doc(alias = "SlidingProcessingTimeWindows")]
#[doc(alias = "ProcessingTimeSessionWindows")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct ProcessingTime<A>(pub A);

impl<T, A: Assigner<T>> Assigner<T> for ProcessingTime<A> {
    const GOES_BY_ARRIVAL: bool = A::GOES_BY_ARRIVAL;

    fn domain(&self) -> Option<TimeDomain> {
        self.0.domain().and(Some(TimeDomain::ProcessingTime))
    }

    fn layout(self, unit: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        self.0.layout(unit)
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
        self.0.operator(selector, function, Options { by_clock: true, ..options })
    }
}
