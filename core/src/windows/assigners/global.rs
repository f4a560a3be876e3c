//! The window over the whole input.

use super::Assigner;
use crate::KeySelector;
use crate::plumbing::{Operator, Stateful};
use crate::process::TimeDomain;
use crate::time::{TimeError, TimeUnit};
use crate::windows::function::WindowFunction;
use crate::windows::global::WholeInput;
use crate::windows::layout::{AllTime, Layout};
use crate::windows::operator::{Options, WindowOperator};

/// One window for all of a key's records, which fires when the input ends or the job is stopped.
///
/// It needs no timestamps, and no record is late for it. On a stream with timestamps, a result's
/// is `i64::MAX`.
///
/// ```
/// # use catchment_core::{chain::Chain, windows::Global};
/// let mut counts = Vec::new();
/// let mut pipeline = Chain::<&str>::new(|| 0)
///     .key_by(|&word| word)
///     .window(Global)
///     .count()
///     .for_each(|count| counts.push((count.key, count.value)))?;
/// "to be or not to be".split(' ').try_for_each(|word| pipeline.push(word))?;
/// pipeline.finish()?;
/// assert_eq!(counts, [("to", 2), ("be", 2), ("or", 1), ("not", 1)]);
/// # Ok::<(), catchment_core::BoxError>(())
/// ```
#[doc(alias = "GlobalWindows", alias = "createWithEndOfStreamTrigger")]
#[doc(alias = "fullWindowPartition")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Global;

impl<T: 'static> Assigner<T> for Global {
    const IS_GLOBAL: bool = true;

    fn domain(&self) -> Option<TimeDomain> {
        None
    }

    fn layout(self, _: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        Ok(AllTime)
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
        // The input ends at the same point by either time.
        let options = Options { by_clock: false, ..options };
        WindowOperator::new(WholeInput::new(), selector, function, options)
    }
}
