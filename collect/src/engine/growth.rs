//! The memory that all of a job's outputs have grown into.

use std::time::Duration;

use super::sync::{Instant, Mutex};

/// How far they may grow together, unless the user has set a limit.
pub(super) const LIMIT_BYTES: usize = 1 << 30;

/// How far they grow for a wait that would end by itself.
pub(super) const MODEST_BYTES: usize = 32 << 20;

/// How far they grow at once for a task that has probably left them.
pub(super) const AMPLE_BYTES: usize = 128 << 20;

/// How far they have grown after `time` of doubt whether their reader will come back. It is slow
/// enough that a pause costs little, and ends a hang in the end.
pub(super) fn creeping_bytes(time: Duration) -> usize {
    const BYTES_A_SECOND: f32 = (4 << 20) as f32;
    let crept = (time.as_secs_f32() * BYTES_A_SECOND) as usize;
    MODEST_BYTES.saturating_add(crept).min(LIMIT_BYTES)
}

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
    /// The least resident size at which an output has begun to grow.
    floor: Option<usize>,
}

/// The process's resident size, which stands in for the memory that records own.
#[derive(Debug)]
struct Resident {
    /// When the first output began to grow.
    before: usize,
    latest: usize,
    read_at: Instant,
}

/// The process's resident size, or 0 where that cannot be had.
pub fn resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}

impl Usage {
    /// The resident size from which growth that began at `before` counts. The allocator keeps what
    /// an output gives back, so modest growth would add up if each round counted from its own start.
    fn baseline(&mut self, before: usize, limit: usize) -> usize {
        let floor = *self.floor.insert(self.floor.map_or(before, |floor| floor.min(before)));
        if limit < LIMIT_BYTES { floor } else { before }
    }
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
            let (before, latest) = (resident.before, resident.latest);
            used = used.max(latest.saturating_sub(usage.baseline(before, limit)));
        }
        limit.saturating_sub(used)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounds_of_modest_growth_do_not_add_up() {
        let mut usage = Usage::default();
        assert_eq!(
            [20, 50, 10, 80].map(|size| usage.baseline(size, MODEST_BYTES)),
            [20, 20, 10, 10]
        );
        assert_eq!(usage.baseline(80, LIMIT_BYTES), 80);
    }
}
