//! A job as its readers hold it.

use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::party::{Goal, Party, Waiter};
use super::sync::thread::{self, ThreadId};
use super::{Outcome, Wait};
use crate::{CollectError, JobError, JobStatus};

/// How long a test's wait may take unless the job says otherwise.
pub const DEFAULT_WAIT_TIMEOUT: Duration = Duration::from_secs(10);

/// Whatever runs a job. What a waiting thread does meanwhile, sleep or work, is up to it.
pub trait Host: Any + Send + Sync {
    /// The job's outcome.
    fn outcome(&self) -> &Arc<Outcome>;

    /// Blocks until `is_ready` says so, and says whether it did within `timeout`. `is_ready` always
    /// gets the same waker, and must see to it that it waits on the job.
    ///
    /// # Errors
    /// If the job is [stuck](JobError::Stuck).
    fn block_until(
        &self,
        timeout: Option<Duration>,
        is_ready: &mut dyn FnMut(&Waker) -> bool,
    ) -> Result<bool, JobError>;

    /// Told that a future which waits on the job is about to return `Pending`.
    ///
    /// # Errors
    /// If the job is [stuck](JobError::Stuck).
    fn on_pending(&self, waker: &Waker) -> Result<(), JobError>;

    /// What the job holds and waits for, for the message of a wait that failed.
    fn describe(&self) -> String;

    /// How long a test's wait may take.
    fn wait_timeout(&self) -> Duration;
}

/// A reference to a job, which keeps its [`Host`] alive.
#[derive(Clone)]
pub struct JobRef {
    host: Arc<dyn Host>,
    /// The thread that made the reference, and so is building the job.
    builder: ThreadId,
}

impl JobRef {
    /// A reference for something that the calling thread is adding to the job.
    pub fn new(host: Arc<dyn Host>) -> Self {
        Self { host, builder: thread::current().id() }
    }

    /// What runs the job.
    pub fn host(&self) -> &Arc<dyn Host> {
        &self.host
    }

    /// The job's outcome.
    pub fn outcome(&self) -> &Arc<Outcome> {
        self.host.outcome()
    }

    /// Whether waiting for the job to start would hang, because this thread has to start it.
    pub fn is_waiting_for_this_thread(&self) -> bool {
        self.outcome().status() == JobStatus::Created && self.builder == thread::current().id()
    }

    /// Blocks until `ready` is, or gives `None` after `timeout`. `ready` must see to it that its
    /// waker waits on the job.
    ///
    /// # Errors
    /// If this thread has yet to start the job, the job is stuck, or an unread output is in the way.
    pub fn block_on<R>(
        &self,
        timeout: Option<Duration>,
        mut ready: impl FnMut(&Waker) -> Poll<R>,
    ) -> Result<Option<R>, CollectError> {
        let mut result = None;
        let mut is_first_look = true;
        self.host.block_until(timeout, &mut |waker| {
            result = match ready(waker) {
                Poll::Ready(value) => Some(Ok(value)),
                Poll::Pending if is_first_look && self.is_waiting_for_this_thread() => {
                    Some(Err(CollectError::NotStarted))
                }
                // A wait with a time limit cannot hang.
                Poll::Pending if timeout.is_some() => None,
                Poll::Pending => self.refusal(waker).map(|error| Err(error.into())),
            };
            is_first_look = false;
            result.is_some()
        })?;
        result.transpose()
    }

    /// Like [`block_on`](Self::block_on), and it counts as waiting on the job meanwhile.
    ///
    /// # Errors
    /// As for [`block_on`](Self::block_on).
    pub fn wait_until<R>(
        &self,
        goal: Goal,
        timeout: Option<Duration>,
        ready: impl FnMut(&Waker) -> Poll<R>,
    ) -> Result<Option<R>, CollectError> {
        self.wait_as(Party::this_thread, goal, timeout, ready)
    }

    /// Like [`wait_until`](Self::wait_until), for a caller to whom a timeout is no failure. One
    /// that times out counts as a poll.
    ///
    /// # Errors
    /// As for [`block_on`](Self::block_on).
    pub fn wait_a_while<R>(
        &self,
        timeout: Duration,
        ready: impl FnMut(&Waker) -> Poll<R>,
    ) -> Result<Option<R>, CollectError> {
        let waited = self.wait_as(Party::this_thread_for_a_while, Goal::Job, Some(timeout), ready);
        if let Ok(None) = waited {
            self.outcome().check_poll()?;
        }
        waited
    }

    fn wait_as<R>(
        &self,
        party: fn() -> Party,
        goal: Goal,
        timeout: Option<Duration>,
        mut ready: impl FnMut(&Waker) -> Poll<R>,
    ) -> Result<Option<R>, CollectError> {
        let mut wait = None;
        self.block_on(timeout, |waker| {
            wait.get_or_insert_with(|| self.outcome().wait(waker, Waiter::new(party(), goal)));
            ready(waker)
        })
    }

    /// The form of [`wait_until`](Self::wait_until) for futures.
    ///
    /// # Errors
    /// If the job is stuck, or an unread output is in the way.
    pub async fn until<R>(
        &self,
        goal: Goal,
        mut ready: impl FnMut(&Waker) -> Poll<R>,
    ) -> Result<R, JobError> {
        let mut wait: Option<Wait> = None;
        poll_fn(|cx| {
            let (outcome, waker) = (self.outcome(), cx.waker());
            match wait.as_mut().filter(|wait| wait.is_of(waker)).map(|wait| wait.renew(waker)) {
                Some(true) => outcome.demand.stalled.wake_all(),
                Some(false) => {}
                None => wait = Some(outcome.wait(waker, Waiter::new(Party::task(waker), goal))),
            }
            self.poll(waker, &mut ready)
        })
        .await
    }

    /// The form of [`block_on`](Self::block_on) for futures.
    pub(crate) fn poll<R>(
        &self,
        waker: &Waker,
        mut ready: impl FnMut(&Waker) -> Poll<R>,
    ) -> Poll<Result<R, JobError>> {
        if let Poll::Ready(result) = ready(waker) {
            return Poll::Ready(Ok(result));
        }
        if let Some(error) = self.refusal(waker) {
            return Poll::Ready(Err(error));
        }
        let Err(stuck) = self.host.on_pending(waker) else { return Poll::Pending };
        match ready(waker) {
            Poll::Ready(result) => Poll::Ready(Ok(result)),
            Poll::Pending => Poll::Ready(Err(stuck)),
        }
    }

    /// The error for a wait that seems to hang behind an unread output. The job goes on.
    fn refusal(&self, waker: &Waker) -> Option<JobError> {
        self.outcome().demand.take_refusal(waker)
    }
}

impl fmt::Debug for JobRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Job").field("status", &self.outcome().status()).finish_non_exhaustive()
    }
}
