//! Running a job that has checkpoints: resuming it, and restarting it after a failure.

use std::sync::{Arc, Weak};
use std::time::Duration;

use catchment_collect::engine::Outcome;
use catchment_collect::engine::sync::{Instant, Mutex};
use catchment_collect::{CheckpointError, JobError};
use catchment_core::time::{Clock, TimeUnit};

use crate::build::{Carried, Resumption};
use crate::checkpoint::{Chaos, Checkpoint, Checkpoints, Coordinator, Policy, Publisher, Store};
use crate::driver::Mode;
use crate::job::{Control, Job, Report, Supervisor};
use crate::launch::{Foundation, NewAttempt, execute};
use crate::plan::{Draft, Plan};
use crate::settings::Settings;
use crate::util::{ignoring_panic, trace};

/// An attempt that has lasted this long, and has taken a checkpoint, clears the count of failures.
const HEALTHY: Duration = Duration::from_secs(60);
const MAX_BACK_OFF: Duration = Duration::from_secs(60);

/// Starts the job from its checkpoint, if there is one.
pub(crate) fn launch(draft: &mut Draft, settings: &Settings) -> Result<(), JobError> {
    let options = &settings.checkpoints.as_deref().cloned().unwrap_or_else(Checkpoints::in_memory);
    let job = draft.job.0.clone();
    let mut found = None;
    let mut plan = draft.take_plan_after(settings, &mut |graph| {
        graph.name_states(options.outlive_the_process())?;
        let store = options.open()?;
        let checkpoint = store.load()?.unwrap_or_default();
        check_time_unit(&checkpoint, settings.time_unit)?;
        graph.fit_to(&checkpoint, &options.discarded, settings)?;
        found = Some((store, checkpoint));
        Ok(())
    })?;
    plan.release_unused()?;
    plan.graph.lay_floors();
    let (store, checkpoint) = found.expect("the graph was fitted to it");

    let execution = execute(&job, &plan);
    if let Some(clock) = &execution.clock.movable {
        clock.advance_to(Duration::from_millis(checkpoint.clock.try_into().unwrap_or(0)));
    }
    let holdings = Arc::new(Holdings { store, carried: Mutex::default() });
    let clock = execution.clock.clock.clone();
    let publisher = publisher(Arc::downgrade(&holdings), settings.mode);
    let coordinator =
        Coordinator::new(policy(options, settings), publisher, clock.clone(), job.outcome.clone());
    if checkpoint.stopped {
        coordinator.stop();
    }
    execution.checkpoints.get_or_init(|| coordinator.clone());
    let recovery = Arc::new_cyclic(|this| Recovery {
        this: this.clone(),
        job: Arc::downgrade(&job),
        outcome: job.outcome.clone(),
        report: execution.report.clone(),
        clock,
        coordinator,
        options: options.clone(),
        was_stopped: checkpoint.stopped,
        plan: Mutex::new(Some(plan)),
        holdings: Mutex::new(Some(holdings)),
        health: Mutex::new(Health {
            cause: None,
            failures: 0,
            began: (Instant::now(), checkpoint.id),
        }),
    });
    recovery.attempt(&checkpoint, None).inspect_err(|_| recovery.release())
}

fn name_of(unit: TimeUnit) -> &'static str {
    match unit {
        TimeUnit::Millis => "milliseconds",
        TimeUnit::Micros => "microseconds",
        TimeUnit::Nanos => "nanoseconds",
    }
}

fn check_time_unit(checkpoint: &Checkpoint, unit: TimeUnit) -> Result<(), CheckpointError> {
    let (saved, now) = (checkpoint.time_unit.clone(), name_of(unit).to_owned());
    match checkpoint.id == 0 || saved == now {
        true => Ok(()),
        false => Err(CheckpointError::Mismatch { uid: "event time".to_owned(), saved, now }),
    }
}

fn policy(options: &Checkpoints, settings: &Settings) -> Policy {
    Policy {
        period: options.period,
        drain_timeout: options.drain_timeout,
        time_unit: name_of(settings.time_unit).to_owned(),
        chaos: match settings.mode {
            Mode::Simulated { seed } => Some(Chaos::new(seed, settings.simulates_crashes)),
            Mode::Threads | Mode::Inline => None,
        },
    }
}

fn publisher(holdings: Weak<Holdings>, mode: Mode) -> Publisher {
    let publish = move |checkpoint: &Checkpoint| {
        let holdings = holdings.upgrade().expect("a job ends after its last checkpoint");
        let size = holdings.store.save(checkpoint)?;
        for ((uid, subtask), journal) in &holdings.carried.lock().journals {
            let state = checkpoint.states.iter().find(|state| state.uid == **uid);
            let records = state.expect("a journal has a state").parts[*subtask].records;
            ignoring_panic(|| journal.commit(checkpoint.id, records));
        }
        Ok(size)
    };
    Publisher::new(Box::new(publish), mode == Mode::Threads)
}

/// What a job lets go of when it ends, though its handle may live on.
struct Holdings {
    store: Store,
    carried: Mutex<Carried>,
}

/// The supervisor of all the attempts. The last worker of one to stop starts the next.
struct Recovery {
    this: Weak<Self>,
    /// A job with threads runs on, and restarts, when its user has let go of it.
    job: Weak<Job>,
    outcome: Arc<Outcome>,
    report: Arc<Report>,
    clock: Arc<dyn Clock>,
    coordinator: Arc<Coordinator>,
    options: Checkpoints,
    /// Whether it resumes a job that was stopped.
    was_stopped: bool,
    /// Both are `None` once the job has ended.
    plan: Mutex<Option<Plan>>,
    holdings: Mutex<Option<Arc<Holdings>>>,
    health: Mutex<Health>,
}

struct Health {
    /// Why this attempt has failed.
    cause: Option<JobError>,
    failures: u32,
    /// When it began, and from which checkpoint.
    began: (Instant, u64),
}

impl Recovery {
    /// Starts an attempt, whose workers first wait for `back_off`.
    fn attempt(&self, checkpoint: &Checkpoint, back_off: Option<Duration>) -> Result<(), JobError> {
        let holdings = self.holdings.lock().clone().expect("the job has not ended");
        let guard = self.plan.lock();
        let plan = guard.as_ref().expect("the job has not ended");
        let mut settings = plan.settings.clone();
        if let Mode::Simulated { seed } = &mut settings.mode {
            *seed = seed.wrapping_add(self.coordinator.attempts() << 32);
        }
        let mut carried = holdings.carried.lock();
        let mut resumption = Resumption::new(&self.coordinator, checkpoint, &mut carried);
        let foundation = Foundation {
            outcome: &self.outcome,
            report: &self.report,
            clock: self.clock.clone(),
            supervisor: self.this.upgrade().expect("it is alive"),
            coordinator: Some(self.coordinator.clone()),
            mode: settings.mode,
        };
        let attempt = NewAttempt::build(plan, foundation, Some(&mut resumption))?;
        let Resumption { mut roster, staged, .. } = resumption;
        let control = attempt.control.clone();
        roster.wakers = control.wakers().to_vec();
        roster.not_before = back_off.map(|time| Instant::now() + time);
        self.coordinator.begin_attempt(roster, checkpoint.id, staged);
        drop((carried, guard));
        drop(holdings);

        // Before, so that no source reads. After, for a wish that still went to the last attempt.
        self.pass_wishes_on(&control);
        attempt.start(self.job.upgrade().as_deref(), &settings)?;
        self.pass_wishes_on(&control);
        Ok(())
    }

    fn pass_wishes_on(&self, control: &Control) {
        let wishes = self.coordinator.wishes();
        if wishes.stop {
            control.stop();
        }
        if wishes.cancel {
            control.halt(JobError::Cancelled);
        }
    }

    fn may_restart(&self, cause: &JobError) -> bool {
        let is_intact = |holdings: Arc<Holdings>| {
            holdings.carried.lock().journals.values().all(|journal| !journal.is_broken())
        };
        let is_curable = || cause.failure().is_some() && self.failures() < self.options.restarts;
        // Last, since whoever has a clone keeps the next job from the checkpoints.
        let holdings = || self.holdings.lock().clone();
        !self.coordinator.wishes().cancel
            && self.outcome.cause().is_none()
            && (self.coordinator.has_crashed() || is_curable())
            && holdings().is_some_and(is_intact)
    }

    /// How many attempts in a row have failed before this one.
    fn failures(&self) -> u32 {
        let Health { failures, began: (time, checkpoint), .. } = *self.health.lock();
        let was_healthy = time.elapsed() >= HEALTHY && self.coordinator.published() > checkpoint;
        if was_healthy { 0 } else { failures }
    }

    fn restart(&self, _cause: &JobError) -> Result<(), JobError> {
        trace!(warn, cause = %_cause, "job restarting");
        let holdings = self.holdings.lock().clone().expect("the job has not ended");
        let checkpoint = holdings.store.load()?.unwrap_or_default();
        drop(holdings);
        if checkpoint.id != self.coordinator.published() {
            return Err(CheckpointError::Replaced.into());
        }
        let (failures, is_failure) = (self.failures(), !self.coordinator.has_crashed());
        let back_off = self.options.back_off.min(Duration::from_secs(u32::MAX.into()));
        let doubled = back_off.saturating_mul(2_u32.saturating_pow(failures));
        let back_off = doubled.min(MAX_BACK_OFF.max(back_off));
        let is_real_time =
            self.plan.lock().as_ref().is_some_and(|plan| !plan.settings.mode.is_simulated());
        let (failures, began) =
            (failures + u32::from(is_failure), (Instant::now() + back_off, checkpoint.id));
        *self.health.lock() = Health { cause: None, failures, began };
        self.report.losses.forget();
        self.attempt(&checkpoint, is_real_time.then_some(back_off))
    }

    /// Drops the user's functions and records, and lets another job have the checkpoints.
    fn release(&self) {
        let plan = self.plan.lock().take();
        if let Err(panic) = plan.map_or(Ok(()), Plan::release) {
            self.report.failed(panic);
        }
        let holdings = self.holdings.lock().take();
        ignoring_panic(|| drop(holdings));
    }
}

impl Supervisor for Recovery {
    fn progressed(&self) {
        self.report.progressed();
    }

    fn failed(&self, cause: JobError) {
        if !self.may_restart(&cause) {
            // A cancel during a restart can reach the last attempt, which then gives its old cause again.
            let is_cancelled = self.coordinator.wishes().cancel;
            self.report.failed(if is_cancelled { JobError::Cancelled } else { cause.clone() });
        }
        let _earlier = self.health.lock().cause.replace(cause);
    }

    fn ended(&self) {
        let cause = self.health.lock().cause.take();
        let stored = self.coordinator.end_attempt(cause.is_none());
        let error = match (cause, stored) {
            (Some(cause), Ok(())) if self.may_restart(&cause) => match self.restart(&cause) {
                Ok(()) => return,
                Err(error) => Some(error),
            },
            (_, Err(error)) => Some(error),
            (Some(_), Ok(())) if self.coordinator.wishes().cancel => Some(JobError::Cancelled),
            (cause, Ok(())) => cause.or(self.was_stopped.then(|| CheckpointError::Stopped.into())),
        };
        error.into_iter().for_each(|error| self.report.failed(error));
        self.release();
        self.report.ended();
    }
}
