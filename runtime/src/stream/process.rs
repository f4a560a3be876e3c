//! Functions that see time, and with a key also state and timers.

use catchment_core::ops;

use crate::plan::{Order, Stage};
use crate::{
    AnyProcessResult, BoxError, DataStream, KeySelector, KeyedContext, KeyedStream, Persists,
    ProcessContext, ProcessResult, Timer,
};

impl<T: Send + 'static> DataStream<T> {
    /// Calls `function` with each record and a context, through which it reads the time and emits
    /// to the main and [side](Self::side_output) outputs. It may return a
    /// `Result<(), BoxError>`, whose error fails the job.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// let on_time = Environment::new()
    ///     .from_data([5, 9, 3])
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .process(|time, cx| {
    ///         if time > cx.current_watermark() {
    ///             cx.push(time);
    ///         }
    ///     });
    /// assert_eq!(on_time.execute_and_collect()?.try_to_vec()?, [5, 9]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "ProcessFunction")]
    pub fn process<U, R, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        R: ProcessResult + 'static,
        F: FnMut(T, &mut ProcessContext<'_, U>) -> R + Clone + Send + 'static,
    {
        self.apply(stage(), move || ops::process(ops::admit_all(), function.clone()))
    }

    /// Like [`process`](Self::process), and the function also gets its subtask's resource, such as a
    /// connection or a cache, which need not be `Clone`.
    ///
    /// Each subtask calls `open(subtask, subtasks)` on its own thread when the job starts, and an
    /// error fails the job. The resource is dropped when the subtask ends, for whatever reason. Both
    /// functions may fail with any error that converts to [`BoxError`].
    ///
    /// ```
    /// # use catchment::Environment;
    /// use std::{fs::File, io::Read};
    ///
    /// let heads = Environment::new().from_data([1, 7]).process_with(
    ///     |_subtask, _subtasks| File::open("Cargo.toml"),
    ///     |file, len, cx| std::io::read_to_string(file.take(len)).map(|head| cx.push(head)),
    /// );
    /// assert_eq!(heads.execute_and_collect()?.try_to_vec()?, ["[", "package"]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "RichFunction", alias = "open")]
    pub fn process_with<Resource, E, U, R, O, F>(self, open: O, function: F) -> DataStream<U>
    where
        Resource: Send + 'static,
        E: Into<BoxError> + 'static,
        U: Send + 'static,
        R: AnyProcessResult + 'static,
        O: FnOnce(usize, usize) -> Result<Resource, E> + Clone + Send + 'static,
        F: FnMut(&mut Resource, T, &mut ProcessContext<'_, U>) -> R + Clone + Send + 'static,
    {
        let stage = Stage::new("process_with").order(Order::SeesWatermark).with_side_outputs();
        self.apply(stage, move || ops::process_with(open.clone(), function.clone()))
    }
}

impl<T: Send + 'static, S: KeySelector<T>, P> KeyedStream<T, S, P> {
    /// Like [`DataStream::process`], and the function also gets its key's state. That starts as
    /// `None`, and a key whose state is `None` takes no memory. To set timers, use
    /// [`process_with_timers`](Self::process_with_timers): here, one that fires fails the job.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let pairs = Environment::new().from_data([1, 2, 3, 5]).key_by(|n| n % 2).process(
    ///     |held: &mut Option<i32>, n, cx| match held.take() {
    ///         Some(first) => cx.push((first, n)),
    ///         None => *held = Some(n),
    ///     },
    /// );
    /// assert_eq!(pairs.execute_and_collect()?.try_to_vec()?, [(1, 3)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "KeyedProcessFunction", alias = "KeyedCoProcessFunction")]
    pub fn process<State, U, R, F>(self, function: F) -> DataStream<U>
    where
        P: Persists<S::Key, State>,
        State: Clone + Send + 'static,
        U: Send + 'static,
        R: ProcessResult + 'static,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U>) -> R,
        F: Clone + Send + 'static,
    {
        self.process_with_timers(function, ops::refuse_timer)
    }

    /// Like [`process`](Self::process), with a second function for the timers that either sets.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// // Reports each sensor that is silent for 10 ms.
    /// let silences = Environment::new()
    ///     .from_data([("a", 0), ("a", 5), ("a", 30)])
    ///     .assign_timestamps(|&(_, time)| time, Watermarks::from_fn(|_, time| Some(time)))
    ///     .key_by(|&(sensor, _)| sensor)
    ///     .process_with_timers(
    ///         |deadline: &mut Option<i64>, (_, time), cx| {
    ///             if let Some(old) = deadline.replace(time + 10).filter(|&old| old > time) {
    ///                 cx.delete_event_time_timer(old);
    ///             }
    ///             cx.register_event_time_timer(time + 10);
    ///         },
    ///         |deadline, timer, cx| {
    ///             deadline.take_if(|deadline| *deadline == timer.time);
    ///             cx.push((*cx.key(), timer.time));
    ///         },
    ///     );
    /// assert_eq!(silences.execute_and_collect()?.try_to_vec()?, [("a", 15), ("a", 40)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "onTimer")]
    pub fn process_with_timers<State, U, R, Q, F, G>(
        self,
        on_record: F,
        on_timer: G,
    ) -> DataStream<U>
    where
        P: Persists<S::Key, State>,
        State: Clone + Send + 'static,
        U: Send + 'static,
        R: ProcessResult + 'static,
        Q: ProcessResult + 'static,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U>) -> R,
        F: Clone + Send + 'static,
        G: FnMut(&mut Option<State>, Timer, &mut KeyedContext<'_, S::Key, U>) -> Q,
        G: Clone + Send + 'static,
    {
        self.apply(stage(), move |key| {
            ops::keyed_process(ops::admit_all(), key, on_record.clone(), on_timer.clone())
        })
    }
}

#[track_caller]
pub(super) fn stage() -> Stage {
    Stage::new("process").order(Order::SeesWatermark).with_side_outputs()
}
