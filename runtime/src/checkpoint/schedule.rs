//! When a checkpoint is due, and when the sources must wait for one.

use std::ops::{AddAssign, SubAssign};
use std::time::Duration;

use catchment_collect::engine::Cost;
use catchment_collect::engine::sync::Instant;

/// Records that wait for a checkpoint bring one on when they take this much memory,
const LARGE_BYTES: u64 = 64 << 20;
/// or may own memory and took this long to make.
const LARGE_TIME: Duration = Duration::from_millis(10);
/// Checkpoints that nobody has asked for take at most one part in so many of the time.
const DUTY: u32 = 20;

/// What some records that are kept back amount to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Load {
    pub(super) bytes: u64,
    /// The time that they took to make, as a sign of the memory that they own.
    nanos: u64,
}

impl Load {
    /// That of a batch of `records`, which is never nothing.
    pub(crate) fn of(records: usize, size: usize, heap_cost: Cost) -> Self {
        let bytes = (records as u64 * size.max(1) as u64).max(1);
        Self { bytes, nanos: (heap_cost * records as f32).nanos() as u64 }
    }

    /// What each of its `records` cost to make, if they may own memory.
    pub(crate) fn cost_each(self, records: usize) -> Cost {
        Cost::from_nanos(self.nanos as f32 / records.max(1) as f32)
    }
}

impl AddAssign for Load {
    fn add_assign(&mut self, other: Self) {
        self.bytes += other.bytes;
        self.nanos += other.nanos;
    }
}

impl SubAssign for Load {
    fn sub_assign(&mut self, other: Self) {
        self.bytes -= other.bytes;
        self.nanos -= other.nanos;
    }
}

pub(super) struct Schedule {
    /// When the last checkpoint was published or given up, or the attempt began.
    since: Instant,
    /// How long the last one took to encode, and in all.
    encoding: Duration,
    took: Duration,
    /// Whether the job has changed since it was saved.
    pub(super) is_changed: bool,
    /// Whether a drain has stalled, and the job has not changed since.
    pub(super) is_stalled: bool,
    /// What the next checkpoint would commit.
    pub(super) uncommitted: Load,
    /// What the outputs keep back, committed or not.
    pub(super) staged: Load,
}

impl Schedule {
    pub(super) fn new() -> Self {
        Self {
            since: Instant::now(),
            encoding: Duration::ZERO,
            took: Duration::ZERO,
            is_changed: false,
            is_stalled: false,
            uncommitted: Load::default(),
            staged: Load::default(),
        }
    }

    pub(super) fn note_saved(&mut self, encoding: Duration) {
        (self.encoding, self.is_changed, self.uncommitted) = (encoding, false, Load::default());
    }

    pub(super) fn note_over(&mut self, took: Duration) {
        (self.since, self.took) = (Instant::now(), took);
    }

    /// Whether `load` is so many times what is large.
    fn exceeds(&self, load: Load, times: u32) -> bool {
        let time = LARGE_TIME.max(self.encoding * DUTY) * times;
        load.bytes >= LARGE_BYTES * u64::from(times) || u128::from(load.nanos) >= time.as_nanos()
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.uncommitted != Load::default()
    }

    pub(super) fn is_full(&self) -> bool {
        self.exceeds(self.uncommitted, 2) || self.exceeds(self.staged, 2)
    }

    /// How long it is until a checkpoint is due, unless the job must first do more.
    pub(super) fn due_in(&self, period: Duration, is_idle: bool) -> Option<Duration> {
        let is_awaited = self.is_awaited();
        let wait = if self.exceeds(self.uncommitted, 1) || (is_awaited && self.is_full()) {
            Duration::ZERO
        } else if is_awaited && is_idle {
            period.min(self.took * DUTY)
        } else if is_awaited || self.is_changed {
            period
        } else {
            return None;
        };
        Some(wait.saturating_sub(self.since.elapsed()))
    }
}
