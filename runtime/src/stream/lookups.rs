//! Operators whose functions are async.

use std::sync::Arc;
use std::time::Duration;

use catchment_collect::Misuse;

use crate::driver::Gap;
use crate::job::ClockChoice;
use crate::lookups::{self, AnyOrder, InOrder, Limits, Lookups, Surroundings};
use crate::plan::{Factory, Order, Parallelism, Setup, Stage, Yield};
use crate::task::box_operator;
use crate::{BoxError, DataStream};

impl<T: Send + 'static> DataStream<T> {
    /// Turns each record into one other by a *lookup*: a future, such as a request to a server.
    /// Records, timestamps and watermarks keep their order.
    ///
    /// It has the subtasks of its input, and each has up to `limit` records in flight. A lookup that
    /// returns an error, or lasts for `timeout` of processing time, fails the job after the records
    /// before it. [`Duration::MAX`] is no timeout. Time in which the job keeps a lookup waiting, as
    /// it does for a slow reader, is not counted.
    ///
    /// The job's workers poll the futures, which must not block. A future that needs its runtime,
    /// as tokio's timers and sockets do, can be spawned there, as below. Or else have the workers
    /// enter the runtime, with [`set_thread_spawner`](crate::Environment::set_thread_spawner).
    ///
    /// ```
    /// # use catchment::Environment;
    /// # use std::time::Duration;
    /// async fn price_of(item: u64) -> u64 {
    ///     tokio::time::sleep(Duration::from_millis(10 - item)).await;
    ///     item * 100
    /// }
    ///
    /// let runtime = tokio::runtime::Runtime::new()?;
    /// let tokio = runtime.handle().clone();
    /// let prices = Environment::new()
    ///     .from_data([1, 2, 3])
    ///     .map_async(100, Duration::from_secs(30), move |item| tokio.spawn(price_of(item)));
    /// assert_eq!(prices.execute_and_collect()?.try_to_vec()?, [100, 200, 300]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "AsyncDataStream", alias = "orderedWait")]
    pub fn map_async<U, E, Fut, F>(
        self,
        limit: usize,
        timeout: Duration,
        function: F,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        E: Into<BoxError>,
        Fut: Future<Output = Result<U, E>> + Send + 'static,
        F: FnMut(T) -> Fut + Clone + Send + 'static,
    {
        self.look_up::<InOrder<U>, U, E, Fut, F>(Stage::new("map_async"), limit, timeout, function)
    }

    /// Like [`map_async`](Self::map_async), but each answer is emitted when it comes, so a slow lookup
    /// holds up no other, and an error fails the job at once.
    ///
    /// No watermark passes a record that is in flight, and the same records are late as without it.
    ///
    /// ```
    /// # use catchment::{Environment, testing::assert_that};
    /// # use std::time::Duration;
    /// let numbers = Environment::simulated(7)
    ///     .from_data(["1", "2", "3"])
    ///     .map_async_unordered(10, Duration::from_secs(1), async |text| text.parse::<u8>());
    /// assert_that(numbers.execute_and_collect()?.try_to_vec()?).equals_in_any_order([1, 2, 3]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "unorderedWait")]
    pub fn map_async_unordered<U, E, Fut, F>(
        self,
        limit: usize,
        timeout: Duration,
        function: F,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        E: Into<BoxError>,
        Fut: Future<Output = Result<U, E>> + Send + 'static,
        F: FnMut(T) -> Fut + Clone + Send + 'static,
    {
        let stage = Stage::new("map_async_unordered");
        self.look_up::<AnyOrder<U>, U, E, Fut, F>(stage, limit, timeout, function)
    }

    fn look_up<O, U, E, Fut, F>(
        self,
        stage: Stage,
        limit: usize,
        timeout: Duration,
        function: F,
    ) -> DataStream<U>
    where
        O: lookups::Order<Record = U> + Send + 'static,
        U: Send + 'static,
        E: Into<BoxError>,
        Fut: Future<Output = Result<U, E>> + Send + 'static,
        F: FnMut(T) -> Fut + Clone + Send + 'static,
    {
        // Subtasks that took turns would each have to drain at the end of theirs.
        let stage = stage.parallelism(Parallelism::LikeInput).order(Order::Serial);
        let limits = Limits::new(limit, timeout);
        let misuse = limits.clone().err().map(|error| Misuse::Argument(Arc::new(error)));
        let make = move |setup: &mut Setup<'_>| {
            let limits = limits.clone().expect("a job with a bad argument is never built");
            box_operator(Lookups::<F, Fut, O>::new(function.clone(), limits, surroundings(setup)))
        };
        let stage = Stage { misuse: misuse.map(Box::new), ..stage.yields(Yield::OneEach) };
        self.add_stage(stage, Factory::Operator(Box::new(make)))
    }
}

fn surroundings(setup: &Setup<'_>) -> Surroundings {
    setup.settings.director.iter().for_each(|director| director.note(Gap::Lookups));
    Surroundings {
        worker: setup.waker.clone(),
        clock: setup.clock.clone(),
        is_clock_virtual: matches!(setup.settings.clock, ClockChoice::Virtual),
        chooser: setup.settings.mode.chooser(setup.stage, setup.place.subtask),
    }
}
