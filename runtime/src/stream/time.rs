//! Giving records timestamps, and reading them back.

use catchment_collect::Misuse;
use catchment_core::ops;
use catchment_core::plumbing::Operator;

use crate::graph::{Parallelism, Stage, Timestamps};
use crate::{DataStream, KeySelector, KeyedStream, TimeError, WatermarkGenerator, Watermarks};

impl<T: Send + 'static> DataStream<T> {
    /// Gives each record a timestamp in milliseconds, and replaces the stream's watermarks.
    ///
    /// It has the parallelism of its input, and each subtask's watermark follows the records that
    /// it sees. So put it straight after the source, before anything mixes their order.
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
        let stage = Stage::new("assign_timestamps").parallelism(Parallelism::LikeInput);
        self.try_apply(stage.timestamps(Timestamps::Assigns), move || {
            ops::assign_timestamps(timestamp.clone(), watermarks.clone())
        })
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

    /// Adds a node whose operator may refuse its arguments. The job is then refused as a whole.
    fn try_apply<U, O>(
        self,
        mut stage: Stage,
        mut make: impl FnMut() -> Result<O, TimeError> + Send + 'static,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        O: Operator<T, U> + Send + 'static,
    {
        stage.misuse = make().err().map(Misuse::argument);
        self.apply(stage, move |_| make().expect("a job with a bad argument is never built"))
    }
}

impl<T: Send + 'static, S: KeySelector<T>> KeyedStream<T, S> {
    /// Like [`apply`](Self::apply), for an operator that may refuse its arguments.
    pub(super) fn try_apply<U, O>(
        self,
        stage: Stage,
        mut make: impl FnMut(S) -> Result<O, TimeError> + Send + 'static,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        O: Operator<T, U> + Send + 'static,
    {
        let selector = self.selector.clone();
        self.into_stream().try_apply(stage, move || make(selector.clone()))
    }
}
