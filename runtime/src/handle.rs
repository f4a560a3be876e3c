//! Watching and steering a started job.

use std::any::Any;
use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use catchment_collect::engine::{self, Goal, JobRef};
use catchment_collect::{CollectError, CollectIter, JobError, JobStatus};

use crate::checkpoint::Coordinator;
use crate::job::{Execution, Job, JobResult, Lent, OperatorMetrics, StageMetrics, StartedAttempt};

/// A started job. Dropping the handle never cancels it, and clones are handles on the same job.
///
/// It can also be awaited, on any executor, for what [`wait`](Self::wait) returns.
///
/// ```
/// # use catchment::{Environment, JobError, JobStatus};
/// let env = Environment::new();
/// env.from_iter(0_u64..).for_each(drop);
/// let job = env.execute_async()?;
/// assert_eq!(job.status(), JobStatus::Running);
///
/// job.cancel();
/// assert!(matches!(job.wait(), Err(JobError::Cancelled)));
/// # Ok::<(), JobError>(())
/// ```
#[derive(Clone)]
#[doc(alias = "JobClient")]
pub struct JobHandle {
    pub(crate) job: Arc<Job>,
    pub(crate) reference: JobRef,
}

impl JobHandle {
    /// `job` must have started.
    pub(crate) fn new(job: Arc<Job>) -> Self {
        Self { reference: job.reference(), job }
    }

    /// The handle of the job that `output` belongs to, once that has started. An output of a timely
    /// stream has none.
    ///
    /// ```
    /// # use catchment::{Environment, JobHandle};
    /// let mut numbers = Environment::new().generate(|_, _| 0_u64..).execute_and_collect()?;
    /// let job = JobHandle::of(&numbers).unwrap();
    /// job.stop();
    /// let read = numbers.try_to_vec()?.len() as u64;
    /// assert_eq!(job.wait()?.operators[0].records_out, read);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn of<T>(output: &CollectIter<T>) -> Option<Self> {
        let host: Arc<dyn Any + Send + Sync> = engine::job_of(output).host().clone();
        let job: Arc<Job> = host.downcast().ok()?;
        job.attempt().is_some().then(|| Self::new(job))
    }

    pub(crate) fn execution(&self) -> &Execution {
        self.job.execution.get().expect("a handle's job has started")
    }

    pub(crate) fn checkpoints(&self) -> Option<&Coordinator> {
        self.execution().checkpoints.get().map(|coordinator| &**coordinator)
    }

    pub(crate) fn attempt(&self) -> StartedAttempt {
        self.job.attempt().expect("a handle's job has started")
    }

    /// Waits until the job has ended and its workers' threads have exited.
    ///
    /// # Errors
    /// If the job failed, was cancelled or [dropped late records](JobError::Late), or an
    /// [unread output](JobError::Unread) is in the way.
    #[doc(alias = "getJobExecutionResult")]
    pub fn wait(&self) -> Result<JobResult, JobError> {
        self.wait_timeout(Duration::MAX).transpose().expect("an endless wait does not time out")
    }

    /// Like [`wait`](Self::wait), but gives `None` if the job is still running after `timeout`.
    ///
    /// # Errors
    /// As for [`wait`](Self::wait). Calls that time out again and again count as one wait.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Option<JobResult>, JobError> {
        let waited = match timeout {
            Duration::MAX => self.reference.wait_until(Goal::Job, None, |_| self.poll_result()),
            timeout => self.reference.wait_a_while(timeout, |_| self.poll_result()),
        };
        match waited {
            Ok(Some(result)) => {
                self.attempt().driver.join();
                result.map(Some)
            }
            Ok(None) => Ok(None),
            Err(CollectError::Job(error)) => Err(*error),
            Err(_) => unreachable!("a handle's job has started"),
        }
    }

    fn poll_result(&self) -> Poll<Result<JobResult, JobError>> {
        let Some(result) = self.job.outcome.result() else { return Poll::Pending };
        Poll::Ready(result.map(|()| self.execution().report.result()))
    }

    /// Ends the job gracefully, and returns at once. The sources read no more, what they have read
    /// goes through, windows and timers fire, sinks finish, and the job is `Finished`.
    ///
    /// A blocking source has [a grace](crate::Environment::set_stop_grace) of one second to finish
    /// the read that it is in. [`JobResult::blocked_sources`] names those that did not.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// let (input, numbers) = env.input();
    /// let mut numbers = numbers.collect_async();
    /// let job = env.execute_async()?;
    ///
    /// input.send(7)?;
    /// job.stop();
    /// assert_eq!(numbers.try_to_vec()?, [7]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn stop(&self) {
        // First, so that an attempt that begins meanwhile hears of it.
        if self.checkpoints().is_none_or(Coordinator::stop) {
            self.attempt().control.stop();
        }
    }

    /// Abandons the job, unless it has ended, and returns at once. Each worker stops within the
    /// batch that it is on. Readers get what had reached them, then an error.
    pub fn cancel(&self) {
        self.checkpoints().inspect(|coordinator| coordinator.cancel());
        let control = self.attempt().control;
        control.halt(JobError::Cancelled);
        // An inline job's workers go only when stepped. If one of their functions holds the job's
        // own `Input`, nothing else would ever free them.
        while control.is_halted() && self.step() {}
    }

    /// Where the job stands. Asking again and again counts as waiting on the job.
    #[doc(alias = "getJobStatus")]
    pub fn status(&self) -> JobStatus {
        self.job.outcome.poll_status()
    }

    /// Each operator's counters as they are now, in the order in which the operators were added.
    pub fn metrics(&self) -> Vec<OperatorMetrics> {
        self.execution().report.stages.iter().map(StageMetrics::metrics).collect()
    }

    /// Does a bounded amount of an [inline](crate::Environment::inline) or simulated job's work,
    /// without waiting, and says whether there was any. A job with threads has none to give.
    pub fn step(&self) -> bool {
        self.job.lend_thread() == Lent::Worked
    }
}

/// Cancel-safe: dropping the future does nothing to the job.
impl IntoFuture for JobHandle {
    type Output = Result<JobResult, JobError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.reference.until(Goal::Job, |_| self.poll_result()).await? })
    }
}

impl fmt::Debug for JobHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobHandle")
            .field("status", &self.job.outcome.status())
            .finish_non_exhaustive()
    }
}
