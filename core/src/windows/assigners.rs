//! The kinds of window.

use core::fmt;
use core::time::Duration;

use super::aligned::Aligned;
use super::counted::Counted;
use super::function::WindowFunction;
use super::global::WholeInput;
use super::grid::Grid;
use super::layout::{AllTime, Gaps, Layout, OnGrid};
use super::operator::{Options, WindowOperator};
use super::sessions::Sessions;
use crate::KeySelector;
use crate::plumbing::Operator;
use crate::process::TimeDomain;
use crate::time::{TimeError, TimeUnit};

/// A way to group records into windows: [`Tumbling`], [`Sliding`], [`Session`], [`Count`],
/// [`Global`], or one of the first three in [`ProcessingTime`]. All but `Count` can be
/// [`Early`](super::Early).
///
/// It is for use in bounds, and cannot be implemented outside this crate.
#[doc(alias = "WindowAssigner")]
pub trait Assigner<T>: sealed::Sealed + Clone + Send + 'static {
    /// The time that the windows go by, if any.
    #[doc(hidden)]
    fn domain(&self) -> Option<TimeDomain> {
        Some(TimeDomain::EventTime)
    }

    /// Whether the order in which records arrive decides what each result holds.
    #[doc(hidden)]
    const GOES_BY_ARRIVAL: bool = false;

    /// Whether it is [`Global`], so that code for its halves is built only then.
    #[doc(hidden)]
    const IS_GLOBAL: bool = false;

    /// Whether it has [`aligned`](Self::aligned) windows, so that code for those is built only then.
    #[doc(hidden)]
    const IS_ALIGNED: bool = false;

    /// Whether those may overlap, for the same purpose.
    #[doc(hidden)]
    const SLIDES: bool = false;

    /// The windows, if they go by event time and all keys share their bounds.
    #[doc(hidden)]
    fn aligned(&self) -> Option<Sliding> {
        None
    }

    /// The windows, for [`Early`](super::Early) to fire.
    ///
    /// # Errors
    /// If they cannot fire early, or a size or duration is not valid.
    #[doc(hidden)]
    fn layout(self, _: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        Err::<AllTime, _>(TimeError::CannotFireEarly)
    }

    /// One subtask of the window operator. On event time it panics at a record without a timestamp.
    ///
    /// # Errors
    /// If a size or duration is not valid.
    #[doc(hidden)]
    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<impl Operator<T, F::Out> + Send + 'static, TimeError>;
}

mod sealed {
    use super::{Count, Global, ProcessingTime, Session, Sliding, Tumbling};

    pub trait Sealed {}

    impl Sealed for Tumbling {}
    impl<F> Sealed for crate::windows::Irregular<F> {}
    impl<A> Sealed for crate::windows::Early<A> {}
    impl Sealed for Sliding {}
    impl<G> Sealed for Session<G> {}
    impl Sealed for Count {}
    impl Sealed for Global {}
    impl<A> Sealed for ProcessingTime<A> {}
}

/// Windows of one size that follow each other without gap or overlap, counted from time 0. For
/// local days or calendar months, see [`from_fn`](Self::from_fn).
#[doc(alias = "TumblingEventTimeWindows")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Tumbling(Sliding);

impl Tumbling {
    /// Windows of this size.
    pub const fn of(size: Duration) -> Self {
        Self(Sliding::of(size, size))
    }

    /// Starts the windows later by `offset`. To start them earlier, subtract from the size: days
    /// in UTC+8 have an offset of 16 hours.
    pub const fn with_offset(self, offset: Duration) -> Self {
        Self(self.0.with_offset(offset))
    }
}

impl<T: 'static> Assigner<T> for Tumbling {
    const IS_ALIGNED: bool = true;

    fn aligned(&self) -> Option<Sliding> {
        Some(self.0)
    }

    fn layout(self, unit: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        self.0.grid(unit).map(OnGrid::new)
    }

    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<impl Operator<T, F::Out> + Send + 'static, TimeError> {
        let store = Aligned::<_, _, false>::new(self.0.grid(options.unit)?, false);
        WindowOperator::new(store, selector, function, options)
    }
}

/// Windows of one size that start at regular steps, counted from time 0.
#[doc(alias = "SlidingEventTimeWindows")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Sliding {
    size: Duration,
    slide: Duration,
    offset: Duration,
}

impl Sliding {
    /// The most windows that one record may be in. It admits a day that slides by the second.
    pub const MAX_OVERLAP: u64 = 100_000;

    /// Windows of `size` that start every `slide`. If the slide is the longer, records between
    /// two windows are dropped.
    pub const fn of(size: Duration, slide: Duration) -> Self {
        Self { size, slide, offset: Duration::ZERO }
    }

    /// Starts the windows later by `offset`. To start them earlier, subtract from the slide.
    pub const fn with_offset(self, offset: Duration) -> Self {
        Self { offset, ..self }
    }

    pub(super) fn grid(self, unit: TimeUnit) -> Result<Grid, TimeError> {
        let size = unit.positive_count("window size", self.size)?;
        let slide = unit.positive_count("window slide", self.slide)?;
        let overlap = size.cast_unsigned().div_ceil(slide.cast_unsigned());
        if overlap > Self::MAX_OVERLAP {
            return Err(TimeError::TooManyWindows { overlap });
        }
        Ok(Grid::new(size, slide, unit.count("window offset", self.offset)?))
    }
}

impl<T: 'static> Assigner<T> for Sliding {
    const IS_ALIGNED: bool = true;
    const SLIDES: bool = true;

    fn aligned(&self) -> Option<Sliding> {
        Some(*self)
    }

    fn layout(self, unit: TimeUnit) -> Result<impl Layout<T>, TimeError> {
        self.grid(unit).map(OnGrid::new)
    }

    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<impl Operator<T, F::Out> + Send + 'static, TimeError> {
        let store = Aligned::<_, _, true>::new(
            self.grid(options.unit)?,
            function.any_order(options.any_order),
        );
        WindowOperator::new(store, selector, function, options)
    }
}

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
        Ok(Gaps(move |_: &T| Ok(gap)))
    }
}

impl<G> Session<G> {
    fn dynamic_gap<T>(mut self, unit: TimeUnit) -> Gaps<impl FnMut(&T) -> Result<i64, TimeError>>
    where
        G: FnMut(&T) -> Duration,
    {
        Gaps(move |record: &T| unit.positive_count("session gap", (self.0)(record)))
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
    ) -> Result<impl Operator<T, F::Out> + Send + 'static, TimeError> {
        WindowOperator::new(
            Sessions::new(self.fixed_gap(options.unit)?.0),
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
    ) -> Result<impl Operator<T, F::Out> + Send + 'static, TimeError> {
        WindowOperator::new(
            Sessions::new(self.dynamic_gap(options.unit).0),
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

/// Windows over a number of records of a key. They need no timestamps.
///
/// As in Flink, records that do not complete a window are never emitted, and on a stream with
/// timestamps a result's is `i64::MAX`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Count {
    size: u64,
    slide: u64,
}

impl Count {
    /// Windows of `size` records that follow each other.
    pub const fn of(size: u64) -> Self {
        Self { size, slide: size }
    }

    /// Fires after every `slide` records instead, over the last `size` or as many as have come.
    pub const fn every(self, slide: u64) -> Self {
        Self { slide, ..self }
    }
}

impl<T: Send + 'static> Assigner<T> for Count {
    const GOES_BY_ARRIVAL: bool = true;

    fn domain(&self) -> Option<TimeDomain> {
        None
    }

    fn operator<S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
        self,
        selector: S,
        function: F,
        options: Options<T>,
    ) -> Result<impl Operator<T, F::Out> + Send + 'static, TimeError> {
        if options.by_clock {
            return Err(TimeError::CountInProcessingTime);
        }
        if self.size == 0 || self.slide == 0 {
            let what = if self.size == 0 { "window size" } else { "window slide" };
            return Err(TimeError::Zero { what });
        }
        let store = Counted::new(self.size, self.slide, function.any_order(options.any_order));
        WindowOperator::new(store, selector, function, options)
    }
}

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
    ) -> Result<impl Operator<T, F::Out> + Send + 'static, TimeError> {
        // The input ends at the same point by either time.
        let options = Options { by_clock: false, ..options };
        WindowOperator::new(WholeInput::new(), selector, function, options)
    }
}

/// Groups records by the job's clock as they arrive, instead of by their timestamps:
/// `ProcessingTime(Tumbling::of(size))`.
///
/// A window fires when the clock reaches its end, or when the input ends. A job that puts
/// [`Count`] windows in it is refused.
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
    ) -> Result<impl Operator<T, F::Out> + Send + 'static, TimeError> {
        self.0.operator(selector, function, Options { by_clock: true, ..options })
    }
}
