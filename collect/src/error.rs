//! Why a job or a read went wrong.

use std::any::Any;
use std::error::Error;
use std::panic::Location;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use catchment_core::BoxError;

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
    /// A thread could not be started, and none of the job ran.
    Spawn(Arc<io::Error>),
    /// The environment was dropped before the job was executed.
    Abandoned,
    /// An output reached its [limit](crate::Buffering) and went unread while the job was waited on.
    Unread {
        /// The output.
        output: Origin,
        /// How many records it held.
        limit: usize,
        /// How long it went unread at that size.
        patience: Duration,
    },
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
        self.source()?.downcast_ref()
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
                "output {output} is full at its limit of {limit} records, and went unread for \
                 {patience:?} while the job was waited on: read it, close it or raise the limit"
            ),
            Self::Stuck(state) => write!(f, "{STUCK}\n{state}"),
        }
    }
}

impl Error for JobError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Failed(failure) => failure.error.as_deref().map(|error| error as _),
            Self::Invalid { misuse: Misuse::Argument(error), .. } => Some(&**error),
            Self::Spawn(error) => Some(&**error),
            _ => None,
        }
    }
}

/// A mistake in building a job.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Misuse {
    /// The parallelism is 0 or too high.
    Parallelism {
        /// What was asked for.
        given: usize,
        /// The most that this operator can have.
        max: usize,
    },
    /// Nothing consumes any stream of the job.
    NoSink,
    /// Streams of two environments were combined.
    ForeignStream,
    /// A stream was used after its job was executed.
    StaleStream,
    /// One collector was given two streams.
    CollectorReused,
    /// An event-time operator reads a stream without timestamps.
    NoTimestamps,
    /// A stage inside another engine would need its records to be partitioned anew.
    NeedsRepartition,
    /// An operator or setting was given a value that it cannot work with.
    Argument(Arc<dyn Error + Send + Sync>),
}

impl Misuse {
    /// A bad argument, from an error or a message.
    #[doc(hidden)]
    pub fn argument(error: impl Into<BoxError>) -> Self {
        Self::Argument(error.into().into())
    }
}

impl fmt::Display for Misuse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Parallelism { given, max: 1 } => {
                return write!(f, "it runs as one subtask, so its parallelism cannot be {given}");
            }
            Self::Parallelism { given, max } => {
                return write!(f, "parallelism must be from 1 to {max}, not {given}");
            }
            Self::Argument(error) => return error.fmt(f),
            Self::NoSink => {
                "the job has no sink: end a stream with collect_async, sink_to or for_each \
                 (streams that were executed before do not run again)"
            }
            Self::ForeignStream => "streams of two environments cannot be combined",
            Self::StaleStream => "the stream belongs to a job that was already executed",
            Self::CollectorReused => "the collector is already attached to another stream",
            Self::NeedsRepartition => {
                "it needs records that other workers hold, and the stream is partitioned only once"
            }
            Self::NoTimestamps => "its input has no timestamps: call assign_timestamps first",
        })
    }
}

/// An operator's name, and where in the program it was added to the job.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    /// The name given with `name`, or else that of the method that added it.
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
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
        let message = text.unwrap_or("(a payload that is not text)").to_owned();
        Self { operator, subtask, message, error: None }
    }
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
