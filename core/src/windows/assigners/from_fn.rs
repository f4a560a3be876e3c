//! Windows from a function of the timestamp.

use core::fmt;
use core::ops::Range;

use super::{Assigner, Tumbling};
use crate::plumbing::{Operator, Stateful};
use crate::time::{TimeError, TimeUnit};
use crate::windows::aligned::Aligned;
use crate::windows::finder::Finder;
use crate::windows::function::WindowFunction;
use crate::windows::layout::Layout;
use crate::windows::operator::{Options, WindowOperator};
use crate::{BoxError, KeySelector};

/// Windows that do not overlap and may differ in size, from [`Tumbling::from_fn`].
#[derive(Clone, Copy)]
#[must_use]
pub struct Irregular<F>(F);

impl Tumbling {
    /// Windows of any sizes, such as local days or calendar months. `bounds` gives the one around a
    /// timestamp, and must give that same range for every timestamp in it.
    ///
    /// It is called a few times for each window, and not for each record. The job fails if a range
    /// does not hold its timestamp, or if the first or last timestamp in it gets another.
    ///
    /// ```
    /// # use catchment_core::{chain::Chain, windows::Tumbling};
    /// let mut counts = Vec::new();
    /// let mut pipeline = Chain::<()>::timed(|| 0)
    ///     .window_all(Tumbling::from_fn(|time| 1 << time.ilog2()..2 << time.ilog2()))
    ///     .count()
    ///     .for_each(|count| counts.push((count.window.start(), count.value)))?;
    /// (1..10).try_for_each(|time| pipeline.push_at((), time))?;
    /// pipeline.finish()?;
    /// assert_eq!(counts, [(1, 1), (2, 2), (4, 4), (8, 2)]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[doc(alias = "assignWindows", alias = "calendar")]
    pub fn from_fn(
        mut bounds: impl FnMut(i64) -> Range<i64> + Clone + Send + 'static,
    ) -> Irregular<impl FnMut(i64) -> Result<Range<i64>, BoxError> + Clone + Send + 'static> {
        Irregular(move |time| Ok(bounds(time)))
    }

    /// Like [`from_fn`](Self::from_fn), for a function whose error fails the job.
    pub fn try_from_fn<E: Into<BoxError> + 'static>(
        mut bounds: impl FnMut(i64) -> Result<Range<i64>, E> + Clone + Send + 'static,
    ) -> Irregular<impl FnMut(i64) -> Result<Range<i64>, BoxError> + Clone + Send + 'static> {
        Irregular(move |time| bounds(time).map_err(Into::into))
    }
}

impl<T: 'static, G> Assigner<T> for Irregular<G>
where
    G: FnMut(i64) -> Result<Range<i64>, BoxError> + Clone + Send + 'static,
{
    fn layout(self, _: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        Ok(Finder::new(self.0))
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
        let store = Aligned::<_, _, false, _>::without_panes(Finder::new(self.0));
        WindowOperator::new(store, selector, function, options)
    }
}

impl<F> fmt::Debug for Irregular<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Irregular").finish_non_exhaustive()
    }
}
