//! Pairing the records of two streams by key and time.

use std::fmt;
use std::ops::{Bound, RangeBounds};

use catchment_core::ops::{self, window};

use crate::plan::{Late, Stage, Timestamps};
use crate::windows::{Assigner, Window};
use crate::{
    DataStream, Either, KeySelector, KeyedStream, Output, OutputTag, Persists, Transient,
    WindowedStream,
};

/// Two streams to be joined by the distance of their timestamps, from
/// [`KeyedStream::interval_join`].
#[derive(Clone)]
#[must_use = "a join does nothing until it is given a function"]
#[doc(alias = "IntervalJoined")]
pub struct IntervalJoin<L, R, S, P = Transient> {
    both: KeyedStream<Either<L, R>, S, P>,
    between: (Bound<i64>, Bound<i64>),
    late_tag: Option<OutputTag<Either<L, R>>>,
    late: Late,
}

impl<L: Clone + Send + 'static, S: KeySelector<L>, P> KeyedStream<L, S, P> {
    /// Pairs each record with those of `right` that have its key, and whose timestamp less its own
    /// lies in `between`, in the job's time unit. A pair has the later of the two timestamps.
    ///
    /// A record is kept until the watermark rules out any further partner.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// let env = Environment::new();
    /// let keyed = |events: Vec<(char, i64)>| {
    ///     env.from_data(events).assign_timestamps(|e| e.1, Watermarks::monotonic()).key_by(|e| e.0)
    /// };
    /// let (orders, payments) = (keyed(vec![('a', 10)]), keyed(vec![('a', 14), ('a', 15)]));
    /// let paid = orders.interval_join(payments, 0..5).apply(|order, payment| (order.1, payment.1));
    /// assert_eq!(paid.execute_and_collect()?.try_to_vec()?, [(10, 14)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "intervalJoin", alias = "between")]
    pub fn interval_join<R, Z>(
        self,
        right: KeyedStream<R, Z>,
        between: impl RangeBounds<i64>,
    ) -> IntervalJoin<L, R, (S, Z), P>
    where
        R: Clone + Send + 'static,
        Z: KeySelector<R, Key = S::Key, Borrowed = S::Borrowed>,
    {
        let between = (between.start_bound().cloned(), between.end_bound().cloned());
        IntervalJoin { both: self.connect(right), between, late_tag: None, late: Late::Fails }
    }
}

impl<L: Send + 'static, R: Send + 'static, S: KeySelector<Either<L, R>>, P>
    IntervalJoin<L, R, S, P>
{
    /// Sends the records from before the watermark to a [side output](DataStream::side_output). If
    /// nothing reads one, they are dropped and counted in
    /// [`JobResult::late_records`](crate::JobResult::late_records).
    ///
    /// ```
    /// # use catchment::{Either, Environment, OutputTag};
    /// const LATE: OutputTag<Either<char, char>> = OutputTag::new("late");
    ///
    /// let env = Environment::new();
    /// let ((left, lefts), (right, rights)) = (env.timed_input(), env.timed_input());
    /// let join = lefts.key_by(|&c| c).interval_join(rights.key_by(|&c| c), 0..=5);
    /// let pairs = join.side_output_late_data(LATE).apply(|&a, &b| (a, b));
    /// let mut late = pairs.side_output(LATE).collect_async();
    /// let job = env.execute_async()?;
    ///
    /// left.watermark(100);
    /// right.watermark(100);
    /// job.barrier()?;
    /// right.send_at('a', 7)?;
    /// assert_eq!(late.wait_for(1)?, [Either::Right('a')]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "sideOutputLeftLateData", alias = "sideOutputRightLateData")]
    pub fn side_output_late_data(self, tag: OutputTag<Either<L, R>>) -> Self {
        Self { late_tag: Some(tag), late: Late::side(tag), ..self }
    }

    /// Drops the records from before the watermark, as
    /// [for windows](WindowedStream::drop_late_data). Otherwise they end the job in an error.
    pub fn drop_late_data(self) -> Self {
        Self { late_tag: None, late: Late::Dropped, ..self }
    }

    /// Emits what `function` makes of each pair, as soon as both records have come.
    #[track_caller]
    #[doc(alias = "ProcessJoinFunction")]
    pub fn apply<U, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(&L, &R) -> U + Clone + Send + 'static,
        P: Persists<S::Key, L, R>,
    {
        let Self { both, between, late_tag, late } = self;
        let stage = Stage::new("interval_join").timestamps(Timestamps::Needs).late(late);
        both.try_apply(stage, move |key| {
            ops::interval_join(key, between, late_tag, function.clone())
        })
    }

    /// Like [`apply`](Self::apply), and `function` also gets each left record that has no partner.
    ///
    /// That happens when the watermark reaches the last timestamp that a partner could have, or the
    /// record's own if that is later. The result has that timestamp, so it is never late. In an outer
    /// join, a record at the watermark itself is late too.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// let env = Environment::new();
    /// let keyed = |events: Vec<(char, i64)>| {
    ///     env.from_data(events).assign_timestamps(|e| e.1, Watermarks::monotonic()).key_by(|e| e.0)
    /// };
    /// let (orders, payments) = (keyed(vec![('a', 10), ('b', 11)]), keyed(vec![('a', 14)]));
    /// let paid = orders.interval_join(payments, 0..5).left_outer(|order, paid| (order.0, paid.is_some()));
    /// assert_eq!(paid.execute_and_collect()?.try_to_vec()?, [('a', true), ('b', false)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn left_outer<U, F>(self, mut function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(&L, Option<&R>) -> U + Clone + Send + 'static,
        P: Persists<S::Key, L, R>,
    {
        self.outer(move |left, right| Some(function(left?, right)))
    }

    /// Like [`left_outer`](Self::left_outer), for the right records that have no partner.
    #[track_caller]
    pub fn right_outer<U, F>(self, mut function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(Option<&L>, &R) -> U + Clone + Send + 'static,
        P: Persists<S::Key, L, R>,
    {
        self.outer(move |left, right| Some(function(left, right?)))
    }

    /// Like [`left_outer`](Self::left_outer), for the records of both sides that have no partner.
    #[track_caller]
    pub fn full_outer<U, F>(self, mut function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(Option<&L>, Option<&R>) -> U + Clone + Send + 'static,
        P: Persists<S::Key, L, R>,
    {
        self.outer(move |left, right| Some(function(left, right)))
    }

    #[track_caller]
    fn outer<U, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(Option<&L>, Option<&R>) -> Option<U> + Clone + Send + 'static,
        P: Persists<S::Key, L, R>,
    {
        let Self { both, between, late_tag, late } = self;
        let stage = Stage::new("outer_interval_join").timestamps(Timestamps::Needs).late(late);
        both.try_apply(stage, move |key| {
            ops::outer_interval_join(key, between, late_tag, function.clone())
        })
    }
}

#[cfg(feature = "checkpoints")]
impl<L, R, S> IntervalJoin<L, R, S> {
    /// Puts the records that wait for partners in checkpoints, as [`KeyedStream::persist`] does.
    pub fn persist(self, uid: impl AsRef<str>) -> IntervalJoin<L, R, S, crate::Persisted> {
        let Self { both, between, late_tag, late } = self;
        IntervalJoin { both: both.persist(uid), between, late_tag, late }
    }
}

impl<L, R, S, P> fmt::Debug for IntervalJoin<L, R, S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IntervalJoin").field("between", &self.between).finish_non_exhaustive()
    }
}

/// For the windows of two [connected](KeyedStream::connect) streams.
impl<L, R, S, A, P> WindowedStream<Either<L, R>, S, A, P>
where
    L: Clone + Send + 'static,
    R: Clone + Send + 'static,
    S: KeySelector<Either<L, R>>,
    A: Assigner<Either<L, R>>,
{
    /// Emits what `function` makes of each pair of a left and a right record in a window.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks, windows::Tumbling};
    /// # use std::time::Duration;
    /// let env = Environment::new();
    /// let keyed = |events: Vec<(char, i64)>| {
    ///     env.from_data(events).assign_timestamps(|e| e.1, Watermarks::monotonic()).key_by(|e| e.0)
    /// };
    /// let pairs = keyed(vec![('a', 1), ('b', 2)])
    ///     .connect(keyed(vec![('a', 3), ('a', 4), ('a', 10)]))
    ///     .window(Tumbling::of(Duration::from_millis(10)))
    ///     .join(|left, right| (left.1, right.1));
    /// assert_eq!(pairs.execute_and_collect()?.try_to_vec()?, [(1, 3), (1, 4)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "JoinedStreams")]
    pub fn join<U, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(&L, &R) -> U + Clone + Send + 'static,
        P: Persists<S::Key, L, R>,
    {
        self.apply(Stage::new("window_join"), move || window::join(function.clone()))
    }

    /// Calls `function` with the key, the window and the records of each side, one of which may
    /// have none. It serves for outer joins, and for joins that need the window's bounds.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks, windows::Tumbling};
    /// # use std::time::Duration;
    /// let env = Environment::new();
    /// let keyed = |events: Vec<(char, i64)>| {
    ///     env.from_data(events).assign_timestamps(|e| e.1, Watermarks::monotonic()).key_by(|e| e.0)
    /// };
    /// let unpaid = keyed(vec![('a', 1), ('b', 2)])
    ///     .connect(keyed(vec![('a', 3)]))
    ///     .window(Tumbling::of(Duration::from_millis(10)))
    ///     .co_group(|key, window, _orders, payments, out| {
    ///         out.extend(payments.is_empty().then_some((key, window.end())));
    ///     });
    /// assert_eq!(unpaid.execute_and_collect()?.try_to_vec()?, [('b', 10)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "coGroup")]
    pub fn co_group<U, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(S::Key, Window, &[L], &[R], &mut Output<'_, U>) + Clone + Send + 'static,
        P: Persists<S::Key, L, R>,
    {
        self.apply(Stage::new("co_group").with_side_outputs(), move || {
            window::co_group(function.clone())
        })
    }
}
