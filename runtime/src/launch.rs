//! From a draft to a running job.

use std::sync::Arc;

use catchment_collect::JobError;

use crate::build::{self, Placement};
use crate::driver::{Attempt, NewDriver};
use crate::job::{Control, Execution, Job, JobClock, StartedAttempt, Supervisor};
use crate::plan::{Draft, Plan};
use crate::settings::Settings;
use crate::util::trace;

/// Starts the whole job, or none of it.
pub(crate) fn launch(mut draft: Draft, settings: &Settings) -> Result<Arc<Job>, JobError> {
    let job = draft.job.0.clone();
    let started = draft.take_plan(settings).and_then(|plan| {
        let report = execute(&job, &plan).report.clone();
        let attempt = NewAttempt::build(&job, &plan, report);
        // Nothing restarts the job, so this is the plan's only attempt.
        let released = plan.release();
        attempt.and_then(|attempt| released.and_then(|()| attempt.start(&job, settings)))
    });
    match started {
        Ok(()) => Ok(job),
        Err(error) => {
            job.outcome.refuse(error.clone());
            Err(error)
        }
    }
}

/// Gives the job what all its attempts share.
fn execute<'a>(job: &'a Job, plan: &Plan) -> &'a Execution {
    job.execution.get_or_init(|| Execution {
        report: Arc::new(build::report(&plan.graph, job.outcome.clone())),
        clock: JobClock::new(&plan.settings.clock),
        wait_timeout: plan.settings.wait_timeout,
    })
}

/// An attempt that has not been started.
struct NewAttempt {
    attempt: Attempt,
    control: Arc<Control>,
    driver: NewDriver,
}

impl NewAttempt {
    fn build(job: &Job, plan: &Plan, supervisor: Arc<dyn Supervisor>) -> Result<Self, JobError> {
        let Execution { report, clock, .. } = execute(job, plan);
        let workers = Placement::new(&plan.graph).workers;
        let driver = NewDriver::new(plan.settings.mode, workers, &job.outcome);
        let control = Arc::new(Control::new(supervisor, clock.clock.clone(), driver.wakers()));
        Ok(Self { attempt: build::build(plan, &control, report)?, control, driver })
    }

    fn start(self, job: &Job, settings: &Settings) -> Result<(), JobError> {
        let Self { attempt, control, driver } = self;
        trace!(info, workers = attempt.workers.len(), mode = ?settings.mode, "job starting");
        let driver = driver.start(attempt, &control, settings.spawner.as_ref())?;
        job.run(StartedAttempt { control, driver });
        Ok(())
    }
}
