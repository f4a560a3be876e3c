//! Pairing each record with the latest of another stream.

use std::fmt;
use std::time::Duration;

use catchment_core::ops;

use crate::plan::{Late, Stage, Timestamps};
use crate::{DataStream, Either, KeySelector, KeyedStream, OutputTag, Persists, Transient};

/// Two streams to be joined as of the left one's timestamps, from [`KeyedStream::as_of_join`].
#[derive(Clone)]
#[must_use = "a join does nothing until it is given a function"]
pub struct AsOfJoin<L, R, S, P = Transient> {
    both: KeyedStream<Either<L, R>, S, P>,
    within: Option<Duration>,
    late_tag: Option<OutputTag<Either<L, R>>>,
    late: Late,
}

impl<L: Send + 'static, S: KeySelector<L>, P> KeyedStream<L, S, P> {
    /// Pairs each record with the latest of `right` that has its key and is no later, if there is
    /// one. Of several with that timestamp, the last to arrive counts.
    ///
    /// A record waits until the watermark reaches it, and is late if that has happened before it
    /// comes. Behind the watermark, only one right record is kept for each key.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// let env = Environment::new();
    /// let keyed = |events: Vec<(char, i64)>| {
    ///     env.from_data(events).assign_timestamps(|e| e.1, Watermarks::monotonic()).key_by(|e| e.0)
    /// };
    /// let trades = keyed(vec![('a', 1), ('a', 5), ('a', 8)]);
    /// let quotes = keyed(vec![('a', 2), ('a', 5), ('a', 9)]);
    /// let priced = trades.as_of_join(quotes).apply(|trade, quote| (trade.1, quote.map(|q| q.1)));
    /// assert_eq!(priced.execute_and_collect()?.try_to_vec()?, [(1, None), (5, Some(5)), (8, Some(5))]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "asof", alias = "temporal join")]
    pub fn as_of_join<R, Z>(self, right: KeyedStream<R, Z>) -> AsOfJoin<L, R, (S, Z), P>
    where
        R: Send + 'static,
        Z: KeySelector<R, Key = S::Key, Borrowed = S::Borrowed>,
    {
        AsOfJoin { both: self.connect(right), within: None, late_tag: None, late: Late::Fails }
    }
}

impl<L, R, S, Z, P> AsOfJoin<L, R, (S, Z), P>
where
    L: Send + 'static,
    R: Send + 'static,
    S: KeySelector<L>,
    Z: KeySelector<R, Key = S::Key, Borrowed = S::Borrowed>,
{
    /// Leaves out a right record that is earlier than the left one by more than `reach`. A key that
    /// has been silent for that long then takes no memory.
    #[doc(alias = "tolerance")]
    pub fn within(self, reach: Duration) -> Self {
        Self { within: Some(reach), ..self }
    }

    /// Sends late records to a [side output](DataStream::side_output), as
    /// [for an interval join](crate::IntervalJoin::side_output_late_data).
    pub fn side_output_late_data(self, tag: OutputTag<Either<L, R>>) -> Self {
        Self { late_tag: Some(tag), late: Late::side(tag), ..self }
    }

    /// Drops late records, as [for windows](crate::WindowedStream::drop_late_data). Otherwise they
    /// end the job in an error.
    pub fn drop_late_data(self) -> Self {
        Self { late_tag: None, late: Late::Dropped, ..self }
    }

    /// Emits what `function` makes of each left record and its partner, with the left one's
    /// timestamp. A key's results come in order of time.
    #[track_caller]
    pub fn apply<U, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(L, Option<&R>) -> U + Clone + Send + 'static,
        P: Persists<S::Key, L, R>,
    {
        let Self { both, within, late_tag, late } = self;
        let stage = Stage::new("as_of_join").timestamps(Timestamps::Needs).late(late);
        let unit = both.stream.env.use_time_unit();
        both.try_apply(stage, move |keys| {
            ops::as_of_join(keys, within, unit, late_tag, function.clone())
        })
    }
}

impl<L, R, S, P> fmt::Debug for AsOfJoin<L, R, S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AsOfJoin").field("within", &self.within).finish_non_exhaustive()
    }
}
