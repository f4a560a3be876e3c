//! Starting a job, and stepping its workers: on their own threads, or on the caller's.

mod caller;
mod clock;
mod threads;

use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use catchment_collect::JobError;
use catchment_collect::engine::{Engine, Lifecycle, Parker, Turn};
use catchment_core::time::Clock;
use crossbeam_utils::atomic::AtomicCell;

use self::caller::{Bell, Scheduler};
pub(crate) use self::clock::VirtualClock;
pub use self::threads::JobThread;
pub(crate) use self::threads::Spawner;
use crate::JobHandle;
use crate::graph::{Assembled, Graph};
use crate::metrics::{self, Watched};
use crate::settings::{ClockChoice, Mode, Settings};
use crate::util::{lock, trace};

/// What a job's workers share.
pub(crate) struct Shared {
    pub(crate) lifecycle: Arc<Lifecycle>,
    pub(crate) clock: Arc<dyn Clock>,
    /// Whether the sources should end early.
    pub(crate) stopping: AtomicCell<bool>,
    workers_left: AtomicCell<usize>,
    started: Instant,
    pub(crate) duration: OnceLock<Duration>,
}

impl Shared {
    /// The last worker to stop ends the job.
    pub(crate) fn worker_stopped(&self) {
        if self.workers_left.fetch_sub(1) == 1 {
            self.duration.get_or_init(|| self.started.elapsed());
            #[cfg(feature = "tracing")]
            match self.lifecycle.error() {
                None => {
                    tracing::info!(target: "catchment", duration = ?self.started.elapsed(), "job finished")
                }
                Some(cause) => tracing::warn!(target: "catchment", %cause, "job stopped early"),
            }
            self.lifecycle.end();
        }
    }
}

/// A started job, as its handle and its readers see it.
pub(crate) struct Running {
    pub(crate) shared: Arc<Shared>,
    pub(crate) operators: Vec<Watched>,
    pub(crate) virtual_clock: Option<Arc<VirtualClock>>,
    wait_timeout: Duration,
    driver: Driver,
}

enum Driver {
    Threads { parkers: Vec<Parker>, threads: Mutex<Vec<JoinHandle<()>>> },
    Caller(Scheduler),
}

/// Starts the whole job, or none of it.
pub(crate) fn launch(mut graph: Graph, settings: &Settings) -> Result<JobHandle, JobError> {
    let job = graph.job.clone();
    let bell = (settings.mode != Mode::Threads).then(|| Bell::new(job.lifecycle()));
    let assembled = graph.assemble(settings, bell.clone().map(Waker::from));
    let Assembled { kits, feeders, operators } =
        assembled.inspect_err(|e| job.refuse(e.clone()))?;

    let mut virtual_clock = None;
    let clock: Arc<dyn Clock> = match &settings.clock {
        ClockChoice::System => Arc::new(clock::system()),
        ClockChoice::Virtual => virtual_clock.insert(Arc::<VirtualClock>::default()).clone(),
        ClockChoice::Custom(clock) => clock.clone(),
    };
    let shared = Arc::new(Shared {
        lifecycle: job.lifecycle().clone(),
        clock,
        stopping: false.into(),
        workers_left: kits.len().into(),
        started: Instant::now(),
        duration: OnceLock::new(),
    });
    let wakers = kits.iter().map(|kit| kit.waker()).collect();
    let driver = match bell {
        None => {
            let parkers = kits.iter().map(|kit| kit.parker.clone()).collect();
            let threads = threads::start(kits, feeders, &shared, settings)?;
            Driver::Threads { parkers, threads: Mutex::new(threads) }
        }
        Some(bell) => {
            let scheduler = Scheduler::new(kits, bell, &shared, settings.mode);
            threads::start(Vec::new(), feeders, &shared, settings)?;
            Driver::Caller(scheduler)
        }
    };

    trace!(info, operators = operators.len(), mode = ?settings.mode, "job starting");
    let wait_timeout = settings.wait_timeout;
    let running = Arc::new(Running { shared, operators, virtual_clock, wait_timeout, driver });
    job.start(running.clone(), wakers);
    job.lifecycle().wake_workers();
    Ok(JobHandle { job, running })
}

impl Running {
    /// Whether the workers have dealt with all that they were given before this call. If not,
    /// `waker` is woken when they may have, provided that it follows the job.
    pub(crate) fn is_settled(&self, waker: &Waker) -> bool {
        match &self.driver {
            Driver::Threads { parkers, .. } => Parker::all_settled(parkers),
            Driver::Caller(scheduler) => scheduler.is_settled(waker),
        }
    }

    /// Waits for the threads of an ended job to exit.
    pub(crate) fn join(&self) {
        if let Driver::Threads { threads, .. } = &self.driver {
            lock(threads).drain(..).for_each(|thread| drop(thread.join()));
        }
    }
}

impl Engine for Running {
    fn take_turn(&self) -> Turn {
        match &self.driver {
            Driver::Threads { .. } => Turn::Idle(None),
            Driver::Caller(scheduler) => scheduler.take_turn(),
        }
    }

    fn describe(&self) -> String {
        metrics::describe(&self.operators).expect("writing to a string cannot fail")
    }

    fn wait_timeout(&self) -> Duration {
        self.wait_timeout
    }
}
