//! Whether a job ended as its fault says that it must.

use catchment::{JobError, JobStatus};

use super::fault::Site;
use super::ledger::{PLANNED, Story};
use super::{Fault, name};

/// `is_unwanted` says whether the job may have ended without waiting for a source's own thread.
/// Whether a loss of late records is right is left to the caller.
pub(crate) fn judge_outcome(
    fault: Option<Fault>,
    story: &Story,
    error: Option<&JobError>,
    is_unwanted: bool,
) {
    let failure = fault.zip(story.strike).filter(|(fault, _)| fault.action.fails());
    let status = match (error, failure) {
        (None | Some(JobError::Late(_)), _) => {
            if let Some((_, strike)) = failure {
                assert!(strike.on_source_thread && is_unwanted, "the failure was lost: {strike:?}");
            }
            if error.is_some() { JobStatus::Failed } else { JobStatus::Finished }
        }
        (Some(JobError::Cancelled | JobError::Abandoned), _) if story.cancelled => {
            JobStatus::Cancelled
        }
        (Some(JobError::Spawn(_)), Some((fault, _))) if fault.site == Site::Spawn => return,
        (Some(JobError::Failed(failure)), Some((_, strike))) => {
            assert_eq!(failure.message, PLANNED);
            assert_eq!(failure.error.is_some(), strike.returned_error);
            // The sort before an `into_keyed` cannot be given its node's name.
            let is_unnamed = failure.operator.name.starts_with("sort_by_time");
            let is_blamed =
                strike.node.is_none_or(|node| *failure.operator.name == name(node) || is_unnamed)
                    && strike.subtask.is_none_or(|subtask| failure.subtask == subtask);
            assert!(is_blamed, "{failure}, but the fault was {strike:?}");
            JobStatus::Failed
        }
        (Some(error), _) => panic!("the job ended with the wrong cause: {error}"),
    };
    let seen = story.after_cancel.iter().copied().chain(story.job.iter().map(|job| job.status()));
    seen.for_each(|seen| assert_eq!(seen, status, "the status changed after it was final"));
}
