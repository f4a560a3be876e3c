//! Reads any bytes as a job, runs it, and checks it against a sequential reference.
//!
//! It needs only `std`, `catchment` and `common`, so that a fuzz target can include it by path.

mod operators;
mod plan;
#[cfg(feature = "checkpoints")]
mod recovery;
mod reference;
mod run;
mod sinks;
mod sources;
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
    let report = run::run(plan);
    verdict::judge(plan, &report);
    plan.fault.filter(|_| report.story.strike.is_some())
}
