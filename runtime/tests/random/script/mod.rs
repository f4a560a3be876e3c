//! Reads any bytes as a script for a job with live inputs and a virtual clock, and checks after each
//! step that the job has emitted just what a model has.
//!
//! It needs only `std`, `catchment` and `common`, so that a fuzz target can include it by path.

mod event_time;
mod job;
mod model;
mod plan;

pub(crate) use plan::Plan;

use job::Job;
use model::Model;

/// Panics if the job and the model differ. It does not return if the job hangs.
pub(crate) fn check(plan: &Plan) {
    let (mut job, mut model) = (Job::start(plan), Model::new(plan));
    for (index, step) in plan.steps.iter().enumerate() {
        job.take(step);
        model.take(step);
        assert_eq!(job.events(), model.events(), "after step {index}, {step:?}");
    }
    let result = job.end(plan.ends_by_stop);
    let unfired_timers = model.end();
    assert_eq!(job.events(), model.events(), "at the end");
    assert_eq!(result.unfired_timers, unfired_timers, "unfired timers were miscounted");
}
