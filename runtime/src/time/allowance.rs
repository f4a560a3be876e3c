//! How many entries an input may pile up by being ahead.
//!
//! An entry's size cannot be seen, but large records are slow to make. So where a pile has cost some
//! time, the process's resident size is watched. If that grows by much, the pile is large enough.

use std::time::Duration;

use catchment_collect::engine::{Cost, ResidentWatch};

const MAX_ENTRIES: usize = 200_000;
const MAX_BYTES: usize = 96 << 20;

/// What was made more quickly than this is a small part of `MAX_BYTES`.
const LIGHT_WORK: Duration = Duration::from_millis(1);

#[derive(Debug)]
pub(super) struct Allowance {
    /// It only ever falls. The allocator keeps what a pile gives back, so the next would not show.
    entries: usize,
    /// Set while the pile may be large.
    watch: Option<ResidentWatch>,
}

impl Allowance {
    pub(super) fn new() -> Self {
        Self { entries: MAX_ENTRIES, watch: None }
    }

    pub(super) fn entries(&self) -> usize {
        self.entries
    }

    /// Whether a pile of `entries`, from records of this cost, is enough.
    pub(super) fn is_used_up(&mut self, entries: usize, cost: Cost) -> bool {
        if entries < cost.records_in(LIGHT_WORK) {
            self.watch = None;
        } else if entries < self.entries && self.growth() >= MAX_BYTES {
            self.entries = entries;
            self.watch = None;
        }
        entries >= self.entries
    }

    /// How far the process has grown under the watch.
    fn growth(&mut self) -> usize {
        self.watch.get_or_insert_with(ResidentWatch::start).growth()
    }
}
