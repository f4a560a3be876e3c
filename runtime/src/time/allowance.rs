//! How many entries an input may pile up by being ahead.
//!
//! An entry's size cannot be seen, but large records are slow to make. So where a pile has cost some
//! time, the process's resident size is watched. If that grows by much, the pile is large enough.

use std::time::Duration;

use catchment_collect::engine::{Cost, resident_bytes};

const MAX_ENTRIES: usize = 200_000;
const MAX_BYTES: usize = 96 << 20;

/// What was made more quickly than this is a small part of `MAX_BYTES`.
const LIGHT_WORK: Duration = Duration::from_millis(1);

/// How long a reading of the process's size is good for. Taking one costs some microseconds.
const READING_LASTS: Duration = Duration::from_millis(1);

pub(super) struct Allowance {
    /// It only ever falls. The allocator keeps what a pile gives back, so the next would not show.
    entries: usize,
    /// Set while the pile may be large.
    watch: Option<Watch>,
}

struct Watch {
    least_bytes: usize,
    read_at: Duration,
}

impl Allowance {
    pub(super) fn new() -> Self {
        Self { entries: MAX_ENTRIES, watch: None }
    }

    pub(super) fn entries(&self) -> usize {
        self.entries
    }

    /// Whether a pile of `entries`, from records of this cost, is enough. `now` is an uptime.
    pub(super) fn is_used_up(&mut self, entries: usize, cost: Cost, now: Duration) -> bool {
        if entries < cost.records_in(LIGHT_WORK) {
            self.watch = None;
        } else if entries < self.entries && self.growth(now) >= MAX_BYTES {
            self.entries = entries;
            self.watch = None;
        }
        entries >= self.entries
    }

    /// How far the process has grown under the watch, or 0 if no reading is due.
    fn growth(&mut self, now: Duration) -> usize {
        if self.watch.as_ref().is_some_and(|watch| now < watch.read_at + READING_LASTS) {
            return 0;
        }
        let bytes = resident_bytes();
        let least_bytes = self.watch.as_ref().map_or(bytes, |watch| watch.least_bytes.min(bytes));
        self.watch = Some(Watch { least_bytes, read_at: now });
        bytes - least_bytes
    }
}
