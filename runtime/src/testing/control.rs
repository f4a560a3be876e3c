//! What a test does with a job: wait for it, move its clock and look inside.

use std::fmt::Debug;
use std::time::Duration;

use catchment_collect::engine::{wait_for_job, wait_on_sink};
use catchment_collect::testing::{Assert, WaitError, assert_that};
use catchment_core::{CollectingSink, Snapshot};

use crate::job::StartedAttempt;
use crate::{Environment, JobHandle, JobStatus, OperatorMetrics};

/// For tests. The waits give up after the [wait timeout](Environment::set_wait_timeout), or at
/// once if what they wait for cannot happen.
impl JobHandle {
    /// Waits until everything that was sent to the job's inputs is fully processed, and nothing is
    /// left to do until more comes or time passes. A simulation runs until it is idle.
    ///
    /// After it, an empty output proves that nothing was emitted. A job that never runs out of
    /// work, such as one with an endless `generate`, never reaches a barrier; and it does not wait
    /// for what a blocking source has yet to read, nor on a virtual clock for the answer to a lookup.
    ///
    /// # Errors
    /// If the job fails or is cancelled, or the time runs out.
    #[doc(alias = "run_until_idle")]
    pub fn barrier(&self) -> Result<(), WaitError> {
        let mut attempt = self.attempt();
        self.checkpoints().inspect(|coordinator| coordinator.hurry(true));
        // A send can return while another sender has yet to wake the worker, and a moved clock wakes
        // nobody.
        attempt.control.wake_workers();
        let reached = wait_for_job(&self.reference, "a barrier", || {
            if attempt.control.is_failing() {
                // The job may have restarted.
                attempt = self.attempt();
            }
            let StartedAttempt { control, driver } = &attempt;
            // A cancel that comes after the end halts the attempt, and leaves the job finished.
            let has_finished = || self.reference.outcome().status() == JobStatus::Finished;
            driver.is_settled() && (!control.is_failing() || has_finished())
        });
        self.checkpoints().inspect(|coordinator| coordinator.hurry(false));
        reached
    }

    /// Moves the job's virtual clock forward, between two [barriers](Self::barrier). It stops at
    /// each timer on the way, so that timers set by timers fire when they would in real time.
    ///
    /// ```
    /// # use catchment::{Environment, windows::{ProcessingTime, Tumbling}};
    /// # use std::time::Duration;
    /// let env = Environment::simulated(0);
    /// let (input, clicks) = env.input();
    /// let minutes = clicks.window_all(ProcessingTime(Tumbling::of(Duration::from_secs(60))));
    /// let mut counts = minutes.count().map(|count| count.value).collect_async();
    /// let job = env.execute_async()?;
    ///
    /// input.send_all(["ada", "bob"])?;
    /// job.advance_clock(Duration::from_secs(59))?;
    /// assert!(counts.try_drain()?.is_empty());
    /// job.advance_clock(Duration::from_secs(1))?;
    /// assert_eq!(counts.try_drain()?, [2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If a barrier fails.
    ///
    /// # Panics
    /// If the job has no [virtual clock](Environment::use_virtual_clock).
    #[track_caller]
    pub fn advance_clock(&self, by: Duration) -> Result<(), WaitError> {
        let Some(clock) = &self.execution().clock.movable else {
            panic!("the job has no virtual clock: simulate it, or call use_virtual_clock");
        };
        let target = clock.elapsed().saturating_add(by);
        self.barrier()?;
        while clock.elapsed() < target {
            let control = self.attempt().control;
            let next = control.next_timer().filter(|&time| time > control.clock().now());
            let next = next.map(|time| Duration::from_millis(time.unsigned_abs()));
            clock.advance_to(next.map_or(target, |next| next.min(target)));
            self.barrier()?;
        }
        Ok(())
    }

    /// Waits until `sink` holds at least `count` records, and gives that snapshot.
    ///
    /// ```
    /// # use catchment::{CollectingSink, Environment};
    /// let (env, sink) = (Environment::new(), CollectingSink::new());
    /// let (input, numbers) = env.input();
    /// numbers.sink_to(&sink);
    /// let job = env.execute_async()?;
    ///
    /// input.send_all([1, 2])?;
    /// assert_eq!(job.wait_for(&sink, 2)?, [1, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If they do not come.
    pub fn wait_for<T: Debug + Send + Sync + 'static>(
        &self,
        sink: &CollectingSink<T>,
        count: usize,
    ) -> Result<Snapshot<T>, WaitError> {
        wait_on_sink(&self.reference, self.execution().is_real_time, sink, Some(count), |_| true)
    }

    /// Waits until a snapshot of `sink` meets `condition`, and gives that snapshot.
    ///
    /// # Errors
    /// If none does.
    pub fn wait_until<T: Debug + Send + Sync + 'static>(
        &self,
        sink: &CollectingSink<T>,
        condition: impl FnMut(&Snapshot<T>) -> bool,
    ) -> Result<Snapshot<T>, WaitError> {
        wait_on_sink(&self.reference, self.execution().is_real_time, sink, None, condition)
    }

    /// The counters of the operator with this name: its watermark, keys, timers and so on.
    ///
    /// # Panics
    /// Unless exactly one operator has the name.
    #[track_caller]
    pub fn operator(&self, name: &str) -> OperatorMetrics {
        let operators = &self.execution().report.stages;
        let named: Vec<_> = operators.iter().filter(|o| &*o.origin.name == name).collect();
        let [operator] = named[..] else {
            let names: Vec<_> = operators.iter().map(|operator| &operator.origin.name).collect();
            panic!("{} operators are named {name:?}, among {names:?}", named.len());
        };
        operator.metrics()
    }

    /// Asserts that, after a [barrier](Self::barrier), no operator holds keys, timers or records.
    /// Call it while the inputs are open: their end fires every window and timer, which hides a leak.
    ///
    /// ```
    /// # use catchment::{Environment, windows::Tumbling};
    /// # use std::time::Duration;
    /// let env = Environment::new();
    /// let (input, clicks) = env.timed_input();
    /// clicks.window_all(Tumbling::of(Duration::from_secs(1))).count().for_each(drop);
    /// let job = env.execute_async()?;
    ///
    /// input.send_at("ada", 0)?;
    /// input.watermark(999); // Without this line, the next one fails.
    /// job.assert_no_state();
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    ///
    /// # Panics
    /// If one does, naming each and what it holds. Also if the barrier fails.
    #[track_caller]
    pub fn assert_no_state(&self) {
        if let Err(error) = self.barrier() {
            panic!("{error}");
        }
        let left = String::from_iter(self.metrics().iter().filter_map(state_left));
        assert!(left.is_empty(), "the job still holds state:{left}");
    }
}

/// A line on what an operator holds, unless that is nothing.
fn state_left(metrics: &OperatorMetrics) -> Option<String> {
    let kinds =
        [(metrics.keys, "key"), (metrics.timers, "timer"), (metrics.buffered, "buffered record")];
    let held = kinds.into_iter().filter(|&(count, _)| count > 0);
    let held: Vec<_> = held
        .map(|(count, kind)| format!("{count} {kind}{}", if count == 1 { "" } else { "s" }))
        .collect();
    (!held.is_empty()).then(|| format!("\n  {}: {}", metrics.operator, held.join(", ")))
}

impl Environment {
    /// Starts assertions on all that `sink` holds, once this environment's job has finished.
    ///
    /// ```
    /// # use catchment::{CollectingSink, Environment};
    /// let (env, sink) = (Environment::new(), CollectingSink::new());
    /// env.from_data([1, 3]).filter(|n| n % 2 == 0).sink_to(&sink);
    /// env.execute()?; // Without this line, the next one fails.
    /// env.assert_final(&sink).is_empty();
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    ///
    /// # Panics
    /// If the latest job never ran, went wrong or is still running. Also if the sink is empty and
    /// was not given to that job's [`sink_to`](crate::DataStream::sink_to), since that proves nothing.
    #[track_caller]
    pub fn assert_final<T: Debug + Send + Sync + 'static>(
        &self,
        sink: &CollectingSink<T>,
    ) -> Assert<Snapshot<T>> {
        let builder = self.lock();
        let executed = builder.last_job.as_ref().filter(|_| builder.draft.graph.nodes.is_empty());
        let latest = executed.unwrap_or(&builder.draft.job.0.outcome).clone();
        let attached = builder.last_sinks.contains(&sink.id());
        drop(builder);
        latest.assert_finished();
        assert!(
            attached || !sink.is_empty(),
            "no stream of the job ends in this sink: call sink_to"
        );
        assert_that(sink.elements())
    }
}
