//! Steering one attempt at a job.

use std::sync::Arc;
use std::task::Waker;

use catchment_collect::JobError;
use catchment_collect::engine::sync::Mutex;
use catchment_collect::engine::sync::atomic::{AtomicBool, Ordering};
use catchment_core::time::Clock;

use crate::checkpoint::Coordinator;

/// Whoever is told how an attempt goes, and decides what that means for the job.
pub trait Supervisor: Send + Sync {
    /// The workers have done some work, or have run out of it.
    fn progressed(&self);

    /// The attempt will deliver no more records. It may be said more than once.
    fn failed(&self, cause: JobError);

    /// The last worker has stopped, after `failed` if there was a failure.
    fn ended(&self);
}

/// What the workers of one attempt share with each other and with the job's handle.
///
/// An attempt runs, may then be *failing*, in which the records from before the failure drain to
/// the sinks, and may then be *halted*, in which nothing more is done.
pub struct Control {
    supervisor: Arc<dyn Supervisor>,
    clock: Arc<dyn Clock>,
    /// One per worker.
    wakers: Vec<Waker>,
    workers: Mutex<Workers>,
    started: Flag,
    stopping: Flag,
    failing: Flag,
    halted: Flag,
    suspended: Flag,
    coordinator: Option<Arc<Coordinator>>,
}

struct Workers {
    left: usize,
    /// The first cause of failure.
    cause: Option<JobError>,
    /// What each waited for when it last ran out of work.
    awaited: Vec<Awaited>,
}

/// The earliest times that a worker's timers and windows wait for.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Awaited {
    pub(crate) processing_time: Option<i64>,
    pub(crate) watermark: Option<i64>,
}

/// A flag that is only ever raised.
#[derive(Default)]
struct Flag(AtomicBool);

impl Flag {
    fn raise(&self) {
        // Relaxed: a flag guards no data. Whoever must see it is woken afterwards, or finds the end
        // of a channel that came afterwards, and either orders the store before their load.
        self.0.store(true, Ordering::Relaxed);
    }

    #[inline]
    fn is_raised(&self) -> bool {
        // Relaxed: see `raise`.
        self.0.load(Ordering::Relaxed)
    }
}

impl Control {
    /// The control of as many workers as there are `wakers`.
    pub fn new(supervisor: Arc<dyn Supervisor>, clock: Arc<dyn Clock>, wakers: Vec<Waker>) -> Self {
        let count = wakers.len();
        let workers =
            Workers { left: count, cause: None, awaited: vec![Awaited::default(); count] };
        Self {
            supervisor,
            clock,
            wakers,
            workers: Mutex::new(workers),
            started: Flag::default(),
            stopping: Flag::default(),
            failing: Flag::default(),
            halted: Flag::default(),
            suspended: Flag::default(),
            coordinator: None,
        }
    }

    /// The same for a job that may have checkpoints.
    pub(crate) fn with_checkpoints(self, coordinator: Option<Arc<Coordinator>>) -> Self {
        Self { coordinator, ..self }
    }

    #[inline]
    pub(crate) fn coordinator(&self) -> Option<&Arc<Coordinator>> {
        self.coordinator.as_ref().filter(|_| cfg!(feature = "checkpoints"))
    }

    #[cfg(feature = "checkpoints")]
    pub(crate) fn wakers(&self) -> &[Waker] {
        &self.wakers
    }

    /// The source of processing time.
    pub fn clock(&self) -> &dyn Clock {
        &*self.clock
    }

    /// The same, for those who keep it.
    pub(crate) fn shared_clock(&self) -> &Arc<dyn Clock> {
        &self.clock
    }

    /// The waker of one worker.
    pub fn waker(&self, worker: usize) -> &Waker {
        &self.wakers[worker]
    }

    /// Makes every worker look at its tasks again.
    pub fn wake_workers(&self) {
        self.wakers.iter().for_each(Waker::wake_by_ref);
    }

    /// Lets the workers begin.
    pub fn start(&self) {
        self.started.raise();
        self.wake_workers();
    }

    /// Whether the workers may begin.
    pub fn is_started(&self) -> bool {
        self.started.is_raised()
    }

    /// Tells the sources to end early.
    pub fn stop(&self) {
        self.stopping.raise();
        self.wake_workers();
    }

    /// Whether the sources should end early.
    pub fn is_stopping(&self) -> bool {
        self.stopping.is_raised()
    }

    /// Tells the sources to break off, and says whether this is the first cause. If it is, the
    /// caller must see to it that the attempt is halted or ends.
    pub fn begin_to_fail(&self, cause: JobError) -> bool {
        let mut workers = self.workers.lock();
        let is_first = workers.cause.is_none();
        if is_first {
            workers.cause = Some(cause);
        }
        drop(workers);
        self.failing.raise();
        self.wake_workers();
        is_first
    }

    /// Whether the attempt is failing or halted. The end of an input then means nothing.
    #[inline]
    pub fn is_failing(&self) -> bool {
        self.failing.is_raised()
    }

    /// Tells the sources to break off, though nothing has gone wrong.
    pub(crate) fn suspend(&self) {
        self.suspended.raise();
    }

    /// Whether the attempt is failing or suspended, so that its streams break off before their end.
    #[inline]
    pub(crate) fn is_cut_short(&self) -> bool {
        self.is_failing() || (cfg!(feature = "checkpoints") && self.suspended.is_raised())
    }

    /// Stops every worker within its current batch. An earlier cause wins over this one.
    pub fn halt(&self, cause: JobError) {
        self.begin_to_fail(cause);
        self.halted.raise();
        self.wake_workers();
        self.report_cause();
    }

    /// Whether the workers should do nothing more.
    #[inline]
    pub fn is_halted(&self) -> bool {
        self.halted.is_raised()
    }

    fn report_cause(&self) {
        let cause = self.workers.lock().cause.clone();
        cause.into_iter().for_each(|cause| self.supervisor.failed(cause));
    }

    /// Reports that a worker has done some work, or has run out of it.
    pub fn report_progress(&self) {
        self.supervisor.progressed();
    }

    /// Notes what a worker without work waits for.
    pub(crate) fn set_awaited(&self, worker: usize, awaited: Awaited) {
        self.workers.lock().awaited[worker] = awaited;
    }

    /// The earliest processing time that a worker waits for. It is exact after a barrier.
    pub fn next_timer(&self) -> Option<i64> {
        self.workers.lock().awaited.iter().filter_map(|awaited| awaited.processing_time).min()
    }

    /// Likewise the least watermark.
    #[cfg(feature = "timely")]
    pub(crate) fn next_due(&self) -> Option<i64> {
        self.workers.lock().awaited.iter().filter_map(|awaited| awaited.watermark).min()
    }

    /// How many workers have not stopped.
    pub fn workers_left(&self) -> usize {
        self.workers.lock().left
    }

    /// Reports that a worker has stopped. The last one ends the attempt.
    pub fn worker_stopped(&self, worker: usize) {
        let mut workers = self.workers.lock();
        workers.awaited[worker] = Awaited::default();
        workers.left -= 1;
        let left = workers.left;
        let has_failed = workers.cause.is_some();
        drop(workers);
        if left == 0 {
            self.report_cause();
            self.supervisor.ended();
        } else if left == 1 && has_failed {
            // The last one may be waiting for the others to drain.
            self.wake_workers();
        }
    }
}

impl std::fmt::Debug for Control {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Control").finish_non_exhaustive()
    }
}
