//! The memory that all of a job's outputs have grown into.

use std::time::Duration;

use super::sync::{Instant, Mutex};

/// How far they may grow together, unless the user has set a limit.
pub(super) const LIMIT_BYTES: usize = 1 << 30;

/// How far they grow for a wait that would end by itself.
pub(super) const MODEST_BYTES: usize = 32 << 20;

/// How long a reading of the process's size is good for. Taking one costs some microseconds.
const READING_LASTS: Duration = Duration::from_millis(1);

#[derive(Debug, Default)]
pub(super) struct Growth(Mutex<Usage>);

#[derive(Debug, Default)]
struct Usage {
    /// The `size_of` of the records in grown outputs.
    bytes: usize,
    /// How many of those outputs have records that may own more.
    heap_outputs: usize,
    /// Set while there are any.
    resident: Option<Resident>,
}

/// The process's resident size, which stands in for the memory that records own.
#[derive(Debug)]
struct Resident {
    /// When the first output began to grow.
    before: usize,
    latest: usize,
    read_at: Instant,
}

fn resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}

impl Growth {
    /// Changes one output's share from `old` bytes to `new`.
    pub(super) fn charge(&self, old: usize, new: usize, owns_heap: bool) {
        let mut usage = self.0.lock();
        usage.bytes = usage.bytes - old + new;
        if owns_heap {
            usage.heap_outputs = usage.heap_outputs - usize::from(old > 0) + usize::from(new > 0);
        }
        if usage.heap_outputs == 0 {
            usage.resident = None;
        }
    }

    /// How many more bytes there is room for under `limit`.
    pub(super) fn room(&self, limit: usize) -> usize {
        let mut usage = self.0.lock();
        let mut used = usage.bytes;
        if usage.heap_outputs > 0 {
            let resident = usage.resident.get_or_insert_with(|| {
                let before = resident_bytes();
                Resident { before, latest: before, read_at: Instant::now() }
            });
            if resident.read_at.elapsed() >= READING_LASTS {
                resident.latest = resident_bytes();
                resident.read_at = Instant::now();
            }
            used = used.max(resident.latest.saturating_sub(resident.before));
        }
        limit.saturating_sub(used)
    }
}
