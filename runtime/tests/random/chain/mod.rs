//! Reads any bytes as a job whose answer depends on the order of its records, and checks that it
//! gives what it gives at parallelism 1.
//!
//! It needs only `std`, `catchment` and `common`, so that a fuzz target can include it by path.

mod facts;
mod keyed;
mod plan;
mod planner;
mod readers;
#[cfg(feature = "checkpoints")]
mod recovery;
mod rows;
mod run;
mod sources;
mod stateless;
mod verdict;

pub(crate) use plan::Plan;
#[cfg(feature = "checkpoints")]
pub(crate) use recovery::check_recovery;

use crate::common::Fault;

/// Runs the job, and returns its fault if that struck.
///
/// Panics if a result or the outcome is wrong, or if a record or function leaks. It does not
/// return if the job hangs or a thread leaks.
pub(crate) fn check(plan: &Plan) -> Option<Fault> {
    let report = run::run(plan, None);
    let read = report.story.stopped.then_some(&report.rows[..]);
    let baseline = run::run(&plan.baseline(), read);
    verdict::judge(plan, &report, &baseline);
    plan.fault.filter(|_| report.story.strike.is_some())
}
