//! Grouping a stream into windows.

use std::fmt;
use std::time::Duration;

use catchment_core::ByValue;
use catchment_core::ops::window::{
    AsRecords, InParts, Options, Packing, PartKey, PartOf, WindowFunction, early_half,
    global_early_half, global_merging_half, merging_half,
};
use catchment_core::plumbing::ByKey;

use crate::plan::{Halves, Late, Order, RecordType, RouteKind, Routing, Stage, Timestamps};
use crate::task::{BoxedOperator, box_operator};
use crate::windows::{Assigner, Count};
use crate::{DataStream, KeySelector, KeyedStream, OutputTag, Persists, TimeDomain, Transient};

/// How much more room than a record a partial result may take. A record that is not folded travels
/// in as much.
const MAX_PART_GROWTH: usize = 64;

const IS_VALID: &str = "a job with a bad argument is never built";
const HAS_HALVES: &str = "only global and aligned windows have halves";

/// A stream that is grouped into windows, from [`KeyedStream::window`] or
/// [`DataStream::window_all`]. It becomes a stream again by a function such as
/// [`reduce`](Self::reduce).
///
/// A window fires when the watermark reaches its last timestamp, which its results get as theirs.
#[must_use = "a window does nothing until it is given a function"]
#[doc(alias = "AllWindowedStream")]
pub struct WindowedStream<T, S, A, P = Transient> {
    keyed: KeyedStream<T, S, P>,
    assigner: A,
    options: Options<T>,
    late: Late,
    /// Whether all records have the one key, so that a second subtask would have nothing to do.
    single: bool,
}

impl<T: Send + 'static, S: KeySelector<T>, P> KeyedStream<T, S, P> {
    /// Groups each key's records into [windows](crate::windows).
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks, windows::Session};
    /// # use std::time::Duration;
    /// let visits = Environment::new()
    ///     .from_data([("ann", 0), ("ann", 8), ("ann", 50)])
    ///     .assign_timestamps(|&(_, time)| time, Watermarks::monotonic())
    ///     .key_by(|&(user, _)| user)
    ///     .window(Session::with_gap(Duration::from_millis(10)))
    ///     .count()
    ///     .map(|visit| (visit.key, visit.window.start(), visit.window.end(), visit.value));
    /// assert_eq!(visits.execute_and_collect()?.try_to_vec()?, [("ann", 0, 18, 2), ("ann", 50, 60, 1)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn window<A: Assigner<T>>(self, assigner: A) -> WindowedStream<T, S, A, P> {
        let mut options = Options::default();
        options.unit = self.stream.env.use_time_unit();
        WindowedStream { keyed: self, assigner, options, late: Late::Fails, single: false }
    }

    /// Groups each key's records into windows of `size` records. [`Count`] has sliding ones too.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let sums = Environment::new().from_sequence(0..5).key_by(|n| n % 2).count_window(2);
    /// assert_eq!(sums.reduce(|a, b| a + b).execute_and_collect()?.try_to_vec()?, [2, 4]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "countWindow")]
    pub fn count_window(self, size: u64) -> WindowedStream<T, S, Count, P> {
        self.window(Count::of(size))
    }
}

impl<T: Send + 'static> DataStream<T> {
    /// Groups all records into [windows](crate::windows), on one subtask. The key is `()`.
    ///
    /// ```
    /// # use catchment::{Environment, windows::Count};
    /// let sums = Environment::new().from_sequence(1..5).window_all(Count::of(3).every(1));
    /// assert_eq!(sums.reduce(|a, b| a + b).execute_and_collect()?.try_to_vec()?, [1, 3, 6, 9]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "windowAll", alias = "countWindowAll")]
    pub fn window_all<A: Assigner<T>>(
        self,
        assigner: A,
    ) -> WindowedStream<T, impl KeySelector<T, Key = (), Borrowed = ()> + use<T, A>, A> {
        let keyed = KeyedStream::new(self, ByValue(|_: &T| ()));
        WindowedStream { single: true, ..keyed.window(assigner) }
    }
}

impl<T: Send + 'static, S: KeySelector<T>, A: Assigner<T>, P> WindowedStream<T, S, A, P> {
    /// Keeps each event-time window for this long after it has fired. A record that comes in that
    /// time fires it again, with all that it holds. Other kinds of window have no late records.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks, windows::Tumbling};
    /// # use std::time::Duration;
    /// let sums = Environment::new()
    ///     .from_data([1, 12, 2])
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .window_all(Tumbling::of(Duration::from_millis(10)))
    ///     .allowed_lateness(Duration::from_millis(5))
    ///     .reduce(|a, b| a + b);
    /// assert_eq!(sums.execute_and_collect()?.try_to_vec()?, [1, 3, 12]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "allowedLateness")]
    pub fn allowed_lateness(mut self, lateness: Duration) -> Self {
        self.options.allowed_lateness = lateness;
        self
    }

    /// Sends the records that are too late for all their windows to a
    /// [side output](DataStream::side_output). If nothing reads one, they are dropped and counted
    /// in [`JobResult::late_records`](crate::JobResult::late_records).
    ///
    /// ```
    /// # use catchment::{Environment, OutputTag, Watermarks, windows::Tumbling};
    /// # use std::time::Duration;
    /// const LATE: OutputTag<i64> = OutputTag::new("late");
    ///
    /// let sums = Environment::new()
    ///     .from_data([10, 200, 15])
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .window_all(Tumbling::of(Duration::from_millis(30)))
    ///     .side_output_late_data(LATE)
    ///     .reduce(|a, b| a + b);
    /// let mut late = sums.side_output(LATE).collect_async();
    /// assert_eq!(sums.execute_and_collect()?.try_to_vec()?, [10, 200]);
    /// assert_eq!(late.try_to_vec()?, [15]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "sideOutputLateData")]
    pub fn side_output_late_data(mut self, tag: OutputTag<T>) -> Self {
        self.options.late = Some(tag);
        self.late = Late::side(tag);
        self
    }

    /// Drops the records that are too late for all their windows, and only counts them in
    /// [`JobResult::late_records`](crate::JobResult::late_records). With neither this nor
    /// [`side_output_late_data`](Self::side_output_late_data), a job that drops any delivers all its
    /// results and then ends in [`JobError::Late`](crate::JobError::Late).
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks, windows::Tumbling};
    /// # use std::time::Duration;
    /// let sums = Environment::new()
    ///     .from_data([10, 200, 15])
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .window_all(Tumbling::of(Duration::from_millis(30)))
    ///     .drop_late_data()
    ///     .reduce(|a, b| a + b);
    /// assert_eq!(sums.execute_and_collect()?.try_to_vec()?, [10, 200]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn drop_late_data(mut self) -> Self {
        self.options.late = None;
        self.late = Late::Dropped;
        self
    }

    /// Declares that the [`reduce`](Self::reduce) or [`aggregate`](Self::aggregate) which follows
    /// gives the same result in any order and grouping of the records. Sliding windows then fold
    /// each record once, instead of once for each window that it is in, and a parallel job begins
    /// to fold before the records change threads.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks, windows::Sliding};
    /// # use std::time::Duration;
    /// let sums = Environment::new()
    ///     .from_data([1, 12])
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .window_all(Sliding::of(Duration::from_millis(20), Duration::from_millis(10)))
    ///     .in_any_order()
    ///     .reduce(|a, b| a + b);
    /// assert_eq!(sums.execute_and_collect()?.try_to_vec()?, [1, 13, 12]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "commutative", alias = "associative")]
    pub fn in_any_order(mut self) -> Self {
        self.options.any_order = true;
        self
    }

    /// The stage of a function that [`in_any_order`](Self::in_any_order) applies to.
    #[track_caller]
    pub(super) fn fold_stage(&self, name: &str) -> Stage {
        Stage::new(name).order(if self.options.any_order { Order::Commutes } else { Order::Serial })
    }

    /// Like [`apply`](Self::apply), for a function that folds. If it may do so in any order, the plan
    /// may have it begin before the exchange.
    pub(super) fn fold<F>(
        self,
        stage: Stage,
        make: impl Fn() -> F + Clone + Send + 'static,
    ) -> DataStream<F::Out>
    where
        F: WindowFunction<T, S::Key, Out: Send + 'static>,
        P: Persists<S::Key, F::Value, F::Other>,
    {
        let mut halves = None;
        if const {
            (A::IS_ALIGNED || A::IS_GLOBAL)
                && (F::WINNER.is_some()
                    || size_of::<PartOf<T, S, F>>() <= size_of::<T>() + MAX_PART_GROWTH)
        } && make().any_order(self.options.any_order)
        {
            halves = Some(self.halves(make.clone()));
        }
        let stream = self.apply(stage, make);
        stream.untyped_copy().set_halves(halves);
        stream
    }

    fn halves<F>(&self, make: impl Fn() -> F + Clone + Send + 'static) -> Halves
    where
        F: WindowFunction<T, S::Key, Out: Send + 'static>,
        P: Persists<S::Key, F::Value, F::Other>,
    {
        if const { F::WINNER.is_some() } {
            return Halves::new(RecordType::of::<T>(), self.early(AsRecords, make), None);
        }
        let early = self.early(InParts, make.clone());
        let (selector, options) = (self.keyed.selector.clone(), self.options);
        let aligned = self.assigner.aligned();
        let route = ByKey(PartKey(selector.clone()));
        let routing = Routing::new::<PartOf<T, S, F>, _>(RouteKind::Hash, move |_| route.clone());
        let merging = move || {
            let (selector, function) = (selector.clone(), make());
            if const { A::IS_GLOBAL } {
                let half = global_merging_half(selector, function, options);
                return P::box_operator(half.expect(IS_VALID));
            }
            let windows = aligned.expect(HAS_HALVES);
            if const { A::SLIDES } {
                let half = merging_half::<_, _, _, true>(windows, selector, function, options);
                P::box_operator(half.expect(IS_VALID))
            } else {
                let half = merging_half::<_, _, _, false>(windows, selector, function, options);
                P::box_operator(half.expect(IS_VALID))
            }
        };
        Halves::new(RecordType::of::<PartOf<T, S, F>>(), early, Some((routing, Box::new(merging))))
    }

    /// What makes the early half, given how many partial results it may hold.
    fn early<F, Pack>(
        &self,
        packing: Pack,
        make: impl Fn() -> F + Send + 'static,
    ) -> Box<dyn Fn(usize) -> BoxedOperator + Send>
    where
        F: WindowFunction<T, S::Key>,
        Pack: Packing<T, S::Key, F, Packed: Send + 'static> + Copy + Send + 'static,
    {
        let (selector, unit) = (self.keyed.selector.clone(), self.options.unit);
        let aligned = self.assigner.aligned();
        Box::new(move |most| {
            let (selector, function) = (selector.clone(), make());
            if const { A::IS_GLOBAL } {
                return box_operator(global_early_half(packing, selector, function, most));
            }
            let windows = aligned.expect(HAS_HALVES);
            box_operator(
                early_half(packing, windows, unit, selector, function, most).expect(IS_VALID),
            )
        })
    }

    /// Adds the window operator. `make` gives the function of each subtask.
    pub(super) fn apply<F>(
        self,
        stage: Stage,
        make: impl Fn() -> F + Send + 'static,
    ) -> DataStream<F::Out>
    where
        F: WindowFunction<T, S::Key, Out: Send + 'static>,
        P: Persists<S::Key, F::Value, F::Other>,
    {
        let Self { keyed, assigner, mut options, late, single } = self;
        options.is_persisted = keyed.persistence.uid().is_some();
        let stage = window_stage(stage, assigner.domain(), A::GOES_BY_ARRIVAL, late, single);
        keyed.try_apply(stage, move |key| assigner.clone().operator(key, make(), options))
    }
}

#[cfg(feature = "checkpoints")]
impl<T, S, A> WindowedStream<T, S, A> {
    /// Puts the open windows in checkpoints, as [`KeyedStream::persist`] does. It serves after
    /// [`window_all`](DataStream::window_all), where there is no keyed stream.
    pub fn persist(self, uid: impl AsRef<str>) -> WindowedStream<T, S, A, crate::Persisted> {
        let Self { keyed, assigner, options, late, single } = self;
        WindowedStream { keyed: keyed.persist(uid), assigner, options, late, single }
    }
}

/// Forks the stream: both get every record.
impl<T: Clone, S: Clone, A: Clone, P: Clone> Clone for WindowedStream<T, S, A, P> {
    fn clone(&self) -> Self {
        Self { keyed: self.keyed.clone(), assigner: self.assigner.clone(), ..*self }
    }
}

impl<T, S, A, P> fmt::Debug for WindowedStream<T, S, A, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WindowedStream")
            .field("keyed", &self.keyed)
            .field("options", &self.options)
            .finish_non_exhaustive()
    }
}

/// The stage of a window's function, with what its windows add.
#[inline(never)]
fn window_stage(
    stage: Stage,
    domain: Option<TimeDomain>,
    goes_by_arrival: bool,
    late: Late,
    single: bool,
) -> Stage {
    let commutes = !goes_by_arrival && stage.order == Order::Commutes;
    let stage = stage.order(if commutes { Order::Commutes } else { Order::Serial });
    let stage = stage.late(late).timestamps(match domain {
        Some(TimeDomain::EventTime) => Timestamps::Needs,
        Some(TimeDomain::ProcessingTime) => Timestamps::Stamps,
        None => Timestamps::Keeps,
    });
    if single { stage.single() } else { stage }
}
