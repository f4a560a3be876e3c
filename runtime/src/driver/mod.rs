//! Stepping an attempt's workers: on threads of their own, or on the caller's.

pub(crate) mod alarm;
pub(crate) mod caller;
mod director;
mod guide;
mod simulation;
mod spawn;
mod threads;

use std::sync::Arc;
use std::task::Waker;

use catchment_collect::JobError;
use catchment_collect::engine::Outcome;

use self::caller::CallerWaker;
pub(crate) use self::director::{Arrival, Director, Gap, Race, RaceLog, RunLog};
pub(crate) use self::guide::{Branch, Cue, Guide, Head};
use self::simulation::Simulation;
pub use self::spawn::JobThread;
pub(crate) use self::spawn::Spawner;
use crate::job::{Control, Driver, StageId};
use crate::parker::Parker;
use crate::worker::{Chooser, WorkerParts};

/// Whose threads step the workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Threads,
    Inline,
    Simulated { seed: u64 },
}

impl Mode {
    pub(crate) fn is_simulated(self) -> bool {
        matches!(self, Self::Simulated { .. })
    }

    /// That of one subtask of a stage, in a simulation.
    pub(crate) fn chooser(self, stage: StageId, subtask: usize) -> Option<Chooser> {
        let Self::Simulated { seed } = self else { return None };
        Some(simulation::chooser(seed, stage, subtask))
    }
}

/// The loop of a source that may block, for a thread of its own.
pub(crate) type Feeder = Box<dyn FnOnce() + Send>;

/// One run of a job, built and ready to start.
pub(crate) struct Attempt {
    pub(crate) workers: Vec<WorkerParts>,
    pub(crate) feeders: Vec<Feeder>,
}

/// A driver that has no workers yet. It comes first because building them takes their wakers.
pub(crate) enum NewDriver {
    Threads(Vec<Parker>),
    Caller { workers: usize, waker: Arc<CallerWaker>, simulation: Option<Simulation> },
}

impl NewDriver {
    pub(crate) fn new(mode: Mode, workers: usize, outcome: &Arc<Outcome>) -> Self {
        let caller =
            |simulation| Self::Caller { workers, waker: CallerWaker::new(outcome), simulation };
        match mode {
            Mode::Threads => Self::Threads((0..workers).map(|_| Parker::new()).collect()),
            Mode::Inline => caller(None),
            Mode::Simulated { seed } => caller(Some(Simulation::new(seed))),
        }
    }

    /// Has a simulation heed its director, if it has one.
    pub(crate) fn submit_to(&mut self, director: Option<&Arc<Director>>) {
        if let (Self::Caller { simulation: Some(simulation), .. }, Some(director)) =
            (self, director)
        {
            simulation.submit_to(director);
        }
    }

    /// One for each worker.
    pub(crate) fn wakers(&self) -> Vec<Waker> {
        match self {
            Self::Threads(parkers) => parkers.iter().map(|parker| parker.waker().clone()).collect(),
            Self::Caller { workers, waker, .. } => vec![Waker::from(waker.clone()); *workers],
        }
    }

    /// Starts all the attempt's threads, or none. They do nothing until `control` is started.
    pub(crate) fn start(
        self,
        attempt: Attempt,
        control: &Arc<Control>,
        spawner: Option<&Spawner>,
    ) -> Result<Arc<dyn Driver>, JobError> {
        Ok(match self {
            Self::Threads(parkers) => Arc::new(threads::start(parkers, attempt, control, spawner)?),
            Self::Caller { waker, simulation, .. } => {
                let driver = caller::Caller::new(attempt.workers, waker, simulation, control);
                spawn::spawn_all(Vec::new(), attempt.feeders, control, spawner)?;
                Arc::new(driver)
            }
        })
    }
}
