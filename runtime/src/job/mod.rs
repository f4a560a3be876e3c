//! A job, from the first call that builds it until its last reader is gone.
//!
//! It outlives each *attempt* to run it. An attempt has its own tasks, [`Control`] and [`Driver`].
//! The outcome, the outputs, the clock and the metrics are the job's.

mod clock;
mod control;
mod describe;
mod losses;
mod metrics;
mod probe;
mod report;

use std::sync::{Arc, OnceLock};
use std::task::Waker;
use std::time::Duration;

use catchment_collect::JobError;
use catchment_collect::engine::sync::{Instant, Mutex};
use catchment_collect::engine::{DEFAULT_WAIT_TIMEOUT, Host, JobRef, Outcome};

pub(crate) use self::clock::{ClockChoice, JobClock};
pub(crate) use self::control::Awaited;
pub use self::control::{Control, Supervisor};
pub(crate) use self::losses::{Generator, GeneratorId, LateDrops, Losses};
pub(crate) use self::metrics::StageMetrics;
pub use self::metrics::{JobResult, OperatorMetrics};
pub(crate) use self::probe::{Probe, Reading};
pub(crate) use self::report::Report;
use crate::checkpoint::Coordinator;
use crate::parker::Parker;
use crate::util::earlier;

/// A stage's number in its job, in the order in which the user added them. Rewriting the plan only
/// adds stages, so it is the same in every attempt.
pub(crate) type StageId = usize;

/// Whatever steps the workers of an attempt.
pub(crate) trait Driver: Send + Sync {
    /// Offers the calling thread for a short stretch of work. If there is none, the job's waiters
    /// are woken when there may be.
    fn lend_thread(&self) -> Lent;

    /// Has `waker` woken after `timeout`, for a future that cannot sleep.
    fn wake_after(&self, _timeout: Duration, waker: &Waker) {
        waker.wake_by_ref();
    }

    /// Whether the workers have dealt with all that they were given before this call. If not,
    /// whoever follows the job is woken when they may have.
    fn is_settled(&self) -> bool;

    /// Whether the calling thread is inside one of the workers.
    fn is_worker_thread(&self) -> bool;

    /// What a job that has no stages of its own is waiting for.
    fn describe(&self) -> String {
        String::new()
    }

    /// Waits for the threads of an ended attempt to exit.
    fn join(&self) {}
}

/// What came of [`Driver::lend_thread`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lent {
    Worked,
    /// The thread is not needed until it is woken, or this much time has passed.
    NotNeeded(Option<Duration>),
    /// Nothing will ever happen unless the caller acts.
    Stuck,
}

/// An attempt that has been started.
#[derive(Clone)]
pub(crate) struct StartedAttempt {
    pub(crate) control: Arc<Control>,
    pub(crate) driver: Arc<dyn Driver>,
}

/// What a job has from when it is executed.
pub(crate) struct Execution {
    pub(crate) report: Arc<Report>,
    pub(crate) clock: JobClock,
    pub(crate) wait_timeout: Duration,
    pub(crate) is_real_time: bool,
    pub(crate) checkpoints: OnceLock<Arc<Coordinator>>,
}

#[derive(Default)]
pub(crate) struct Job {
    pub(crate) outcome: Arc<Outcome>,
    pub(crate) execution: OnceLock<Execution>,
    /// Those of the current attempt. A job that another engine runs has only a driver.
    control: Mutex<Option<Arc<Control>>>,
    driver: Mutex<Option<Arc<dyn Driver>>>,
    /// For the threads that wait on the job, so that a wait allocates nothing.
    spare_parkers: Mutex<Vec<Parker>>,
}

impl Job {
    /// A running job whose work another engine does.
    #[cfg(feature = "timely")]
    pub(crate) fn driven_by(driver: Arc<dyn Driver>) -> Arc<Self> {
        let job = Self::default();
        *job.driver.lock() = Some(driver);
        job.outcome.start();
        Arc::new(job)
    }

    /// A reference for an input or output that the calling thread is adding.
    pub(crate) fn reference(self: &Arc<Self>) -> JobRef {
        JobRef::new(self.clone())
    }

    /// Makes `attempt` the current one, and lets it begin.
    pub(crate) fn run(&self, attempt: StartedAttempt) {
        let _earlier_driver = self.driver.lock().replace(attempt.driver);
        let _earlier_control = self.control.lock().replace(attempt.control.clone());
        self.outcome.start();
        attempt.control.start();
    }

    /// The current attempt, once the job has started.
    pub(crate) fn attempt(&self) -> Option<StartedAttempt> {
        let control = self.control.lock().clone()?;
        Some(StartedAttempt { control, driver: self.driver()? })
    }

    fn driver(&self) -> Option<Arc<dyn Driver>> {
        self.driver.lock().clone()
    }

    pub(crate) fn lend_thread(&self) -> Lent {
        self.driver().map_or(Lent::NotNeeded(None), |driver| driver.lend_thread())
    }

    pub(crate) fn is_worker_thread(&self) -> bool {
        self.driver().is_some_and(|driver| driver.is_worker_thread())
    }

    fn stuck(&self) -> JobError {
        JobError::Stuck(self.describe().into())
    }

    fn block_on(
        &self,
        parker: &Parker,
        timeout: Option<Duration>,
        is_ready: &mut dyn FnMut(&Waker) -> bool,
    ) -> Result<bool, JobError> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut driver = None;
        while !is_ready(parker.waker()) {
            driver = driver.or_else(|| self.driver());
            let lent = driver.as_ref().map_or(Lent::NotNeeded(None), |driver| driver.lend_thread());
            // A driver that has no work may be that of an attempt which has ended.
            let idle = driver.take_if(|_| lent != Lent::Worked);
            let is_replaced = || idle.zip(self.driver()).is_some_and(|(a, b)| !Arc::ptr_eq(&a, &b));
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            match lent {
                // Another thread may have done the last work meanwhile, so look once more.
                Lent::Stuck if is_ready(parker.waker()) => break,
                Lent::Stuck if is_replaced() => {}
                Lent::Stuck => return Err(self.stuck()),
                _ if left == Some(Duration::ZERO) => return Ok(is_ready(parker.waker())),
                Lent::Worked => {}
                Lent::NotNeeded(_) if parker.spin() => {}
                Lent::NotNeeded(nap) => parker.park(earlier(nap, left)),
            }
        }
        Ok(true)
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.outcome.orphan();
    }
}

impl Host for Job {
    fn outcome(&self) -> &Arc<Outcome> {
        &self.outcome
    }

    fn block_until(
        &self,
        timeout: Option<Duration>,
        is_ready: &mut dyn FnMut(&Waker) -> bool,
    ) -> Result<bool, JobError> {
        let parker = self.spare_parkers.lock().pop().unwrap_or_default();
        let result = self.block_on(&parker, timeout, is_ready);
        self.spare_parkers.lock().push(parker);
        result
    }

    fn on_pending(&self, waker: &Waker) -> Result<(), JobError> {
        let Some(driver) = self.driver() else { return Ok(()) };
        match driver.lend_thread() {
            Lent::Worked => waker.wake_by_ref(),
            Lent::NotNeeded(Some(timeout)) => driver.wake_after(timeout, waker),
            Lent::NotNeeded(None) => {}
            Lent::Stuck => return Err(self.stuck()),
        }
        Ok(())
    }

    fn describe(&self) -> String {
        let describe = |execution: &Execution| describe::describe(&execution.report.stages);
        let foreign = || self.driver().map(|driver| driver.describe()).unwrap_or_default();
        self.execution.get().map_or_else(foreign, describe)
    }

    fn wait_timeout(&self) -> Duration {
        self.execution.get().map_or(DEFAULT_WAIT_TIMEOUT, |execution| execution.wait_timeout)
    }
}
