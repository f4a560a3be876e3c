//! Catchment's operators inside a [timely] dataflow, and so on many machines.
//!
//! timely partitions the records and carries progress, and each of its workers steps its own copy
//! of the operators. A timely time `t` stands for the watermark `t - 1`: advance the input to one
//! past each watermark, and a record is late exactly when it would be in an ordinary job.
//!
//! ```
//! use catchment::timely::TimelyStream;
//! use catchment::windows::Tumbling;
//! use catchment::{CollectingSink, DataStream, KeySelector, KeyedStream};
//! use std::time::Duration;
//! use timely::dataflow::operators::ToStream;
//!
//! type Click = (char, i64);
//!
//! // The same function serves an ordinary job.
//! fn per_second(clicks: KeyedStream<Click, impl KeySelector<Click, Key = char>>) -> DataStream<u64> {
//!     clicks.window(Tumbling::of(Duration::from_secs(1))).count().map(|count| count.value)
//! }
//!
//! let sink = CollectingSink::new();
//! let counts = sink.clone();
//! timely::execute_directly(move |worker| {
//!     worker.dataflow::<i64, _, _>(|scope| {
//!         let clicks = [('a', 100), ('a', 900), ('a', 1_500)].to_stream(scope).container::<Vec<_>>();
//!         clicks.run_keyed(|click| click.0, |click| click.1, per_second).map(|s| s.sink_to(&counts))
//!     })
//! })?;
//! assert_eq!(sink.elements(), [2, 1]);
//! # Ok::<(), catchment::JobError>(())
//! ```

mod alarm;
mod collect;
mod keyed;
mod route;
mod share;

use std::hash::Hash;

use ::timely::ExchangeData;
use ::timely::dataflow::StreamVec;
use ::timely::dataflow::channels::pact::Pipeline;
use ::timely::dataflow::operators::Operator;
use ::timely::progress::Timestamp;
use catchment_core::ByValue;

pub use self::share::Partitioned;
use crate::{CollectIter, CollectingSink, DataStream, JobError, KeyedStream};

/// Methods that catchment adds to timely's streams.
pub trait TimelyStream<'scope, Time: Timestamp, T>: Sized {
    /// Partitions the stream by `key`, stamps it with `timestamp`, and runs `function` on it.
    /// A result's timely time is never past its timestamp unless it came from a late record.
    ///
    /// If user code fails, `key` and `timestamp` included, every worker of the dataflow panics with
    /// the job's error, which is how timely reports failure. If the job dropped late records
    /// without leave, they do so once the input has ended and all the results have been sent on.
    ///
    /// # Errors
    /// If `function` builds its job wrongly, or has a stage that would need the records to be
    /// partitioned again or brought together: another `key_by`, a `rebalance`, a window over all
    /// keys, another source or parallelism. Call `run_keyed` again on the result for each new key.
    #[track_caller]
    fn run_keyed<K, U, F>(
        self,
        key: F,
        timestamp: impl FnMut(&T) -> i64 + 'static,
        function: impl FnOnce(KeyedStream<T, Partitioned<ByValue<F>>>) -> DataStream<U>,
    ) -> Result<StreamVec<'scope, i64, U>, JobError>
    where
        Self: Into<StreamVec<'scope, i64, T>>,
        T: ExchangeData,
        K: Hash + Eq + Clone + Send + 'static,
        U: Send + 'static,
        F: FnMut(&T) -> K + Clone + Send + 'static,
    {
        keyed::run(self.into(), ByValue(key), timestamp, function)
    }

    /// Appends this worker's records to `sink`.
    fn sink_to(self, sink: &CollectingSink<T>);

    /// An iterator over this worker's records. It ends when the stream does, or with an error if
    /// the dataflow is dropped first.
    ///
    /// timely cannot be pushed back on, so the iterator holds whatever is unread. On the worker's
    /// own thread, a read that would wait for the worker is an error.
    fn collect_async(self) -> CollectIter<T>
    where
        T: Send;
}

impl<'scope, Time: Timestamp, T: 'static> TimelyStream<'scope, Time, T>
    for StreamVec<'scope, Time, T>
{
    fn sink_to(self, sink: &CollectingSink<T>) {
        let mut writer = sink.writer();
        self.sink(Pipeline, "CollectingSink", move |(input, _)| {
            input.for_each(|_, records| writer.append(records));
        });
    }

    #[track_caller]
    fn collect_async(self) -> CollectIter<T>
    where
        T: Send,
    {
        collect::open(self)
    }
}
