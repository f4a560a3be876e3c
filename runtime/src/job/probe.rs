//! What a task tells the job's users about itself. Nothing is scheduled by it.

use std::time::Duration;

use catchment_collect::engine::sync::{Instant, Mutex};
use catchment_core::plumbing::{Gauges, LegalMarks};
use crossbeam_utils::atomic::AtomicCell;

use crate::util::Padded;

/// Where one subtask stands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reading {
    pub(crate) totals: Totals,
    pub(crate) unread_side_records: u64,
    pub(crate) gauges: Gauges,
    /// Those of its output, or of a sink's input.
    pub(crate) marks: LegalMarks,
    pub(crate) next_timer: Option<i64>,
    /// For how long it was held back before, and since when if it still is.
    pub(crate) held: Duration,
    pub(crate) held_since: Option<Instant>,
    pub(crate) finished: bool,
    pub(crate) unfired_timers: usize,
    /// Whether it is a source that was left in the middle of a read.
    pub(crate) left_blocked: bool,
}

/// The part of a [`Reading`] that every call changes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Totals {
    pub(crate) records_in: u64,
    pub(crate) records_out: u64,
    pub(crate) busy_nanos: u64,
}

/// A subtask's latest [`Reading`], for other threads to see.
#[derive(Debug, Default)]
pub(crate) struct Probe(Padded<Published>);

#[derive(Debug, Default)]
struct Published {
    reading: Mutex<Reading>,
    /// Its totals, which may be newer. They are apart so that most calls take no lock.
    records_in: AtomicCell<u64>,
    records_out: AtomicCell<u64>,
    busy_nanos: AtomicCell<u64>,
    /// Late records that went to a side output whose reader had gone. The subtask may have finished
    /// by then, so they are counted apart.
    unread_late: AtomicCell<u64>,
}

impl Probe {
    /// Under the lock, so that a reader never has totals that are newer than the rest.
    pub(crate) fn publish(&self, reading: &Reading) {
        let mut published = self.0.reading.lock();
        *published = *reading;
        self.publish_totals(reading.totals);
    }

    /// For when nothing else has changed.
    pub(crate) fn publish_totals(&self, totals: Totals) {
        self.0.busy_nanos.store(totals.busy_nanos);
        self.0.records_in.store(totals.records_in);
        self.0.records_out.store(totals.records_out);
    }

    pub(crate) fn count_unread_late(&self, records: usize) {
        self.0.unread_late.fetch_add(records as u64);
    }

    pub(crate) fn read(&self) -> Reading {
        let published = self.0.reading.lock();
        // In the other order than they are stored, so that no record is out before it is in.
        let totals = Totals {
            records_out: self.0.records_out.load(),
            records_in: self.0.records_in.load(),
            busy_nanos: self.0.busy_nanos.load(),
        };
        let mut reading = Reading { totals, ..*published };
        reading.gauges.late += self.0.unread_late.load();
        reading
    }
}
