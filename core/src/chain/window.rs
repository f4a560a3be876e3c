//! Grouping a chain's records into windows.

use core::fmt;
use core::time::Duration;

use super::stage::OnLate;
use super::{Chain, KeyedChain};
use crate::ops::window::{Options, WindowFunction};
use crate::process::TimeDomain;
use crate::time::Untimed;
use crate::windows::{Assigner, Count};
use crate::{ByValue, KeySelector, OutputTag};

/// A chain that is grouped into windows by `A`, from [`KeyedChain::window`] or
/// [`Chain::window_all`]. It becomes a chain again by a function such as [`reduce`](Self::reduce).
///
/// A window fires when the watermark reaches its last timestamp, which its results get as theirs.
#[must_use = "a window does nothing until it is given a function"]
pub struct WindowedChain<'a, In, T, S, A, Time = Untimed> {
    keyed: KeyedChain<'a, In, T, S, Time>,
    assigner: A,
    options: Options<T>,
    on_late: OnLate,
}

/// Gives every record the key `()`.
type NoKey<T> = ByValue<fn(&T)>;

impl<'a, In, T: Send + 'static, S: KeySelector<T>, Time> KeyedChain<'a, In, T, S, Time> {
    /// Groups each key's records into [windows](crate::windows). See the [module](super) for an
    /// example.
    pub fn window<A: Assigner<T>>(self, assigner: A) -> WindowedChain<'a, In, T, S, A, Time> {
        let mut options = Options::default();
        options.unit = self.chain.unit;
        WindowedChain { keyed: self, assigner, options, on_late: OnLate::Fail }
    }

    /// Groups each key's records into windows of `size` records. [`Count`] has sliding ones too.
    /// See [`WindowedChain::process`] for an example.
    pub fn count_window(self, size: u64) -> WindowedChain<'a, In, T, S, Count, Time> {
        self.window(Count::of(size))
    }
}

impl<'a, In, T: Send + 'static, Time> Chain<'a, In, T, Time> {
    /// Groups all records into [windows](crate::windows). The key is `()`. See
    /// [`WindowedChain::reduce`] for an example.
    pub fn window_all<A: Assigner<T>>(
        self,
        assigner: A,
    ) -> WindowedChain<'a, In, T, NoKey<T>, A, Time> {
        let selector: NoKey<T> = ByValue(|_| ());
        KeyedChain { chain: self, selector }.window(assigner)
    }
}

impl<'a, In: 'a, T, S, A, Time> WindowedChain<'a, In, T, S, A, Time>
where
    T: Send + 'static,
    S: KeySelector<T>,
    A: Assigner<T>,
{
    /// Keeps each event-time window for this long after it has fired. A record that comes in that
    /// time fires it again, with all that it holds. Other kinds of window have no late records.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, time::Watermarks, windows::Tumbling};
    /// # use core::time::Duration;
    /// let sums = CollectingSink::new();
    /// let mut pipeline = Chain::<i64>::new(|| 0)
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .window_all(Tumbling::of(Duration::from_millis(10)))
    ///     .allowed_lateness(Duration::from_millis(5))
    ///     .drop_late_data()
    ///     .reduce(|a, b| a + b)
    ///     .sink_to(&sums)?;
    /// [1, 12, 2, 18, 3].into_iter().try_for_each(|time| pipeline.push(time))?;
    /// assert_eq!(pipeline.finish()?.late_records, 1);
    /// assert_eq!(sums.elements(), [1, 3, 30]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn allowed_lateness(mut self, lateness: Duration) -> Self {
        self.options.allowed_lateness = lateness;
        self
    }

    /// Sends the records that are too late for all their windows to a
    /// [side output](Chain::side_output). If nothing reads it, they are dropped, and make
    /// [`finish`](super::Pipeline::finish) an error.
    ///
    /// ```
    /// # use catchment_core::{OutputTag, chain::Chain, time::Watermarks, windows::Tumbling};
    /// # use core::time::Duration;
    /// const LATE: OutputTag<i64> = OutputTag::new("late");
    ///
    /// let mut late = Vec::new();
    /// let mut pipeline = Chain::<i64>::new(|| 0)
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .window_all(Tumbling::of(Duration::from_millis(30)))
    ///     .side_output_late_data(LATE)
    ///     .count()
    ///     .side_output(LATE, |time| late.push(time))
    ///     .for_each(drop)?;
    /// [10, 200, 15].into_iter().try_for_each(|time| pipeline.push(time))?;
    /// pipeline.finish()?;
    /// assert_eq!(late, [15]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn side_output_late_data(mut self, tag: OutputTag<T>) -> Self {
        self.options.late = Some(tag);
        self.on_late = OnLate::Fail;
        self
    }

    /// Drops the records that are too late for all their windows, and only counts them. With
    /// neither this nor [`side_output_late_data`](Self::side_output_late_data), dropping one makes
    /// [`finish`](super::Pipeline::finish) an error. See
    /// [`allowed_lateness`](Self::allowed_lateness) for an example.
    pub fn drop_late_data(mut self) -> Self {
        self.options.late = None;
        self.on_late = OnLate::Count;
        self
    }

    /// Declares that the [`reduce`](Self::reduce) or [`aggregate`](Self::aggregate) which follows
    /// gives the same result in any order and grouping of the records. Sliding windows then fold
    /// each record once, instead of once for each window that it is in. See `reduce` for an example.
    pub fn in_any_order(mut self) -> Self {
        self.options.any_order = true;
        self
    }

    /// Adds the window operator.
    #[track_caller]
    pub(super) fn apply<F>(self, function: F) -> Chain<'a, In, F::Out, Time>
    where
        F: WindowFunction<T, S::Key, Out: Send + 'a>,
    {
        let Self { keyed: KeyedChain { mut chain, selector }, assigner, options, on_late } = self;
        match assigner.domain() {
            Some(TimeDomain::EventTime) => chain = chain.needing_timestamps(),
            // The results get their window's last timestamp.
            Some(TimeDomain::ProcessingTime) => chain.is_timed = true,
            None => {}
        }
        let chain = chain.apply_checked(assigner.operator(selector, function, options), on_late);
        if options.late.is_some() { chain.with_side_outputs() } else { chain }
    }
}

impl<In, T, S, A, Time> fmt::Debug for WindowedChain<'_, In, T, S, A, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WindowedChain")
            .field("keyed", &self.keyed)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}
