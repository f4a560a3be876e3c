//! A worker with an aligned source, on a clock that the model moves.

use std::fmt;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use catchment_collect::Origin;
use catchment_collect::engine::sync::Instant;
use catchment_core::BoxError;
use catchment_core::plumbing::Batch;
use crossbeam_utils::atomic::AtomicCell;

use crate::task::{
    GeneratorRole, Meter, Pace, Place, Read, SourceContext, SourceLogic, SourceTask, box_source,
};
use crate::time::AlignedGenerator;
use crate::worker::{Choices, Worker, WorkerParts, WorkerStep, new_batch};

/// Its one task is a source, which finishes as soon as it is read.
pub struct AlignedWorker {
    worker: Worker,
    uptime: Arc<AtomicCell<Duration>>,
}

impl AlignedWorker {
    /// A worker whose source is `generator`.
    pub fn new(generator: AlignedGenerator) -> Self {
        let (origin, mut parts) = (Origin::here("source"), WorkerParts::new(true, 1));
        let task = SourceTask::new(
            box_source(Empty),
            Place { subtask: 0, subtasks: 1 },
            parts.links.add(new_batch::<()>()),
            Pace::new(1, false, false),
            Meter::new(Arc::default(), &origin, 0),
            Some(GeneratorRole { id: 0, alignment: Some(generator) }),
            None,
        );
        parts.push(&origin, 0, task);
        let control = super::control(&super::job(), vec![Waker::noop().clone()]);
        let uptime = Arc::<AtomicCell<Duration>>::default();
        Self { worker: Worker::new(0, parts, control, Box::new(ModelTime(uptime.clone()))), uptime }
    }

    /// Steps the worker until it would sleep, and gives the timeout of that. `None` if it is done.
    pub fn run_until_idle(&mut self) -> Option<Option<Duration>> {
        loop {
            match self.worker.step() {
                WorkerStep::Worked => {}
                WorkerStep::Idle { timeout, .. } => return Some(timeout),
                WorkerStep::Done => return None,
            }
        }
    }

    /// Moves its clock.
    pub fn pass_time(&self, time: Duration) {
        self.uptime.store(self.uptime.load() + time);
    }
}

impl fmt::Debug for AlignedWorker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AlignedWorker").finish_non_exhaustive()
    }
}

struct Empty;

impl SourceLogic for Empty {
    type Record = ();

    fn read(&mut self, _: &mut Batch<()>, _: &SourceContext<'_>) -> Result<Read, BoxError> {
        Ok(Read::Finished)
    }

    fn stop(&mut self) {}
}

/// The choices of a real run, but for the uptime.
struct ModelTime(Arc<AtomicCell<Duration>>);

impl Choices for ModelTime {
    fn is_real_time(&self) -> bool {
        true
    }

    fn uptime(&mut self) -> Duration {
        self.0.load()
    }

    fn is_flush_due(&mut self, _: &mut Option<Instant>) -> bool {
        false
    }
}
