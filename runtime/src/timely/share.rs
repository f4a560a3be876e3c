//! One timely worker's part of a job, which runs inline.

use std::any::TypeId;
use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use catchment_core::plumbing::ByKey;

use crate::stream::Untyped;
use crate::{
    Buffering, CollectIter, Collector, DataStream, Environment, Failure, Input, JobError,
    JobHandle, KeySelector, KeyedStream, Misuse, Origin, Timed,
};

/// The key that timely has partitioned by. Users cannot make one, so a stream that is routed by it
/// is known to be in the right place already.
#[derive(Clone, Debug)]
pub struct Partitioned<S>(S);

impl<T, S: KeySelector<T>> KeySelector<T> for Partitioned<S> {
    type Key = S::Key;
    type Borrowed = S::Borrowed;

    #[inline(always)]
    fn key<'a>(&mut self, record: &'a T) -> Cow<'a, S::Borrowed> {
        self.0.key(record)
    }
}

/// Who is to blame for a panic in the user code that runs outside the job.
#[derive(Clone)]
pub(super) struct Blame {
    pub(super) origin: Origin,
    pub(super) worker: usize,
}

impl Blame {
    pub(super) fn guard<R>(&self, user_code: impl FnOnce() -> R) -> Result<R, JobError> {
        catch_unwind(AssertUnwindSafe(user_code))
            .map_err(|panic| Failure::from_panic(self.origin.clone(), self.worker, &*panic).into())
    }
}

pub(super) struct Share<T, U, F> {
    job: JobHandle,
    input: Input<T, Timed>,
    timestamp: F,
    blame: Blame,
    output: CollectIter<U>,
}

impl<T: Send + 'static, U: Send + 'static, F: FnMut(&T) -> i64> Share<T, U, F> {
    #[track_caller]
    pub(super) fn start<S: KeySelector<T>>(
        selector: S,
        timestamp: F,
        function: impl FnOnce(KeyedStream<T, Partitioned<S>>) -> DataStream<U>,
        blame: Blame,
    ) -> Result<Self, JobError> {
        let env = Environment::inline();
        let (input, stream) = env.set_wait_timeout(Duration::MAX).timed_input();
        let collector = Collector::with_buffering(Buffering::bounded(usize::MAX));
        let results = function(KeyedStream::new(stream, Partitioned(selector)));
        // The union refuses results that come from another environment.
        Untyped::nothing(&env).cast().union(results).collect_async_into(&collector);

        let builder = env.lock();
        let partitioning = TypeId::of::<ByKey<Partitioned<S>>>();
        if let Some(node) = builder.draft.graph.find_repartition(&builder.settings, partitioning) {
            builder.draft.refuse(Misuse::NeedsRepartition, node.stage.origin.clone());
        }
        #[cfg(feature = "checkpoints")]
        if builder.settings.has_checkpoints() {
            builder.draft.refuse(Misuse::CheckpointsInsideEngine, blame.origin.clone());
        }
        drop(builder);
        let job = env.execute_async()?;
        let output = collector.into_output().expect("the collector was attached just now");
        Ok(Self { job, input, timestamp, blame, output })
    }

    /// Gives the job `records`, which it may not deal with until the next [`reach`](Self::reach).
    pub(super) fn send(&mut self, mut records: impl Iterator<Item = T>) -> Result<(), JobError> {
        records.try_for_each(|record| {
            let timestamp = self.blame.guard(|| (self.timestamp)(&record))?;
            // A job refuses a record if it needs no more, or has failed, which `reach` reports.
            self.input.send_at(record, timestamp).unwrap_or_default();
            Ok(())
        })
    }

    /// Runs the job up to timely's `time`, or to its end. Even after an error it may have results.
    pub(super) fn reach(&mut self, time: Option<i64>) -> Result<(), JobError> {
        let Some(time) = time else {
            self.input.close();
            return self.job.wait().map(drop);
        };
        self.input.watermark(time.saturating_sub(1));
        self.job.barrier().or_else(|_| self.job.wait().map(drop))
    }

    pub(super) fn take_results(&mut self) -> Vec<U> {
        // Its error is the job's, which `reach` reports.
        self.output.try_drain().unwrap_or_default()
    }

    /// The earliest timely time of a result that needs no further record, now that the job has
    /// reached `time`.
    pub(super) fn next_result(&self, time: i64) -> Option<i64> {
        if self.next_clock_timer().is_some() {
            return Some(time);
        }
        self.job.attempt().control.next_due().map(|due| due.max(time))
    }

    /// The processing time at which the job must run again, and how long that is from now.
    pub(super) fn next_clock_timer(&self) -> Option<(i64, Duration)> {
        let control = self.job.attempt().control;
        let time = control.next_timer()?;
        let left = time.saturating_sub(control.clock().now());
        Some((time, Duration::from_millis(left.try_into().unwrap_or(0))))
    }
}
