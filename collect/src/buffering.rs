//! How much an output may hold.

use std::mem;
use std::time::Duration;

/// How many unread records an output holds before it slows the job.
///
/// An output is full at its *capacity*, and the job then waits for the reader. That alone would
/// hang a program that reads one output after another, or calls `execute` before it reads. So a
/// full output grows, up to its *limit*, while somebody waits on the job and nobody reads this
/// output: never yet, or not for a second. If that goes on at the limit for the *patience*, the
/// job fails with [`JobError::Unread`](crate::JobError::Unread).
///
/// | Setting | Default |
/// |---|---|
/// | capacity | 512 KiB of records; at most 4,096 records of a type that has a destructor |
/// | limit | 1 GiB of records |
/// | patience | 30 seconds |
///
/// The defaults go by `size_of`, which misses what a record owns on the heap: set the capacity and
/// limit for records that own much. The batch that the reader has begun does not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Buffering {
    capacity: Option<usize>,
    limit: Option<usize>,
    patience: Duration,
}

impl Buffering {
    /// The defaults.
    pub const fn new() -> Self {
        Self { capacity: None, limit: None, patience: Duration::from_secs(30) }
    }

    /// An output that never holds more than this many records (at least one).
    pub const fn bounded(records: usize) -> Self {
        Self::new().capacity(records).limit(records)
    }

    /// Sets the capacity, in records (at least one, and at most the limit).
    pub const fn capacity(mut self, records: usize) -> Self {
        self.capacity = Some(records);
        self
    }

    /// Sets the limit, in records (at least one).
    pub const fn limit(mut self, records: usize) -> Self {
        self.limit = Some(records);
        self
    }

    /// Sets the patience. `Duration::MAX` waits for ever.
    pub const fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    pub(crate) fn bounds<T>(self) -> Bounds {
        let size = mem::size_of::<T>().max(1);
        let most = if mem::needs_drop::<T>() { 4096 } else { usize::MAX };
        let capacity = self.capacity.unwrap_or(((512 << 10) / size).min(most)).max(1);
        let limit = self.limit.unwrap_or(capacity.max((1 << 30) / size)).max(1);
        Bounds { capacity: capacity.min(limit), limit, patience: self.patience }
    }
}

impl Default for Buffering {
    fn default() -> Self {
        Self::new()
    }
}

/// A [`Buffering`] with the defaults worked out for one record type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub(crate) capacity: usize,
    pub(crate) limit: usize,
    pub(crate) patience: Duration,
}
