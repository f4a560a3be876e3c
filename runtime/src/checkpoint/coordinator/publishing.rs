//! Storing a checkpoint that the workers have saved, and telling those who wait for that.

use std::sync::Arc;
use std::time::Duration;

use catchment_collect::engine::sync::{Instant, Mutex, thread};
use catchment_collect::{CheckpointError, JobError};

use super::Coordinator;
use crate::checkpoint::Checkpoint;
use crate::checkpoint::round::Phase;
use crate::util::trace;

/// What a job's last checkpoint cost.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CheckpointMetrics {
    /// Its number, from 1, counted over all the runs that have resumed each other.
    pub id: u64,
    /// For how long the sources were paused, while the job drained and encoded its state.
    pub pause: Duration,
    /// Its size in bytes.
    pub size: u64,
    /// The time since that pause began. It is about as much work as a crash would now undo.
    pub age: Duration,
}

pub(super) struct Published {
    pause: Duration,
    size: u64,
    began: Instant,
}

/// Stores a checkpoint safely, tells the inputs, and gives its size.
type Publish = Box<dyn Fn(&Checkpoint) -> Result<u64, CheckpointError> + Send + Sync>;

pub(crate) struct Publisher {
    publish: Publish,
    /// Whether it may start a thread.
    is_threaded: bool,
    thread: Mutex<Option<thread::JoinHandle<()>>>,
}

impl Publisher {
    pub(crate) fn new(publish: Publish, is_threaded: bool) -> Self {
        Self { publish, is_threaded, thread: Mutex::new(None) }
    }
}

impl Coordinator {
    /// Publishes the checkpoint, on a thread of its own if the job has threads.
    pub(crate) fn publish(self: &Arc<Self>, checkpoint: Box<Checkpoint>) -> Result<(), JobError> {
        if !self.publisher.is_threaded {
            self.publish_here(&checkpoint);
            return Ok(());
        }
        // Under the lock, so that the next checkpoint's thread takes this one's place.
        let mut thread = self.publisher.thread.lock();
        let this = self.clone();
        let builder = thread::Builder::new().name("catchment-checkpoint".to_owned());
        let spawned = builder.spawn(move || this.publish_here(&checkpoint));
        let earlier = thread.replace(spawned.map_err(|error| JobError::Spawn(Arc::new(error)))?);
        earlier.into_iter().for_each(|thread| drop(thread.join()));
        Ok(())
    }

    fn publish_here(&self, checkpoint: &Checkpoint) {
        let stored = (self.publisher.publish)(checkpoint);
        self.change(|book| {
            let size = match stored {
                Ok(size) => size,
                Err(error) => return book.round.phase = Phase::Failed(error.into()),
            };
            book.published = checkpoint.id;
            book.time_request_anew();
            let Phase::Publishing { pause, began, is_last, .. } = book.round.phase else { return };
            book.last = Some(Published { pause, size, began });
            book.round.schedule.note_over(began.elapsed());
            book.round.phase = if is_last { Phase::Suspended } else { Phase::Running };
        });
        trace!(debug, id = checkpoint.id, "checkpoint written");
    }

    /// The attempt's last worker has stopped. Waits for a checkpoint that is being published, and if
    /// the job `has_finished`, takes one that says so.
    ///
    /// # Errors
    /// If either could not be stored.
    pub(crate) fn end_attempt(&self, has_finished: bool) -> Result<(), JobError> {
        let thread = self.publisher.thread.lock().take();
        thread.into_iter().for_each(|thread| drop(thread.join()));
        let last = self.change(|book| {
            let is_due = match book.round.phase {
                Phase::Suspended | Phase::Failed(_) => false,
                Phase::Publishing { .. } => true,
                _ => book.round.schedule.is_changed,
            };
            (is_due && has_finished).then(|| {
                let (pause, began) = (Duration::ZERO, Instant::now());
                book.round.phase =
                    Phase::Publishing { checkpoint: None, pause, began, is_last: false };
                book.take_checkpoint()
            })
        });
        last.iter().for_each(|checkpoint| self.publish_here(checkpoint));
        self.change(|book| match &book.round.phase {
            Phase::Failed(cause) => Err(cause.clone()),
            _ => Ok(()),
        })
    }

    pub(crate) fn metrics(&self) -> Option<CheckpointMetrics> {
        self.change(|book| {
            let &Published { pause, size, began } = book.last.as_ref()?;
            Some(CheckpointMetrics { id: book.published, pause, size, age: began.elapsed() })
        })
    }
}
