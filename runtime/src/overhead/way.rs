//! The ways that are compared.

use std::fmt;

/// A way of getting results out of a job.
///
/// Catchment's own ways are handed whole batches. So each baseline comes in two forms: per batch,
/// through [`add_sink`](crate::DataStream::add_sink), which is like for like, and per record, through
/// [`for_each`](crate::DataStream::for_each), as most programs would first write it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Way {
    /// Each subtask drops its records. The others' overhead is what they add to this.
    Discard,
    /// A [`CollectingSink`](crate::CollectingSink) keeps them until the job ends.
    CollectingSink,
    /// One `Mutex<Vec<T>>` keeps them until the job ends, and is locked for each batch.
    MutexVecPerBatch,
    /// The same, locked for each record.
    MutexVecPerRecord,
    /// The calling thread reads them from [`collect_async`](crate::DataStream::collect_async).
    CollectAsync,
    /// The calling thread receives a `Vec` for each batch, from a `sync_channel` of 16.
    ChannelPerBatch,
    /// The calling thread receives each record, from a `sync_channel` of 16,384.
    ChannelPerRecord,
}

impl Way {
    /// Every way, in the order above.
    pub const ALL: [Self; 7] = [
        Self::Discard,
        Self::CollectingSink,
        Self::MutexVecPerBatch,
        Self::MutexVecPerRecord,
        Self::CollectAsync,
        Self::ChannelPerBatch,
        Self::ChannelPerRecord,
    ];
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Discard => "discard",
            Self::CollectingSink => "CollectingSink",
            Self::MutexVecPerBatch => "mutex per batch",
            Self::MutexVecPerRecord => "mutex per record",
            Self::CollectAsync => "collect_async",
            Self::ChannelPerBatch => "channel per batch",
            Self::ChannelPerRecord => "channel per record",
        })
    }
}
