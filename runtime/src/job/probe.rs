//! What a task tells the job's users about itself. Nothing is scheduled by it.

use std::time::Duration;

use catchment_collect::engine::sync::{Instant, Mutex};
use catchment_core::plumbing::{Gauges, LegalMarks};
use crossbeam_utils::atomic::AtomicCell;

use crate::util::Padded;

/// Where one subtask stands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub(crate) records_in: u64,
    pub(crate) records_out: u64,
    pub(crate) unread_side_records: u64,
    pub(crate) gauges: Gauges,
    /// Those of its output, or of a sink's input.
    pub(crate) marks: LegalMarks,
    pub(crate) next_timer: Option<i64>,
    pub(crate) busy: Duration,
    /// For how long it was held back before, and since when if it still is.
    pub(crate) held: Duration,
    pub(crate) held_since: Option<Instant>,
    pub(crate) finished: bool,
    pub(crate) unfired_timers: usize,
    /// Whether it is a source that was left in the middle of a read.
    pub(crate) left_blocked: bool,
}

/// A subtask's latest [`Reading`], for other threads to see.
#[derive(Debug, Default)]
pub(crate) struct Probe {
    reading: Padded<Mutex<Reading>>,
    /// Late records that went to a side output whose reader had gone. The subtask may have finished
    /// by then, so they are counted apart.
    unread_late: AtomicCell<u64>,
}

impl Probe {
    pub(crate) fn publish(&self, reading: &Reading) {
        *self.reading.lock() = *reading;
    }

    pub(crate) fn count_unread_late(&self, records: usize) {
        self.unread_late.fetch_add(records as u64);
    }

    pub(crate) fn read(&self) -> Reading {
        let mut reading = *self.reading.lock();
        reading.gauges.late += self.unread_late.load();
        reading
    }
}
