//! Ending a timely stream in a live iterator.

use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, ThreadId};

use ::timely::dataflow::StreamVec;
use ::timely::dataflow::channels::pact::Pipeline;
use ::timely::dataflow::operators::Operator;
use ::timely::progress::Timestamp;
use catchment_collect::engine::{self, Cost, Outcome};

use crate::job::{Driver, Job, Lent};
use crate::{Buffering, CollectIter, EngineError, Failure, JobError, Origin};

#[track_caller]
pub(super) fn open<Time: Timestamp, T: Send + 'static>(
    stream: StreamVec<'_, Time, T>,
) -> CollectIter<T> {
    let job = Job::driven_by(Arc::new(TimelyWorker(thread::current().id())));
    let origin = Origin::here("collect");
    let (writers, output) = engine::output(job.reference(), Buffering::bounded(usize::MAX), true);
    let mut writer = writers.writer(1, origin.clone(), Waker::noop());

    let watch = Watch { outcome: job.outcome.clone(), origin, worker: stream.scope().index() };
    stream.sink(Pipeline, "CollectIter", move |(input, frontier)| {
        input.for_each(|_, records| {
            writer.write(records, Cost::ZERO, false).expect("the output has no limit");
        });
        if frontier.is_empty() {
            writer.finish();
            watch.finish();
        }
    });
    output
}

/// Tells the reader if the dataflow is dropped before the stream has ended.
struct Watch {
    outcome: Arc<Outcome>,
    origin: Origin,
    worker: usize,
}

impl Watch {
    fn finish(&self) {
        self.outcome.end();
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.outcome.refuse(if thread::panicking() {
            let error = EngineError::TimelyWorkerPanicked.into();
            Failure::from_error(self.origin.clone(), self.worker, error).into()
        } else {
            JobError::Cancelled
        });
    }
}

/// The thread that steps the stream, and so cannot wait for it.
struct TimelyWorker(ThreadId);

impl Driver for TimelyWorker {
    fn lend_thread(&self) -> Lent {
        if self.is_worker_thread() { Lent::Stuck } else { Lent::NotNeeded(None) }
    }

    fn describe(&self) -> String {
        "a timely stream moves only while its worker is stepped".to_owned()
    }

    fn is_settled(&self) -> bool {
        false
    }

    fn is_worker_thread(&self) -> bool {
        thread::current().id() == self.0
    }
}
