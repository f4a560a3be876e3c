//! Ending a timely stream in a live iterator.

use std::sync::Arc;
use std::task::Waker;
use std::thread::{self, ThreadId};
use std::time::Duration;

use ::timely::dataflow::StreamVec;
use ::timely::dataflow::channels::pact::Pipeline;
use ::timely::dataflow::operators::Operator;
use ::timely::progress::Timestamp;
use catchment_collect::engine::{self, Engine, Job, Turn};

use crate::{Buffering, CollectIter, Failure, JobError, Origin};

#[track_caller]
pub(super) fn open<Time: Timestamp, T: 'static>(stream: StreamVec<'_, Time, T>) -> CollectIter<T> {
    let (job, origin) = (Job::new(), Origin::here("collect"));
    let (writers, output) = engine::output(&job, Buffering::bounded(usize::MAX));
    let mut writer = writers.writer(origin.clone());
    job.start(Arc::new(TimelyWorker(thread::current().id())), Vec::new());

    let watch = Watch { job, origin, worker: stream.scope().index() };
    stream.sink(Pipeline, "CollectIter", move |(input, frontier)| {
        input.for_each(|_, records| {
            let written = writer.poll_write(records, Waker::noop());
            debug_assert!(written.is_ready(), "the output has no limit");
        });
        if frontier.is_empty() {
            writer.finish();
            watch.job().lifecycle().end();
        }
    });
    output
}

/// Tells the reader if the dataflow is dropped before the stream has ended.
struct Watch {
    job: Job,
    origin: Origin,
    worker: usize,
}

impl Watch {
    /// Going through a method makes a closure own all of the watch.
    fn job(&self) -> &Job {
        &self.job
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.job.refuse(match thread::panicking() {
            true => Failure::from_error(
                self.origin.clone(),
                self.worker,
                "its timely worker panicked".into(),
            )
            .into(),
            false => JobError::Cancelled,
        });
    }
}

struct TimelyWorker(ThreadId);

impl Engine for TimelyWorker {
    fn take_turn(&self) -> Turn {
        if thread::current().id() == self.0 { Turn::Stuck } else { Turn::Idle(None) }
    }

    fn describe(&self) -> String {
        "a timely stream moves only while its worker is stepped".to_owned()
    }

    fn wait_timeout(&self) -> Duration {
        Job::DEFAULT_WAIT_TIMEOUT
    }
}
