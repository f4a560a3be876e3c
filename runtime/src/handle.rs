//! Watching and steering a started job.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use catchment_collect::engine::{Blocked, Job, Parker, Turn};
use catchment_collect::{JobError, JobStatus};

use crate::driver::Running;
use crate::metrics::Watched;
use crate::{JobResult, OperatorMetrics};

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
    pub(crate) job: Job,
    pub(crate) running: Arc<Running>,
}

impl JobHandle {
    /// Waits until the job has ended and its workers' threads have exited.
    ///
    /// # Errors
    /// If the job failed or was cancelled.
    #[doc(alias = "getJobExecutionResult")]
    pub fn wait(&self) -> Result<JobResult, JobError> {
        self.wait_timeout(Duration::MAX).transpose().expect("an endless wait does not time out")
    }

    /// Like [`wait`](Self::wait), but gives `None` if the job is still running after `timeout`.
    ///
    /// # Errors
    /// If the job failed or was cancelled.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<Option<JobResult>, JobError> {
        let parker = Parker::new();
        let _waiter = self.job.lifecycle().wait(parker.waker());
        match self.job.block_on(&parker, Some(timeout), |_| self.poll_result()) {
            Ok(result) => {
                self.running.join();
                result.map(Some)
            }
            Err(Blocked::TimedOut) => Ok(None),
            Err(Blocked::Stuck | Blocked::NotStarted) => Err(self.job.stuck()),
        }
    }

    fn poll_result(&self) -> Poll<Result<JobResult, JobError>> {
        let Some(outcome) = self.job.lifecycle().outcome() else { return Poll::Pending };
        let duration = self.running.shared.duration.get().copied().unwrap_or_default();
        Poll::Ready(outcome.map(|()| JobResult::new(duration, &self.running.operators)))
    }

    /// Ends the job gracefully, and returns at once. The sources read no more, what they have read
    /// goes through, windows and timers fire, sinks finish, and the job is `Finished`.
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
        self.running.shared.stopping.store(true);
        self.job.lifecycle().wake_workers();
    }

    /// Abandons the job, unless it has ended, and returns at once. Each worker stops after the
    /// batch that it is on. Readers get what had reached them, then an error.
    pub fn cancel(&self) {
        self.job.lifecycle().fail(JobError::Cancelled);
    }

    /// Where the job stands.
    #[doc(alias = "getJobStatus")]
    pub fn status(&self) -> JobStatus {
        self.job.lifecycle().status()
    }

    /// Each operator's counters as they are now, in the order in which the operators were added.
    pub fn metrics(&self) -> Vec<OperatorMetrics> {
        self.running.operators.iter().map(Watched::metrics).collect()
    }

    /// Does a bounded amount of an [inline](crate::Environment::inline) or simulated job's work,
    /// without waiting, and says whether there was any. A job with threads has none to give.
    pub fn step(&self) -> bool {
        self.job.take_turn() == Turn::Worked
    }
}

/// Cancel-safe: dropping the future does nothing to the job.
impl IntoFuture for JobHandle {
    type Output = Result<JobResult, JobError>;
    type IntoFuture = Pin<Box<dyn Future<Output = Self::Output> + Send>>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let result = self.job.until(|_| self.poll_result()).await;
            result.unwrap_or_else(|_| Err(self.job.stuck()))
        })
    }
}

impl fmt::Debug for JobHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobHandle").field("status", &self.status()).finish_non_exhaustive()
    }
}
