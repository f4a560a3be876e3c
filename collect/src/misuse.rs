//! Mistakes in building a job.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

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
    /// The batch size is 0.
    ZeroBatchSize,
    /// The queue capacity is 0 or too high.
    QueueCapacity {
        /// What was asked for.
        given: usize,
        /// The most that is allowed.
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
    /// An option of an operator was set on a union, a partitioning or a side output.
    NotAnOperator,
    /// A side output was asked of an operator that has none.
    NoSideOutputs,
    /// One side output was asked for twice.
    SideOutputReused,
    /// An event-time operator reads a stream without timestamps.
    NoTimestamps,
    /// A stage inside another engine would need its records to be partitioned anew.
    NeedsRepartition,
    /// Checkpoints were asked of a job inside another engine, which cannot give its records again.
    CheckpointsInsideEngine,
    /// The drain timeout of the checkpoints is zero.
    ZeroDrainTimeout,
    /// A stateful operator of a job with checkpoints does not follow `persist`.
    NotPersisted,
    /// The same for the partitions of a watermark rule.
    PartitionsNotPersisted,
    /// `from_data` or an input is in a job with checkpoints, and was not made `replayable`.
    NotReplayable,
    /// A source that can be read only once is in a job with checkpoints.
    CannotReplay,
    /// Two states of a job with checkpoints have this name.
    SameUid(Arc<str>),
    /// An operator was given a value that it cannot work with. It downcasts to a `TimeError`.
    Argument(Arc<dyn Error + Send + Sync>),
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
            Self::QueueCapacity { given, max } => {
                return write!(f, "the queue capacity must be from 1 to {max}, not {given}");
            }
            Self::SameUid(uid) => {
                return write!(
                    f,
                    "the state of another operator is saved as `{uid}` too: give one another name, \
                     with persist, or with name for a source, a sink or assign_timestamps"
                );
            }
            Self::NotPersisted => "its state would be in no checkpoint: call persist before it",
            Self::PartitionsNotPersisted => {
                "its partitions would be in no checkpoint: call persist after per_partition"
            }
            Self::NotReplayable => "checkpoints need copies of its records: call replayable on it",
            Self::CannotReplay => {
                "it cannot give its records again, as checkpoints need: use add_replayable_source, \
                 or send them to an input that is replayable"
            }
            Self::Argument(error) => return error.fmt(f),
            Self::ZeroDrainTimeout => "no checkpoint can be taken with a drain timeout of zero",
            Self::ZeroBatchSize => "the batch size must be at least 1",
            Self::NoSink => {
                "the job has no sink: end a stream with collect_async, sink_to or for_each \
                 (streams that were executed before do not run again, and threads that build jobs \
                 at the same time each need their own environment, from `Environment::separate`)"
            }
            Self::ForeignStream => "streams of two environments cannot be combined",
            Self::StaleStream => {
                "the stream belongs to a job that was already executed (threads that build jobs at \
                 the same time each need their own environment, from `Environment::separate`)"
            }
            Self::CollectorReused => "the collector is already attached to another stream",
            Self::NotAnOperator => {
                "it must directly follow an operator, not a union, partitioning or side output"
            }
            Self::NoSideOutputs => {
                "the operator before it has no side outputs: it must directly follow one that \
                 can call push_to, or that was given side_output_late_data"
            }
            Self::SideOutputReused => "this side output is read already: clone that stream",
            Self::NeedsRepartition => {
                "it needs records that other workers hold, and the stream is partitioned only once"
            }
            Self::CheckpointsInsideEngine => {
                "it runs inside another engine, which cannot give its records again for checkpoints"
            }
            Self::NoTimestamps => "its input has no timestamps: call assign_timestamps first",
        })
    }
}
