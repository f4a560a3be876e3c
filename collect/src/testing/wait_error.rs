//! Why a wait failed, and what it saw.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use super::excerpt::records;
use crate::engine::JobRef;
use crate::error::{STUCK, debug_as_display};
use crate::{CollectError, JobError};

/// A test's wait failed. The message shows what had arrived, and what the job was waiting for.
#[derive(Clone)]
pub struct WaitError {
    kind: WaitErrorKind,
    message: String,
}

/// Why a wait failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WaitErrorKind {
    /// The time ran out.
    TimedOut,
    /// The job has not started.
    NotStarted,
    /// The simulated job can do nothing more until the test acts.
    Stuck,
    /// The stream finished first.
    Finished,
    /// The job went wrong first.
    Failed(JobError),
    /// The records that an output held for the condition reached its limit first.
    TooManyRecords,
}

impl WaitError {
    /// `seen` is empty, or lines that each begin with a line break.
    pub(super) fn new(wanted: &str, kind: WaitErrorKind, timeout: Duration, seen: &str) -> Self {
        let reason = match &kind {
            WaitErrorKind::TimedOut => format!("timed out after {timeout:?}"),
            WaitErrorKind::NotStarted => CollectError::NotStarted.to_string(),
            WaitErrorKind::Stuck => STUCK.to_owned(),
            WaitErrorKind::Finished => "the stream has finished".to_owned(),
            WaitErrorKind::Failed(error) => error.to_string(),
            WaitErrorKind::TooManyRecords => {
                "the unread records have reached the output's limit: raise it with `Buffering::limit`"
                    .to_owned()
            }
        };
        Self { kind, message: format!("waiting for {wanted}: {reason}{seen}") }
    }

    /// Like [`new`](Self::new), and it describes the job where that helps.
    pub(super) fn of_job(job: &JobRef, wanted: &str, kind: WaitErrorKind, seen: &str) -> Self {
        let seen = match kind {
            WaitErrorKind::NotStarted | WaitErrorKind::Failed(_) => seen.to_owned(),
            _ => format!("{seen}\n{}", job.host().describe()),
        };
        Self::new(wanted, kind, job.host().wait_timeout(), &seen)
    }

    /// Why the wait failed.
    pub fn kind(&self) -> &WaitErrorKind {
        &self.kind
    }
}

/// What a wait for `count` records, or else for a condition, is said to want.
pub(super) fn wanted(count: Option<usize>) -> String {
    count.map_or("a condition".to_owned(), records)
}

/// What a wait with a time limit gave, or why it gave nothing.
pub(super) fn classify<R>(waited: Result<Option<R>, CollectError>) -> Result<R, WaitErrorKind> {
    match waited {
        Ok(Some(value)) => Ok(value),
        Ok(None) => Err(WaitErrorKind::TimedOut),
        Err(CollectError::Job(_)) => Err(WaitErrorKind::Stuck),
        Err(CollectError::NotStarted | CollectError::NotAttached) => Err(WaitErrorKind::NotStarted),
    }
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

debug_as_display!(WaitError);

impl Error for WaitError {}
