//! From a draft to a running job.

use std::sync::{Arc, OnceLock};

use catchment_collect::JobError;
use catchment_collect::engine::Outcome;
use catchment_core::time::Clock;

use crate::build::{self, Placement, Resumption};
use crate::checkpoint::Coordinator;
use crate::driver::{Attempt, Mode, NewDriver};
use crate::job::{Control, Execution, Job, JobClock, Report, StartedAttempt, Supervisor};
use crate::plan::{Draft, Plan};
use crate::settings::Settings;
use crate::util::trace;

/// Starts a job that has no checkpoints, and so only one attempt.
pub(crate) fn launch(draft: &mut Draft, settings: &Settings) -> Result<(), JobError> {
    let job = draft.job.0.clone();
    let plan = draft.take_plan(settings)?;
    let Execution { report, clock, .. } = execute(&job, &plan);
    let foundation = Foundation {
        outcome: &job.outcome,
        report,
        clock: clock.clock.clone(),
        supervisor: report.clone(),
        coordinator: None,
        mode: settings.mode,
    };
    let attempt = NewAttempt::build(&plan, foundation, None);
    let released = plan.release();
    attempt.and_then(|attempt| released.and_then(|()| attempt.start(Some(&job), settings)))
}

/// Gives the job what all its attempts share.
pub(crate) fn execute<'a>(job: &'a Job, plan: &Plan) -> &'a Execution {
    job.execution.get_or_init(|| Execution {
        report: Arc::new(build::report(&plan.graph, job.outcome.clone())),
        clock: JobClock::new(&plan.settings.clock),
        wait_timeout: plan.settings.wait_timeout,
        is_real_time: !plan.settings.mode.is_simulated(),
        checkpoints: OnceLock::new(),
    })
}

/// What an attempt needs of its job.
pub(crate) struct Foundation<'a> {
    pub(crate) outcome: &'a Arc<Outcome>,
    pub(crate) report: &'a Report,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) supervisor: Arc<dyn Supervisor>,
    pub(crate) coordinator: Option<Arc<Coordinator>>,
    pub(crate) mode: Mode,
}

/// An attempt that has not been started.
pub(crate) struct NewAttempt {
    attempt: Attempt,
    pub(crate) control: Arc<Control>,
    driver: NewDriver,
}

impl NewAttempt {
    pub(crate) fn build(
        plan: &Plan,
        foundation: Foundation<'_>,
        resumption: Option<&mut Resumption<'_>>,
    ) -> Result<Self, JobError> {
        let Foundation { outcome, report, clock, supervisor, coordinator, mode } = foundation;
        let mut driver = NewDriver::new(mode, Placement::new(&plan.graph).workers, outcome);
        driver.submit_to(plan.settings.director.as_ref());
        let control =
            Control::new(supervisor, clock, driver.wakers()).with_checkpoints(coordinator);
        let control = Arc::new(control);
        Ok(Self { attempt: build::build(plan, &control, report, resumption)?, control, driver })
    }

    /// `job` is `None` if its user has let go of it.
    pub(crate) fn start(self, job: Option<&Job>, settings: &Settings) -> Result<(), JobError> {
        let Self { attempt, control, driver } = self;
        trace!(info, workers = attempt.workers.len(), mode = ?settings.mode, "job starting");
        let driver = driver.start(attempt, &control, settings.spawner.as_ref())?;
        match job {
            Some(job) => job.run(StartedAttempt { control, driver }),
            None => control.start(),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use catchment_collect::JobStatus;
    use catchment_collect::engine::sync::Mutex;

    use super::*;
    use crate::environment::Environment;
    use crate::handle::JobHandle;

    /// Keeps an attempt's end from the job.
    #[derive(Default)]
    struct Absorb(Mutex<Option<JobError>>);

    impl Supervisor for Absorb {
        fn progressed(&self) {}

        fn failed(&self, cause: JobError) {
            *self.0.lock() = Some(cause);
        }

        fn ended(&self) {}
    }

    #[test]
    fn a_job_outlives_a_failed_attempt_and_runs_its_plan_again() {
        let env = Environment::simulated(0).set_parallelism(2);
        let (input, numbers) = env.input::<u32>();
        let checked = numbers.try_map(|n| if n == 0 { Err("zero") } else { Ok(n) });
        let mut sums = checked.key_by(|_| ()).reduce(|a, b| a + b).collect_async();
        let mut builder = env.lock();
        let (mut draft, settings) = (std::mem::take(&mut builder.draft), builder.settings.clone());
        let (job, plan) = (draft.job.0.clone(), draft.take_plan(&settings).unwrap());

        let first = Arc::new(Absorb::default());
        let Execution { report, clock, .. } = execute(&job, &plan);
        let start = |supervisor: Arc<dyn Supervisor>| {
            let (outcome, clock, mode) = (&job.outcome, clock.clock.clone(), settings.mode);
            let foundation =
                Foundation { outcome, report, clock, supervisor, coordinator: None, mode };
            NewAttempt::build(&plan, foundation, None)
                .unwrap()
                .start(Some(&job), &settings)
                .unwrap();
        };
        start(first.clone());
        let handle = JobHandle::new(job.clone());
        input.send_all([1, 2, 0]).unwrap();
        while handle.step() {}
        assert!(first.0.lock().as_ref().is_some_and(|cause| cause.failure().is_some()));
        assert_eq!(handle.status(), JobStatus::Running);

        start(report.clone());
        input.send_all([10, 20]).unwrap();
        input.close();
        // The input, the output and the counters go on, and the state starts afresh.
        assert_eq!(sums.try_to_vec().unwrap(), [1, 3, 10, 30]);
        assert_eq!(handle.wait().unwrap().operators.last().unwrap().records_in, 4);
    }
}
