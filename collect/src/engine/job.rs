//! Waiting for a job, whether it has threads of its own or borrows the waiter's.

use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, OnceLock};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::{Lifecycle, Parker, Waiter};
use crate::sync::thread::{self, ThreadId};
use crate::{CollectError, JobError, JobStatus};

/// Whatever runs a job.
pub trait Engine: Send + Sync {
    /// Offers the calling thread for a short turn of work. If there is none to do, the job's
    /// [waiters](Lifecycle::wake_waiters) are woken when there may be. An engine with its own
    /// threads answers `Turn::Idle(None)`.
    fn take_turn(&self) -> Turn;

    /// What the job holds and waits for, for the message of a wait that failed.
    fn describe(&self) -> String;

    /// How long a test's wait may take.
    fn wait_timeout(&self) -> Duration;
}

/// What came of [`Engine::take_turn`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Some work was done.
    Worked,
    /// Nothing needs this thread until it is woken, or until this much time has passed.
    Idle(Option<Duration>),
    /// Nothing will ever happen unless the caller acts.
    Stuck,
}

/// Why [`Job::block_on`] gave up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocked {
    /// The job has not started, and this is the thread that built it.
    NotStarted,
    /// The engine is [stuck](Turn::Stuck).
    Stuck,
    /// The time ran out.
    TimedOut,
}

/// A job as its users hold it. It keeps the engine alive, so workers hold only the [`Lifecycle`].
#[derive(Clone)]
pub struct Job {
    lifecycle: Arc<Lifecycle>,
    engine: Arc<OnceLock<Arc<dyn Engine>>>,
    builder: ThreadId,
}

impl Job {
    /// A job that the calling thread is building.
    pub fn new() -> Self {
        Self { lifecycle: Arc::default(), engine: Arc::default(), builder: thread::current().id() }
    }

    /// The same job, as seen by something that the calling thread is adding to it.
    #[must_use]
    pub fn built_here(&self) -> Self {
        Self { builder: thread::current().id(), ..self.clone() }
    }

    /// The state that the workers report to.
    pub fn lifecycle(&self) -> &Arc<Lifecycle> {
        &self.lifecycle
    }

    /// Starts the job. `workers` are woken when it is halted or one of its outputs is closed.
    pub fn start(&self, engine: Arc<dyn Engine>, workers: Vec<Waker>) {
        self.engine.get_or_init(|| engine);
        self.lifecycle.start(workers);
    }

    /// Ends a job that will never start.
    pub fn refuse(&self, error: JobError) {
        self.lifecycle.fail(error);
        self.lifecycle.end();
    }

    /// Whether waiting for the job to start would hang, because this thread has to start it.
    pub fn is_waiting_for_this_thread(&self) -> bool {
        self.engine.get().is_none()
            && self.builder == thread::current().id()
            && self.lifecycle.status() == JobStatus::Created
    }

    /// Blocks until `ready` is, working for the engine meanwhile if that has no threads. `ready`
    /// is given the waker of `parker`, and must see to it that it is a [`Waiter`]'s.
    ///
    /// # Errors
    /// Says why it gave up.
    pub fn block_on<R>(
        &self,
        parker: &Parker,
        timeout: Option<Duration>,
        mut ready: impl FnMut(&Waker) -> Poll<R>,
    ) -> Result<R, Blocked> {
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut blocked = None;
        loop {
            if let Poll::Ready(result) = ready(parker.waker()) {
                return Ok(result);
            }
            if let Some(blocked) = blocked {
                return Err(blocked);
            }
            let left = deadline.map(|deadline| deadline.saturating_duration_since(Instant::now()));
            match self.take_turn() {
                Turn::Stuck => blocked = Some(Blocked::Stuck),
                _ if self.is_waiting_for_this_thread() => return Err(Blocked::NotStarted),
                _ if left == Some(Duration::ZERO) => blocked = Some(Blocked::TimedOut),
                Turn::Worked => {}
                Turn::Idle(_) if parker.spin() => {}
                Turn::Idle(nap) => parker.park(nap.into_iter().chain(left).min()),
            }
        }
    }

    /// The form of [`block_on`](Self::block_on) for futures. While it is pending it counts as
    /// waiting on the job, and is woken when that starts or ends.
    ///
    /// # Errors
    /// If the engine is stuck.
    pub async fn until<R>(&self, mut ready: impl FnMut(&Waker) -> Poll<R>) -> Result<R, Blocked> {
        let mut waiter: Option<(Waker, Waiter)> = None;
        poll_fn(|cx| {
            if !waiter.as_ref().is_some_and(|(known, _)| known.will_wake(cx.waker())) {
                waiter = Some((cx.waker().clone(), self.lifecycle.wait(cx.waker())));
            }
            self.poll(cx.waker(), &mut ready)
        })
        .await
    }

    pub(crate) fn poll<R>(
        &self,
        waker: &Waker,
        mut ready: impl FnMut(&Waker) -> Poll<R>,
    ) -> Poll<Result<R, Blocked>> {
        if let Poll::Ready(result) = ready(waker) {
            return Poll::Ready(Ok(result));
        }
        match self.take_turn() {
            Turn::Idle(None) => {}
            // No executor is assumed, so there is no timer to ask: come back soon.
            Turn::Worked | Turn::Idle(Some(_)) => waker.wake_by_ref(),
            Turn::Stuck => match ready(waker) {
                Poll::Ready(result) => return Poll::Ready(Ok(result)),
                Poll::Pending => return Poll::Ready(Err(Blocked::Stuck)),
            },
        }
        Poll::Pending
    }

    /// Offers the calling thread to the engine for one turn.
    pub fn take_turn(&self) -> Turn {
        self.engine.get().map_or(Turn::Idle(None), |engine| engine.take_turn())
    }

    /// The error for a job that is [stuck](Blocked::Stuck).
    pub fn stuck(&self) -> JobError {
        JobError::Stuck(self.describe().into())
    }

    /// The error for a read that had no time limit and gave up all the same.
    pub(crate) fn read_error(&self, blocked: Blocked) -> CollectError {
        match blocked {
            Blocked::NotStarted => CollectError::NotStarted,
            Blocked::Stuck | Blocked::TimedOut => self.stuck().into(),
        }
    }

    pub(crate) fn describe(&self) -> String {
        self.engine.get().map_or_else(String::new, |engine| engine.describe())
    }

    /// How long a test's wait may take.
    pub fn wait_timeout(&self) -> Duration {
        self.engine.get().map_or(Self::DEFAULT_WAIT_TIMEOUT, |engine| engine.wait_timeout())
    }

    /// How long a test's wait may take unless the engine says otherwise.
    pub const DEFAULT_WAIT_TIMEOUT: Duration = Duration::from_secs(10);
}

impl Default for Job {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("status", &self.lifecycle.status()).finish_non_exhaustive()
    }
}
