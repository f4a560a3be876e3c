//! Where the records of each input are kept, which are partners, and for how long.

use core::ops::ControlFlow;

use crate::state::Timeline;
use crate::time::{Schedule, clamp};

/// The place of a record in its buffer: by timestamp, and then by arrival.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub(super) time: i64,
    pub(super) arrival: u64,
}

/// The records of one key, each with whether it has [met](Met) a partner.
pub(super) struct Buffers<L, R, M> {
    pub(super) lefts: Timeline<Place, (L, M)>,
    pub(super) rights: Timeline<Place, (R, M)>,
    /// The records in both.
    pub(super) len: usize,
}

impl<L, R, M> Default for Buffers<L, R, M> {
    fn default() -> Self {
        Self { lefts: Timeline::default(), rights: Timeline::default(), len: 0 }
    }
}

/// What all records of one input share.
pub(super) struct Side {
    /// A partner's timestamp less the record's own lies in `least..=most`.
    pub(super) least: i128,
    pub(super) most: i128,
    /// An entry for each buffered record. Expiry follows the timestamp, so the entry that comes up
    /// always stands for the first record in its key's buffer.
    pub(super) expiries: Schedule,
}

impl Side {
    pub(super) fn new(least: i128, most: i128) -> Self {
        Self { least, most, expiries: Schedule::default() }
    }

    /// Visits the partners of a record at `time` that lie past `after`, each with the pair's
    /// timestamp. Returns the partner at which `visit` broke off.
    #[inline(always)]
    pub(super) fn visit_partners<T>(
        &self,
        time: i64,
        after: Option<Place>,
        others: &Timeline<Place, T>,
        mut visit: impl FnMut(&T, i64) -> ControlFlow<()>,
    ) -> Option<Place> {
        let from = i128::from(time) + self.least;
        let to = i128::from(time) + self.most;
        if from > i64::MAX.into() || to < i64::MIN.into() {
            return None;
        }
        let first = match after {
            Some(done) => Place { arrival: done.arrival + 1, ..done },
            None => Place { time: clamp(from), arrival: 0 },
        };
        let last = Place { time: clamp(to), arrival: u64::MAX };
        others.visit(first, last, |place, other| visit(other, time.max(place.time)))
    }

    /// Schedules a record at `time` to be forgotten when no partner can come any more.
    #[inline(always)]
    pub(super) fn schedule(&mut self, time: i64, slot: usize) {
        self.expiries.push(clamp(i128::from(time) + self.most.max(0)), slot);
    }
}
