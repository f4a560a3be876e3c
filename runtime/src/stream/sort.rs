//! Putting each key's records in order of event time.

use std::fmt;

use catchment_core::ops;

use crate::plan::{Late, Stage, Timestamps};
use crate::{DataStream, KeySelector, KeyedStream, OutputTag, Persists, Transient};

/// A keyed stream that is to be sorted, from [`KeyedStream::sort_by_time`].
#[derive(Clone)]
#[must_use = "nothing is sorted until `into_keyed` or `into_stream` is called"]
pub struct SortedStream<T, S, P = Transient> {
    keyed: KeyedStream<T, S, P>,
    late_tag: Option<OutputTag<T>>,
    late: Late,
}

impl<T: Send + 'static, S: KeySelector<T>, P> KeyedStream<T, S, P> {
    /// Puts each key's records in order of their timestamps. Equals keep their order of arrival.
    ///
    /// A record is held until the watermark reaches its timestamp, and is late if that has happened
    /// before it comes.
    ///
    /// ```
    /// # use catchment::{Environment, Watermarks};
    /// # use std::time::Duration;
    /// let watermarks = Watermarks::bounded_out_of_orderness(Duration::from_millis(5));
    /// let balances = Environment::new()
    ///     .from_data([("ann", 3, -20), ("ann", 1, 50), ("ann", 3, 5)])
    ///     .assign_timestamps(|&(_, time, _)| time, watermarks)
    ///     .key_by(|&(account, ..)| account)
    ///     .sort_by_time()
    ///     .into_keyed()
    ///     .flat_map_with_state(|balance: &mut i32, (.., amount)| {
    ///         *balance += amount;
    ///         [*balance]
    ///     });
    /// assert_eq!(balances.execute_and_collect()?.try_to_vec()?, [50, 30, 35]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn sort_by_time(self) -> SortedStream<T, S, P> {
        SortedStream { keyed: self, late_tag: None, late: Late::Fails }
    }
}

impl<T: Send + 'static, S: KeySelector<T>, P> SortedStream<T, S, P> {
    /// Sends late records to a [side output](DataStream::side_output) of
    /// [`into_stream`](Self::into_stream), as [for windows](crate::WindowedStream::side_output_late_data).
    pub fn side_output_late_data(self, tag: OutputTag<T>) -> Self {
        Self { late_tag: Some(tag), late: Late::side(tag), ..self }
    }

    /// Drops late records, as [for windows](crate::WindowedStream::drop_late_data). Otherwise they
    /// end the job in an error.
    pub fn drop_late_data(self) -> Self {
        Self { late_tag: None, late: Late::Dropped, ..self }
    }

    /// The sorted records.
    #[track_caller]
    pub fn into_stream(self) -> DataStream<T>
    where
        P: Persists<S::Key, T>,
    {
        let Self { keyed, late_tag, late } = self;
        let stage = Stage::new("sort_by_time").timestamps(Timestamps::Needs).late(late);
        keyed.apply(stage, move |key| ops::sort_by_time(key, late_tag))
    }

    /// The sorted records, under the same key as before. They stay on their subtasks, unless the
    /// next operator has another parallelism.
    #[track_caller]
    pub fn into_keyed(self) -> KeyedStream<T, S>
    where
        P: Persists<S::Key, T>,
    {
        let selector = self.keyed.selector.clone();
        let mut stream = self.into_stream();
        // A second exchange would let the subtasks' watermarks race with each other's records.
        stream.edges.iter_mut().for_each(|edge| edge.is_routed_already = true);
        KeyedStream::new(stream, selector)
    }
}

impl<T, S, P> fmt::Debug for SortedStream<T, S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SortedStream").field("keyed", &self.keyed).finish_non_exhaustive()
    }
}
