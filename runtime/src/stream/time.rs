//! Giving records timestamps, and reading them back.

use std::sync::Arc;

use catchment_collect::Misuse;
use catchment_core::ops;
use catchment_core::plumbing::{Operator, Stateful};

use crate::plan::{Factory, Keeps, Order, Parallelism, Setup, Stage, Timestamps};
use crate::task::BoxedOperator;
#[cfg(not(feature = "checkpoints"))]
use crate::task::box_operator as box_assigning;
#[cfg(feature = "checkpoints")]
use crate::task::box_saved_operator as box_assigning;
use crate::{
    DataStream, KeySelector, KeyedStream, Persists, TimeError, WatermarkGenerator, Watermarks,
};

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
        let keeps =
            if watermarks.can_be_saved() { Keeps::Watermarks } else { Keeps::UnsavedPartitions };
        let (stage, factory) = checked(
            stage.keeps(keeps, None),
            Box::new(
                #[inline(never)]
                move || {
                    ops::assign_timestamps(timestamp.clone(), watermarks.clone()).map(box_assigning)
                },
            ),
        );
        self.add_stage(stage, factory)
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
}

impl<T: Send + 'static, S: KeySelector<T>, P> KeyedStream<T, S, P> {
    /// Like [`apply`](Self::apply), for an operator that may refuse its arguments. The job is then
    /// refused as a whole.
    pub(super) fn try_apply<U, O>(
        self,
        stage: Stage,
        make: impl Fn(S) -> Result<O, TimeError> + Send + 'static,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        O: Operator<T, U> + Stateful<Key = S::Key> + Send + 'static,
        P: Persists<S::Key, O::Value, O::Other>,
    {
        let selector = self.selector.clone();
        let (stage, factory) = checked(
            stage.keeps(Keeps::Keys, self.persistence.uid()),
            Box::new(
                #[inline(never)]
                move || make(selector.clone()).map(P::box_operator),
            ),
        );
        self.routed().add_stage(stage, factory)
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
    stage.misuse = make().err().map(|error| Box::new(Misuse::Argument(Arc::new(error))));
    let make = move |_: &mut Setup<'_>| make().expect("a job with a bad argument is never built");
    (stage, Factory::Operator(Box::new(make)))
}
