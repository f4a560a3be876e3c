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
        NewAttempt::build(&job, &plan, first.clone()).unwrap().start(&job, &settings).unwrap();
        let handle = JobHandle::new(job.clone());
        input.send_all([1, 2, 0]).unwrap();
        while handle.step() {}
        assert!(first.0.lock().as_ref().is_some_and(|cause| cause.failure().is_some()));
        assert_eq!(handle.status(), JobStatus::Running);

        let report = execute(&job, &plan).report.clone();
        NewAttempt::build(&job, &plan, report).unwrap().start(&job, &settings).unwrap();
        input.send_all([10, 20]).unwrap();
        input.close();
        // The input, the output and the counters go on, and the state starts afresh.
        assert_eq!(sums.try_to_vec().unwrap(), [1, 3, 10, 30]);
        assert_eq!(handle.wait().unwrap().operators.last().unwrap().records_in, 4);
    }
}
