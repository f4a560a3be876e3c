//! How much an output may hold.

use std::mem;
use std::time::Duration;

use crate::engine::{Cost, QUEUE_TIME};

/// How many unread records an output holds before it slows the job.
///
/// An output is full at its *capacity*, and the job then waits for the reader. That alone would
/// hang a program that reads one output after another, or calls `execute` before it reads. So a
/// full output grows, up to its *limit*, if it has never been read, or if its own reader waits on
/// the job or polls it. If it is then in somebody's way at the limit for the *patience*, the job
/// fails with [`JobError::Unread`](crate::JobError::Unread). A reader that merely pauses slows the
/// job, and never fails it. Where a pause cannot be told from a hang, the output grows slowly, and
/// at the limit only the wait gets that error.
///
/// | Setting | Default |
/// |---|---|
/// | capacity | 2 ms of the job's and the reader's work, from 32 records to 512 KiB of them (4,096 of a type that has a destructor) |
/// | limit | 1 GiB of memory for all the job's outputs together, with what the records own |
/// | patience | 30 seconds |
///
/// The batch that the reader has begun does not count.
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

    /// Sets the limit, in records (at least one), in place of the job's limit on memory.
    pub const fn limit(mut self, records: usize) -> Self {
        self.limit = Some(records);
        self
    }

    /// Sets the patience. `Duration::MAX` waits for ever.
    pub const fn patience(mut self, patience: Duration) -> Self {
        self.patience = patience;
        self
    }

    pub(crate) fn bounds<T>(self, is_real_time: bool) -> Bounds {
        let record_bytes = mem::size_of::<T>().max(1);
        let most = match mem::needs_drop::<T>() {
            false => usize::MAX,
            true if is_real_time => 4096,
            // Nothing then tells which records own much.
            true => 32,
        };
        let limit = self.limit.map(|limit| limit.max(1));
        let capacity = self.capacity.unwrap_or(((512 << 10) / record_bytes).min(most));
        Bounds {
            max_capacity: capacity.clamp(1, limit.unwrap_or(usize::MAX)),
            is_capacity_fixed: self.capacity.is_some(),
            limit,
            patience: self.patience,
            record_bytes,
            owns_heap: mem::needs_drop::<T>(),
            is_real_time,
        }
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
    pub(crate) max_capacity: usize,
    pub(crate) is_capacity_fixed: bool,
    /// In records. `None` stands for the job's limit on memory.
    pub(crate) limit: Option<usize>,
    pub(crate) patience: Duration,
    pub(crate) record_bytes: usize,
    /// Whether a record may own memory that its size does not show.
    pub(crate) owns_heap: bool,
    pub(crate) is_real_time: bool,
}

impl Bounds {
    /// The capacity for records of this cost.
    pub(crate) fn capacity(&self, cost: Cost) -> usize {
        let in_time = if self.is_capacity_fixed { usize::MAX } else { cost.records_in(QUEUE_TIME) };
        self.max_capacity.min(in_time)
    }
}
