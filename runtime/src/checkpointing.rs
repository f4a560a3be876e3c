//! What environments and handles can do about checkpoints.

use std::sync::Arc;
use std::task::{Poll, Waker};

use catchment_collect::engine::Goal;
use catchment_collect::{CheckpointError, CollectError, JobError};

use crate::checkpoint::{CheckpointMetrics, Checkpoints, Coordinator};
use crate::{Environment, JobHandle};

impl Environment {
    /// Has the job take checkpoints, restart from the last one after a failure in user code, and resume
    /// from one that an earlier job has left.
    ///
    /// [`execute`](Self::execute) then refuses a job with a stateful operator that is not
    /// [persisted](crate::KeyedStream::persist), or a source that cannot replay. Iterators and
    /// [`CollectingSink`](crate::CollectingSink)s get each record exactly once, when a checkpoint
    /// includes it. They do not outlive the process: for results that must, use a
    /// [`TwoPhaseSink`](crate::TwoPhaseSink).
    ///
    /// ```
    /// # use catchment::{Checkpoints, Environment};
    /// let env = Environment::new().set_checkpoints(Checkpoints::in_memory());
    /// let sums = env.from_sequence(1..5).key_by(|n| n % 2).persist("sums").reduce(|a, b| a + b);
    /// assert_eq!(sums.execute_and_collect()?.try_to_vec()?, [1, 2, 4, 6]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "enableCheckpointing")]
    pub fn set_checkpoints(&self, checkpoints: Checkpoints) -> Self {
        self.set(|settings| settings.checkpoints = Some(Arc::new(checkpoints)))
    }

    /// Has the seed of a [simulation](Self::simulated) crash the job a few times, at any step, and
    /// restart it from its checkpoint. Without [`set_checkpoints`](Self::set_checkpoints), each job has
    /// its own in memory. Outside a simulation nothing crashes.
    ///
    /// ```should_panic
    /// # use catchment::testing::{assert_that, explore};
    /// explore(100, |env| {
    ///     let mut count = 0; // It is in no checkpoint, so a crash resets it.
    ///     let counts = env.simulate_crashes().from_sequence(0..50).map(move |_| {
    ///         count += 1;
    ///         count
    ///     });
    ///     assert_that(counts.execute_and_collect()?.try_to_vec()?).equals(1..=50);
    ///     Ok(())
    /// });
    /// ```
    pub fn simulate_crashes(&self) -> Self {
        self.set(|settings| settings.simulates_crashes = true)
    }
}

impl JobHandle {
    fn coordinator(&self) -> Result<&Coordinator, JobError> {
        self.checkpoints().ok_or_else(|| CheckpointError::NotEnabled.into())
    }

    /// Takes a checkpoint, which includes all that was sent to the job's inputs before the call, and
    /// waits until the sinks have committed it.
    ///
    /// # Errors
    /// If the job has no checkpoints or goes wrong. Also if the checkpoint is
    /// [given up](Checkpoints::drain_timeout), after which the job goes on.
    #[doc(alias = "triggerCheckpoint")]
    pub fn checkpoint(&self) -> Result<(), JobError> {
        let coordinator = self.coordinator()?;
        if self.job.is_worker_thread() {
            return Err(CheckpointError::InsideJob.into());
        }
        let request = coordinator.request();
        let poll = |_: &Waker| match (coordinator.poll_request(request), self.job.outcome.result())
        {
            (Poll::Pending, Some(result)) => Poll::Ready(result),
            (Poll::Pending, None) => {
                self.job.outcome.error().map_or(Poll::Pending, |error| Poll::Ready(Err(error)))
            }
            (ready, _) => ready,
        };
        // The workers may all be stuck in user code, so this thread looks at the time too.
        let patience = coordinator.drain_timeout() / 4;
        loop {
            match self.reference.wait_until(Goal::Room, Some(patience), poll) {
                Ok(None) => {}
                Ok(Some(result)) => return result,
                Err(CollectError::Job(error)) => return Err(*error),
                Err(_) => unreachable!("a handle's job has started"),
            }
        }
    }

    /// Ends the job with a checkpoint, from which another can resume, and returns at once.
    /// [`wait`](Self::wait) for it before the process exits.
    ///
    /// Unlike [`stop`](Self::stop), it fires no window and no timer. The inputs close, and all that they
    /// have accepted is in the checkpoint. One that feeds a side input stays open, and is waited for.
    /// Iterators end after what the checkpoint includes. Of `stop` and `suspend`, only the first to be
    /// called counts.
    ///
    /// ```
    /// # use catchment::{Checkpoints, Environment};
    /// let checkpoints = Checkpoints::in_memory();
    /// for (parallelism, expected) in [(1, 10), (3, 20)] {
    ///     let env = Environment::new().set_parallelism(parallelism).set_checkpoints(checkpoints.clone());
    ///     let (input, numbers) = env.input::<u32>();
    ///     let sums = numbers.replayable().key_by(|_| ()).persist("sum").reduce(|a, b| a + b);
    ///     let mut sums = sums.collect_async();
    ///     let job = env.execute_async()?;
    ///
    ///     input.send(10)?;
    ///     job.suspend()?;
    ///     job.wait()?;
    ///     assert_eq!(sums.try_to_vec()?, [expected]);
    /// }
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the job has no checkpoints. It then goes on.
    #[doc(alias = "stopWithSavepoint")]
    pub fn suspend(&self) -> Result<(), JobError> {
        self.coordinator().map(Coordinator::suspend)
    }

    /// The pause, size and age of the last checkpoint that this job has taken.
    pub fn last_checkpoint(&self) -> Option<CheckpointMetrics> {
        self.checkpoints()?.metrics()
    }

    /// How often the job has restarted, after a failure or a simulated crash.
    pub fn restarts(&self) -> u64 {
        self.checkpoints().map_or(0, |coordinator| coordinator.attempts() - 1)
    }
}
