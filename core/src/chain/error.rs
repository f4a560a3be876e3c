//! Why a chain was refused, or a pipeline failed.

use core::error::Error;
use core::fmt;
use core::panic::Location;

use crate::BoxError;
use crate::time::TimeError;

/// Why a [`Chain`](super::Chain) was refused, or a [`Pipeline`](super::Pipeline) failed.
///
/// `at` is the place in your source that added the operator.
///
/// ```
/// # use catchment_core::chain::{Chain, ChainError};
/// # use catchment_core::windows::Tumbling;
/// # use core::time::Duration;
/// let counts = Chain::<u8>::new(|| 0).window_all(Tumbling::of(Duration::from_secs(1))).count();
/// assert!(matches!(counts.for_each(drop), Err(ChainError::NoTimestamps { .. })));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum ChainError {
    /// A size or a duration is not valid.
    Argument {
        /// The operator that was given it.
        at: &'static Location<'static>,
        /// What is wrong with it.
        error: TimeError,
    },
    /// An operator needs event time, and its records have no timestamps.
    NoTimestamps {
        /// That operator.
        at: &'static Location<'static>,
    },
    /// `side_output` follows an operator that has no side outputs.
    NoSideOutputs {
        /// That call.
        at: &'static Location<'static>,
    },
    /// `side_output` was called twice for one operator and tag.
    SideOutputReused {
        /// The second call.
        at: &'static Location<'static>,
    },
    /// An operator or the sink failed.
    Failed {
        /// Which.
        at: &'static Location<'static>,
        /// Its error, which can be downcast.
        error: BoxError,
    },
    /// An earlier call failed or panicked, so this one did nothing.
    AlreadyFailed,
    /// A window or a sort dropped late records unasked. All results were delivered.
    Late {
        /// The first such operator in the chain.
        at: &'static Location<'static>,
        /// How many it dropped.
        count: u64,
        /// The timestamp of the first.
        timestamp: i64,
        /// The watermark that it met.
        watermark: i64,
    },
}

impl fmt::Display for ChainError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Argument { at, error } => write!(f, "the operator at {at} is not valid: {error}"),
            Self::NoTimestamps { at } => write!(
                f,
                "the operator at {at} needs timestamps: call assign_timestamps before it, or start \
                 with Chain::timed"
            ),
            Self::NoSideOutputs { at } => write!(
                f,
                "side_output at {at} must directly follow process, flat_map_into, or a window with \
                 side_output_late_data"
            ),
            Self::SideOutputReused { at } => {
                write!(f, "side_output at {at} names a tag that is read already")
            }
            Self::Failed { at, error } => write!(f, "the operator at {at} failed: {error}"),
            Self::AlreadyFailed => f.write_str("the pipeline failed in an earlier call"),
            Self::Late { at, count, timestamp, watermark } => {
                let records = if *count == 1 { "record" } else { "records" };
                write!(
                    f,
                    "the operator at {at} dropped {count} late {records}. The first had timestamp \
                     {timestamp}, and met watermark {watermark}. Allow more out-of-orderness, or \
                     choose side_output_late_data or drop_late_data"
                )
            }
        }
    }
}

/// The message says what the cause says, so a walk of the chain goes on from the cause's source.
impl Error for ChainError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Argument { error, .. } => error.source(),
            Self::Failed { error, .. } => error.source(),
            _ => None,
        }
    }
}
