//! What a worker and the coordinator tell each other.

use std::time::Duration;

use catchment_collect::{JobError, Origin};
use crossbeam_utils::CachePadded;
use crossbeam_utils::atomic::AtomicCell;

use super::Checkpoint;

/// What a worker's tasks must heed in one step. A job without checkpoints has the default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Orders {
    /// Sources do not read, and processing time stands still.
    pub(crate) is_paused: bool,
    /// Sources do not read, since too many records wait for a checkpoint or a reader.
    pub(crate) is_throttled: bool,
    /// Whether that lasts until a side input has ended, so that the sources it may wait for must go on.
    pub(crate) is_barred: bool,
    /// The wave of the drain that is under way. Sinks commit nothing meanwhile.
    pub(crate) wave: Option<u64>,
    /// Set in a drain that the user has asked for, to a number of its own. It includes all that was
    /// sent to the inputs before it.
    pub(crate) request: Option<u64>,
    /// Whether the job ends now, without ending its streams.
    pub(crate) is_suspended: bool,
    /// The id of the last checkpoint that is safely stored.
    pub(crate) published: u64,
}

/// What a worker is to do next.
pub(crate) enum Duty {
    Work(Orders),
    /// Saves its tasks for the checkpoint of this id.
    Save(u64),
    Publish(Box<Checkpoint>),
    /// Does nothing until it is woken, or this time has passed.
    Wait(Option<Duration>),
    Halt(JobError),
}

/// What a worker has done since it last told the coordinator.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct News {
    pub(crate) has_worked: bool,
    /// Whether a source has read, or an operator has run.
    pub(crate) has_changed: bool,
    /// Whether one of its operators is still reading a side input.
    pub(crate) is_barred: bool,
}

/// How things stand in a worker that has found nothing to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rest {
    /// No record is in flight there.
    Drained,
    /// Some are, and will move when it is woken or some real time has passed.
    Held,
    /// Some are, and may well wait for the test that is driving the job.
    Stalled,
}

/// Which of its tasks a worker is busy with, for the error of a drain that overruns.
#[derive(Debug)]
pub(crate) struct Whereabouts {
    /// By task.
    origins: Vec<Origin>,
    task: CachePadded<AtomicCell<usize>>,
}

impl Whereabouts {
    pub(crate) fn new(origins: Vec<Origin>) -> Self {
        Self { origins, task: CachePadded::default() }
    }

    pub(crate) fn set(&self, task: usize) {
        self.task.store(task);
    }

    pub(super) fn origin(&self) -> Option<&Origin> {
        self.origins.get(self.task.load())
    }
}
