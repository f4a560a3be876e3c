//! Building and starting jobs.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;
use std::{fmt, io, mem};

use catchment_collect::engine::Outcome;
use catchment_collect::engine::sync::{Mutex, MutexGuard};
use catchment_collect::{Buffering, JobError, Misuse, Origin};
use catchment_core::time::{Clock, TimeError, TimeUnit};

use crate::driver::{Gap, JobThread, Mode};
use crate::handle::JobHandle;
use crate::job::{ClockChoice, JobResult};
use crate::launch::launch;
use crate::plan::Draft;
use crate::settings::{self, Settings};

/// Builds a job and runs it, then the next.
///
/// Its sources, such as [`from_data`](Self::from_data), start streams. Executing takes everything
/// built so far as one job, and leaves the environment empty, with its settings. A mistake in
/// building is reported then, as [`JobError::Invalid`]. Clones are the same environment, and its
/// streams keep it alive. Setters return one, so that they chain. Threads that build jobs at the
/// same time each need a [`separate`](Self::separate) one.
#[derive(Clone)]
#[doc(alias = "StreamExecutionEnvironment")]
pub struct Environment {
    builder: Arc<Mutex<JobBuilder>>,
}

/// What the clones of an environment share.
pub(crate) struct JobBuilder {
    pub(crate) settings: Settings,
    /// The job that is being built.
    pub(crate) draft: Draft,
    /// How many jobs were executed before it.
    pub(crate) generation: u64,
    pub(crate) last_job: Option<Arc<Outcome>>,
    /// The ids of the `CollectingSink`s that the last job wrote to.
    pub(crate) last_sinks: Vec<usize>,
}

impl Environment {
    /// The most subtasks that an operator can have.
    pub const MAX_PARALLELISM: usize = settings::MAX_PARALLELISM;

    /// An environment whose jobs run on threads of their own, one per parallel slot.
    #[doc(alias = "getExecutionEnvironment")]
    pub fn new() -> Self {
        Self::in_mode(Mode::Threads)
    }

    /// An environment whose jobs have no worker threads. They run on the thread that reads their
    /// outputs, waits for them or calls [`JobHandle::step`]. Only a source that may block, such
    /// as [`from_iter`](Self::from_iter), still gets a thread.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let here = std::thread::current().id();
    /// let threads = Environment::inline().from_data([1]).map(|_| std::thread::current().id());
    /// assert_eq!(threads.execute_and_collect()?.try_to_vec()?, [here]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn inline() -> Self {
        Self::in_mode(Mode::Inline)
    }

    /// An environment for tests, whose jobs run like [`inline`](Self::inline) ones, on a
    /// [virtual clock](Self::use_virtual_clock), while `seed` decides the order of the subtasks
    /// and of their inputs, and the boundaries of the batches. The same seed gives the same run.
    ///
    /// No thread is started at all, so a source must not really block: use an
    /// [`input`](Self::input). [`explore`](crate::testing::explore) tries many seeds.
    pub fn simulated(seed: u64) -> Self {
        Self::in_mode(Mode::Simulated { seed })
    }

    fn in_mode(mode: Mode) -> Self {
        Self::with_settings(Settings::new(mode))
    }

    fn with_settings(settings: Settings) -> Self {
        let draft = Draft::default();
        let builder =
            JobBuilder { settings, draft, generation: 0, last_job: None, last_sinks: vec![] };
        Self { builder: Arc::new(Mutex::new(builder)) }
    }

    /// A new, empty environment with a copy of this one's settings. Executing takes all that was
    /// built in an environment, so threads that build jobs at the same time each need their own.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let shared = Environment::new().set_parallelism(2);
    /// let count = |end| shared.separate().from_sequence(0..end).execute_and_collect().unwrap().count();
    /// std::thread::scope(|scope| {
    ///     let threads = [10, 20].map(|end| scope.spawn(move || count(end)));
    ///     assert_eq!(threads.map(|thread| thread.join().unwrap()), [10, 20]);
    /// });
    /// ```
    pub fn separate(&self) -> Self {
        Self::with_settings(self.lock().settings.clone())
    }

    /// Sets the number of subtasks of operators that do not set their own. The default is 1, so
    /// that a test means the same on every machine.
    #[doc(alias = "setParallelism")]
    pub fn set_parallelism(&self, parallelism: usize) -> Self {
        self.set(|settings| settings.parallelism = parallelism)
    }

    /// Sets the most records that an operator takes or emits at a time. The default is 64 KiB of
    /// them, and at most 4,096 (512 of a type that has a destructor). Batches start at one record,
    /// and grow only while they take under half a millisecond from there to the sinks.
    pub fn set_batch_size(&self, records: usize) -> Self {
        self.set(|settings| settings.batch_size = Some(records))
    }

    /// Sets how many batches, from 1 to 1,024, may wait between any two subtasks on different
    /// workers. By default that is 2 ms of work, and at most 8 batches, falling to 2 as parallelism
    /// rises.
    pub fn set_queue_capacity(&self, batches: usize) -> Self {
        self.set(|settings| settings.queue_capacity = Some(batches))
    }

    /// Sets what the outputs that are opened after this call may hold.
    pub fn set_buffering(&self, buffering: Buffering) -> Self {
        self.set(|settings| settings.buffering = buffering)
    }

    /// Sets what event time is counted in. The default is milliseconds. Call it before adding
    /// operators that use time, or the job is refused.
    ///
    /// ```
    /// # use catchment::{Environment, TimeUnit, Watermarks, windows::Tumbling};
    /// # use std::time::Duration;
    /// let ticks = Environment::new()
    ///     .set_time_unit(TimeUnit::Micros)
    ///     .from_data([10, 240, 260])
    ///     .assign_timestamps(|&micros| micros, Watermarks::monotonic())
    ///     .window_all(Tumbling::of(Duration::from_micros(250)))
    ///     .count()
    ///     .map(|ticks| (ticks.window.end(), ticks.value));
    /// assert_eq!(ticks.execute_and_collect()?.try_to_vec()?, [(250, 2), (500, 1)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn set_time_unit(&self, unit: TimeUnit) -> Self {
        let mut builder = self.lock();
        let before = mem::replace(&mut builder.settings.time_unit, unit);
        if before != unit && builder.draft.has_used_time_unit {
            let misuse = Misuse::Argument(Arc::new(TimeError::UnitSetLate));
            builder.draft.refuse(misuse, Origin::here("set_time_unit"));
        }
        self.clone()
    }

    /// The unit for an operator's durations in event time. It is then fixed for this job.
    pub(crate) fn use_time_unit(&self) -> TimeUnit {
        let mut builder = self.lock();
        builder.draft.has_used_time_unit = true;
        builder.settings.time_unit
    }

    /// Replaces the source of processing time. The default is the system's time in milliseconds
    /// since 1970, except that it runs on and never falls if that is set back.
    pub fn set_clock(&self, clock: impl Clock + 'static) -> Self {
        self.set(|settings| settings.clock = ClockChoice::Custom(Arc::new(clock)))
    }

    /// Gives each job a clock that starts at 0 and moves only by [`JobHandle::advance_clock`].
    pub fn use_virtual_clock(&self) -> Self {
        self.set(|settings| settings.clock = ClockChoice::Virtual)
    }

    /// Sets how long a test's waits, such as [`JobHandle::barrier`], may take. The default is 10
    /// seconds. Plain reads and [`JobHandle::wait`] have no limit.
    pub fn set_wait_timeout(&self, timeout: Duration) -> Self {
        self.set(|settings| settings.wait_timeout = timeout)
    }

    /// Sets how long [`JobHandle::stop`] waits for a blocking source's read in flight. The default is
    /// one second.
    pub fn set_stop_grace(&self, grace: Duration) -> Self {
        self.set(|settings| settings.stop_grace = grace)
    }

    /// Has `spawn` start the job's threads, for instance to pin them or to size their stacks.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// env.set_thread_spawner(|thread| {
    ///     let builder = std::thread::Builder::new().name(format!("etl-{}", thread.index()));
    ///     builder.stack_size(16 << 20).spawn(|| thread.run())
    /// });
    /// let names = env.from_data([1]).map(|_| std::thread::current().name().map(String::from));
    /// assert_eq!(names.execute_and_collect()?.try_to_vec()?, [Some("etl-0".to_owned())]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn set_thread_spawner(
        &self,
        spawn: impl Fn(JobThread) -> io::Result<JoinHandle<()>> + Send + Sync + 'static,
    ) -> Self {
        self.set(|settings| settings.spawner = Some(Arc::new(spawn)))
    }

    pub(crate) fn set(&self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.lock().settings);
        self.clone()
    }

    /// Runs the job and waits for it to end. Its outputs can be read during the call or after it.
    ///
    /// A job with an open [`Input`](crate::Input) does not end: close it first, or use
    /// [`execute_async`](Self::execute_async).
    ///
    /// # Errors
    /// If the job is built wrongly, cannot start, fails, is cancelled or has
    /// [dropped late records](JobError::Late).
    pub fn execute(&self) -> Result<JobResult, JobError> {
        self.execute_async()?.wait()
    }

    /// Starts the job and returns at once.
    ///
    /// # Errors
    /// If the job is built wrongly or cannot start. None of it has then run, and its outputs
    /// yield the same error.
    #[doc(alias = "executeAsync")]
    pub fn execute_async(&self) -> Result<JobHandle, JobError> {
        let mut builder = self.lock();
        let mut draft = mem::take(&mut builder.draft);
        builder.generation += 1;
        builder.last_job = Some(draft.job.0.outcome.clone());
        builder.last_sinks = mem::take(&mut draft.sinks);
        let settings = builder.settings.clone();
        if let Some(director) = &settings.director {
            let sinks = &builder.last_sinks;
            if (1..sinks.len()).any(|index| sinks[..index].contains(&sinks[index])) {
                director.note(Gap::SharedSink);
            }
        }
        drop(builder);
        let job = draft.job.0.clone();
        start(&mut draft, &settings).inspect_err(|error| job.outcome.refuse(error.clone()))?;
        Ok(JobHandle::new(job))
    }

    /// The job built so far, as a [Mermaid](https://mermaid.js.org) flowchart.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// env.from_data([1, 2]).for_each(drop).name("discard").set_parallelism(2);
    /// assert_eq!(
    ///     env.plan(),
    ///     r#"flowchart LR
    ///     n0["from#95;data<br>parallelism 1"]
    ///     n1["discard<br>parallelism 2"]
    ///     n0 -->|"rebalance"| n1
    /// "#
    /// );
    /// ```
    #[doc(alias = "getExecutionPlan")]
    pub fn plan(&self) -> String {
        let builder = self.lock();
        builder.draft.graph.to_mermaid(&builder.settings)
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, JobBuilder> {
        self.builder.lock()
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.builder, &other.builder)
    }
}

/// Starts the whole job, or none of it.
fn start(draft: &mut Draft, settings: &Settings) -> Result<(), JobError> {
    #[cfg(feature = "checkpoints")]
    if settings.has_checkpoints() {
        return crate::recovery::launch(draft, settings);
    }
    launch(draft, settings)
}

impl Default for Environment {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings { mode, parallelism, .. } = self.lock().settings;
        f.debug_struct("Environment")
            .field("mode", &mode)
            .field("parallelism", &parallelism)
            .finish_non_exhaustive()
    }
}
