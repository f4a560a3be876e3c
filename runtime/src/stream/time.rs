//! Giving records timestamps, and reading them back.

use std::sync::Arc;

use catchment_collect::Misuse;
use catchment_core::ops;
use catchment_core::plumbing::Operator;

use crate::plan::{Factory, Order, Parallelism, Setup, Stage, Timestamps};
use crate::task::{BoxedOperator, box_operator};
use crate::{DataStream, KeySelector, KeyedStream, TimeError, WatermarkGenerator, Watermarks};

impl<T: Send + 'static> DataStream<T> {
    /// Gives each record a timestamp, in milliseconds or the job's
    /// [unit](crate::Environment::set_time_unit), and replaces the stream's watermarks.
    ///
    /// Each source subtask's records get watermarks of their own, whatever stateless operators
    /// they have been through. Put it before any `key_by`, `rebalance` or `union`, which mix them,
    /// as does an operator with fewer subtasks than the source.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// # use std::time::Duration;
    /// let watermarks = Environment::new()
    ///     .from_data([100, 300, 200])
    ///     .assign_timestamps(|&t| t, Watermarks::bounded_out_of_orderness(Duration::from_millis(9)))
    ///     .process(|_, cx| cx.push(cx.current_watermark()));
    /// assert_eq!(watermarks.execute_and_collect()?.try_to_vec()?, [i64::MIN, 90, 290]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "assignTimestampsAndWatermarks")]
    pub fn assign_timestamps<F, G>(self, timestamp: F, watermarks: Watermarks<G>) -> Self
    where
        F: FnMut(&T) -> i64 + Clone + Send + 'static,
        G: WatermarkGenerator<T> + Clone + Send + 'static,
    {
        let watermarks = watermarks.in_unit(self.env.use_time_unit());
        let stage = assigning_stage(watermarks.is_silent(), watermarks.may_idle());
        self.try_apply(stage, move || ops::assign_timestamps(timestamp.clone(), watermarks.clone()))
    }

    /// Never holds back this source, or this `assign_timestamps`, for being ahead in event time.
    ///
    /// Otherwise it is paused while windows, joins or timers hold some hundreds of thousands of
    /// entries because it is ahead of another input, and that input's watermark is rising.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// let live = Environment::new().from_iter([7]).without_alignment();
    /// let times = live.assign_timestamps(|&time| time, Watermarks::monotonic());
    /// assert_eq!(times.execute_and_collect()?.try_to_vec()?, [7]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn without_alignment(self) -> Self {
        self.configure("without_alignment", |stage| stage.is_aligned = false);
        self
    }

    /// Pairs each record with its timestamp, for instance to collect both.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// let stamped = Environment::new()
    ///     .from_data([("a", 7)])
    ///     .assign_timestamps(|&(_, time)| time, Watermarks::monotonic())
    ///     .map(|(name, _)| name)
    ///     .with_timestamps();
    /// assert_eq!(stamped.execute_and_collect()?.try_to_vec()?, [("a", 7)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn with_timestamps(self) -> DataStream<(T, i64)> {
        let stage = Stage::new("with_timestamps").parallelism(Parallelism::LikeInput);
        self.emit(stage.timestamps(Timestamps::Needs), |record, out| {
            let time = out.timestamp().expect("a stream without timestamps is refused");
            out.push((record, time));
            Ok::<(), TimeError>(())
        })
    }

    /// Adds a stage whose operator may refuse its arguments. The job is then refused as a whole.
    fn try_apply<U, O>(
        self,
        stage: Stage,
        make: impl Fn() -> Result<O, TimeError> + Send + 'static,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        O: Operator<T, U> + Send + 'static,
    {
        let (stage, factory) = checked(
            stage,
            Box::new(
                #[inline(never)]
                move || make().map(box_operator),
            ),
        );
        self.add_stage(stage, factory)
    }
}

impl<T: Send + 'static, S: KeySelector<T>> KeyedStream<T, S> {
    /// Like [`apply`](Self::apply), for an operator that may refuse its arguments.
    pub(super) fn try_apply<U, O>(
        self,
        stage: Stage,
        make: impl Fn(S) -> Result<O, TimeError> + Send + 'static,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        O: Operator<T, U> + Send + 'static,
    {
        let selector = self.selector.clone();
        self.into_stream().try_apply(stage, move || make(selector.clone()))
    }
}

#[track_caller]
fn assigning_stage(is_silent: bool, may_idle: bool) -> Stage {
    let order = if is_silent { Order::Blind } else { Order::Serial };
    let stage = Stage { may_idle, ..Stage::new("assign_timestamps") };
    stage.parallelism(Parallelism::LikeInput).order(order).timestamps(Timestamps::Assigns)
}

type TryMake = Box<dyn Fn() -> Result<BoxedOperator, TimeError> + Send>;

/// Tries `make` once, and notes its error in the stage.
fn checked(mut stage: Stage, make: TryMake) -> (Stage, Factory) {
    stage.misuse = make().err().map(|error| Misuse::Argument(Arc::new(error)));
    let make = move |_: &mut Setup<'_>| make().expect("a job with a bad argument is never built");
    (stage, Factory::Operator(Box::new(make)))
}
