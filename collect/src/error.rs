//! Why a job or a read went wrong.

use std::any::Any;
use std::error::Error;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use catchment_core::BoxError;

use crate::{CheckpointError, LateRecords, Misuse};

/// What is said of a simulation that has run out of work.
pub(crate) const STUCK: &str =
    "the job cannot progress until an input is fed or closed, or its clock is advanced";

/// Why a job did not finish. `Debug` prints the same message as `Display`.
#[derive(Clone)]
#[non_exhaustive]
pub enum JobError {
    /// User code panicked or returned an error.
    Failed(Arc<Failure>),
    /// The job was cancelled.
    Cancelled,
    /// The job was built wrongly, and none of it ran.
    Invalid {
        /// What is wrong.
        misuse: Misuse,
        /// The operator at fault, if it is one.
        operator: Option<Origin>,
    },
    /// A thread could not be started. Unless that was for a restart or a checkpoint, none of the job ran.
    Spawn(Arc<io::Error>),
    /// The environment was dropped before the job was executed.
    Abandoned,
    /// An output reached its [limit](crate::Buffering) and went unread while the job was waited on.
    /// If its reader may only be pausing, just the wait fails, and the job goes on.
    Unread {
        /// The output.
        output: Origin,
        /// How many records it held.
        limit: usize,
        /// How long it went unread at that size.
        patience: Duration,
    },
    /// The job ran to its end and delivered every result, but dropped late records on the way.
    Late(Arc<LateRecords>),
    /// A checkpoint could not be taken or restored.
    Checkpoint(Arc<CheckpointError>),
    /// A simulated job can do nothing more until the test acts. The text says what it waits for.
    /// The job itself is unharmed.
    Stuck(Arc<str>),
}

impl JobError {
    /// What user code did, if that is the cause.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    /// The error that user code returned, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.cause()?.downcast_ref()
    }

    /// The error whose message this one's includes.
    fn cause(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Failed(failure) => failure.error.as_deref().map(|error| error as _),
            Self::Invalid { misuse: Misuse::Argument(error), .. } => Some(&**error),
            Self::Spawn(error) => Some(&**error),
            Self::Checkpoint(error) => Some(&**error),
            _ => None,
        }
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Failed(failure) => failure.fmt(f),
            Self::Cancelled => f.write_str("the job was cancelled"),
            Self::Invalid { misuse, operator: Some(operator) } => write!(f, "{operator}: {misuse}"),
            Self::Invalid { misuse, operator: None } => misuse.fmt(f),
            Self::Spawn(error) => write!(f, "could not start a thread for the job: {error}"),
            Self::Abandoned => {
                f.write_str("the environment was dropped before the job was executed")
            }
            Self::Unread { output, limit, patience } => write!(
                f,
                "output {output} is full at its limit, with {limit} records, and went unread for \
                 {patience:?} while the job was waited on: read it, close it or raise the limit"
            ),
            Self::Late(late) => late.fmt(f),
            Self::Checkpoint(error) => error.fmt(f),
            Self::Stuck(state) => write!(f, "{STUCK}\n{state}"),
        }
    }
}

/// The message says what the cause says, so a walk of the chain goes on from the cause's source.
impl Error for JobError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.cause()?.source()
    }
}

/// An error that catchment itself raises in a running job. Get it with
/// [`downcast_ref`](JobError::downcast_ref), like one of your own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EngineError {
    /// A thread panicked while it held an `Input`.
    SenderPanicked,
    /// A source that can be read only once was opened again.
    SourceConsumed,
    /// A source that replays has fewer records than it had emitted before the checkpoint.
    ReplayedTooFew,
    /// The timely worker that ran the stream panicked.
    TimelyWorkerPanicked,
}

impl fmt::Display for EngineError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::SenderPanicked => "the thread that fed it panicked",
            Self::SourceConsumed => "the source can be read only once",
            Self::ReplayedTooFew => "it has fewer records than it had emitted by the checkpoint",
            Self::TimelyWorkerPanicked => "its timely worker panicked",
        })
    }
}

impl Error for EngineError {}

/// An operator's name, and where in the program it was added to the job.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Origin {
    /// The name given with `name`, or else that of the method that added it. In a job that runs,
    /// a second operator of the same method has a number after that, as in `map 2`.
    pub name: Arc<str>,
    /// The call that added it.
    pub location: &'static Location<'static>,
}

impl Origin {
    /// An operator of this name, added by the caller.
    #[track_caller]
    #[doc(hidden)]
    pub fn here(name: &str) -> Self {
        Self { name: name.into(), location: Location::caller() }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({}:{})", self.name, self.location.file(), self.location.line())
    }
}

/// A panic or error in user code, and where it happened.
#[derive(Debug)]
#[non_exhaustive]
pub struct Failure {
    /// The operator whose code failed.
    pub operator: Origin,
    /// Which of its subtasks, from 0.
    pub subtask: usize,
    /// The panic's message, or the error's.
    pub message: String,
    /// The error. `None` means a panic.
    pub error: Option<BoxError>,
}

impl Failure {
    /// User code returned `error`.
    #[doc(hidden)]
    pub fn from_error(operator: Origin, subtask: usize, error: BoxError) -> Self {
        Self { operator, subtask, message: error.to_string(), error: Some(error) }
    }

    /// User code panicked with `payload`.
    #[doc(hidden)]
    pub fn from_panic(operator: Origin, subtask: usize, payload: &(dyn Any + Send)) -> Self {
        Self { operator, subtask, message: panic_message(payload), error: None }
    }
}

/// What a panic with this payload said.
pub fn panic_message(payload: &(dyn Any + Send)) -> String {
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
    text.unwrap_or("(a payload that is not text)").to_owned()
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { operator, subtask, message, error } = self;
        let verb = if error.is_some() { "failed" } else { "panicked" };
        write!(f, "{operator} {verb} in subtask {subtask}: {message}")
    }
}

impl From<Failure> for JobError {
    fn from(failure: Failure) -> Self {
        Self::Failed(Arc::new(failure))
    }
}

/// Why a read gave no record. `Debug` prints the same message as `Display`.
#[derive(Clone)]
#[non_exhaustive]
pub enum CollectError {
    /// The collector was never given a stream.
    NotAttached,
    /// The job has not started, and this is the thread that would have to start it. Reading works
    /// once it has.
    NotStarted,
    /// The job went wrong before this stream finished.
    Job(Box<JobError>),
}

impl CollectError {
    /// The job's error, if that is the cause.
    pub fn job_error(&self) -> Option<&JobError> {
        match self {
            Self::Job(error) => Some(error),
            _ => None,
        }
    }

    /// The error that user code returned, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        self.job_error()?.downcast_ref()
    }
}

impl From<JobError> for CollectError {
    fn from(error: JobError) -> Self {
        Self::Job(Box::new(error))
    }
}

impl fmt::Display for CollectError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAttached => "the collector was never attached: call collect_async_into first",
            Self::NotStarted => "the job has not started: call execute or execute_async first",
            Self::Job(error) => return error.fmt(f),
        })
    }
}

impl Error for CollectError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.job_error()?.source()
    }
}

/// `unwrap` and `main` print `Debug`, and their reader wants the message.
macro_rules! debug_as_display {
    ($($error:ty),+) => {$(
        impl std::fmt::Debug for $error {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )+};
}
pub(crate) use debug_as_display;

debug_as_display!(JobError, CollectError);
