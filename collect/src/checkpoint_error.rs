//! Why a checkpoint could not be taken or restored.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use catchment_core::BoxError;

use crate::{JobError, Origin};

/// Why a checkpoint could not be taken or restored. The last one that was taken is unharmed.
#[derive(Debug)]
#[non_exhaustive]
pub enum CheckpointError {
    /// A checkpoint was asked of a job that has none.
    NotEnabled,
    /// A checkpoint was asked for by one of the job's own functions, which it would wait for.
    InsideJob,
    /// A file could not be used.
    Io {
        /// The file or directory.
        path: PathBuf,
        /// What the system said.
        error: io::Error,
    },
    /// Another job is using the same checkpoints. There is no path if they are in memory.
    Locked(Option<PathBuf>),
    /// The file is cut short, corrupt, or no checkpoint at all.
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The file has a format that only a later release can read.
    Newer {
        /// The file.
        path: PathBuf,
        /// The version of its format.
        version: u32,
    },
    /// State was saved by another kind of operator, or by one with other arguments.
    Mismatch {
        /// The name of the state.
        uid: String,
        /// What saved it.
        saved: String,
        /// What has that name now.
        now: String,
    },
    /// State does not have the type that its operator has now.
    Unreadable {
        /// The name of the state.
        uid: String,
        /// Why it could not be read.
        error: BoxError,
    },
    /// The job has no operator for some of the saved state.
    Unclaimed {
        /// The name of the state.
        uid: String,
        /// What saved it.
        saved: String,
    },
    /// The job did not run out of work within the time allowed for that.
    Overrun {
        /// The operator that was still busy, or still waited for its side input.
        operator: Origin,
        /// The time allowed.
        timeout: Duration,
    },
    /// An output had so many bytes of records that waited for one checkpoint.
    TooMuchStaged {
        /// The output.
        output: Origin,
        /// The most that may wait.
        limit: u64,
    },
    /// The checkpoint was removed or replaced while its job ran.
    Replaced,
    /// The checkpoint is that of a job that was stopped, and so has no more to do.
    Stopped,
}

impl fmt::Display for CheckpointError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotEnabled => f.write_str("the job has no checkpoints: call set_checkpoints"),
            Self::InsideJob => f.write_str("a job's own function cannot wait for its checkpoint"),
            Self::Io { path, error } => {
                write!(f, "could not use {} for checkpoints: {error}", path.display())
            }
            Self::Locked(Some(path)) => {
                write!(f, "another job is using the checkpoints in {}", path.display())
            }
            Self::Locked(None) => f.write_str("another job is using these checkpoints"),
            Self::Damaged { path, problem } => {
                write!(f, "the checkpoint {} is damaged: {problem}", path.display())
            }
            Self::Newer { path, version } => write!(
                f,
                "the checkpoint {} has format {version}, which needs a later release of catchment",
                path.display()
            ),
            Self::Mismatch { uid, saved, now } => {
                write!(f, "`{uid}` was saved as \"{saved}\", and is now \"{now}\"")
            }
            Self::Unreadable { uid, error } => {
                write!(f, "the saved state of `{uid}` does not fit its type: {error}")
            }
            Self::Unclaimed { uid, saved } => write!(
                f,
                "nothing in the job claims the saved state of `{uid}` ({saved}): \
                 give an operator that name, or call discard({uid:?})"
            ),
            Self::Overrun { operator, timeout } => {
                write!(f, "a checkpoint was given up: {operator} was still busy after {timeout:?}")
            }
            Self::TooMuchStaged { output, limit } => write!(
                f,
                "over {} MiB of records for {output} wait for a checkpoint, which can only be taken \
                 between two records of a source, and after all side inputs",
                limit >> 20
            ),
            Self::Replaced => {
                f.write_str("the checkpoint was removed or replaced while the job ran")
            }
            Self::Stopped => f.write_str(
                "the job was stopped, so its checkpoint has nothing to resume: remove it to start \
                 afresh, and end the job with suspend to resume it later",
            ),
        }
    }
}

impl Error for CheckpointError {}

impl From<CheckpointError> for JobError {
    fn from(error: CheckpointError) -> Self {
        Self::Checkpoint(Arc::new(error))
    }
}
