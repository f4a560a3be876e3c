//! One sender's ways to its receivers, and how much may be on them.

use std::sync::Arc;

use catchment_collect::engine::{Cost, QUEUE_TIME};

use super::way::Label;
use super::{Flight, Way};
use crate::worker::{AnyBatch, History, Links};

/// The limit on records is one for all the channels, so a job's memory grows with its parallelism
/// and not with the square of it.
pub(crate) struct Outbox {
    ways: Vec<Way>,
    flight: Arc<Flight>,
    /// How many senders there are for each receiver.
    senders_per_receiver: f32,
    limit: FlightLimit,
    /// Whether to [claim](catchment_core::plumbing::claim) the buffers that come back.
    claims_room: bool,
}

/// What bounds the records on their way, besides the channels' capacity in batches.
#[derive(Clone, Copy)]
pub(crate) enum FlightLimit {
    /// Nothing: the user has set that capacity, or the job is simulated.
    None,
    /// The time that they will take.
    TimeAhead,
    /// The time that they took to make as well, which is a sign of memory that they own. The job has
    /// so many outboxes of such records, which share the time for costly ones.
    TimeBothWays { outboxes: usize },
}

impl Outbox {
    /// `flight` is that of the `ways`.
    pub(crate) fn new(
        ways: Vec<Way>,
        flight: Arc<Flight>,
        senders_per_receiver: f32,
        limit: FlightLimit,
        claims_room: bool,
    ) -> Self {
        Self { ways, flight, senders_per_receiver, limit, claims_room }
    }

    pub(super) fn receivers(&self) -> usize {
        self.ways.len()
    }

    /// What a record costs the subtask that gets it, and those after that.
    pub(super) fn cost_at_receiver(&self) -> Cost {
        self.flight.cost_ahead()
    }

    /// The same as this sender feels it, given how many share the work and how many add to it.
    pub(super) fn cost_ahead(&self) -> Cost {
        match self.limit {
            FlightLimit::None => Cost::ZERO,
            _ => self.cost_at_receiver() * self.senders_per_receiver,
        }
    }

    /// How many records with this history may be on their way.
    pub(super) fn budget(&self, history: &History) -> usize {
        match self.limit {
            FlightLimit::None => usize::MAX,
            FlightLimit::TimeAhead => self.cost_ahead().records_in(QUEUE_TIME),
            FlightLimit::TimeBothWays { outboxes } => {
                let behind = history.cost.weighted(outboxes as f32 / 2.0);
                (behind + self.cost_ahead()).records_in(QUEUE_TIME)
            }
        }
    }

    /// Whether fewer than `limit` records are on their way. If not, the worker is woken when some
    /// have arrived.
    pub(super) fn has_fewer_in_flight(&self, limit: usize) -> bool {
        self.flight.is_below(limit)
    }

    /// Empties `batch` to a receiver, unless the way there is full. One that has gone takes anything.
    pub(super) fn send(
        &self,
        receiver: usize,
        batch: &mut dyn AnyBatch,
        label: Label,
        links: &mut Links,
    ) -> bool {
        let way = &self.ways[receiver];
        let is_refilled = self.claims_room && !label.is_last && matches!(way, Way::Channel(_));
        let room = is_refilled.then(|| batch.room());
        if way.send(batch, label, links) {
            // The next batch will be much like this one.
            room.into_iter().for_each(|room| batch.claim(room));
            return true;
        }
        let is_dropped = way.is_closed(links);
        if is_dropped {
            batch.clear();
        }
        is_dropped
    }

    /// Whether no receiver wants more.
    pub(super) fn is_closed(&self, links: &Links) -> bool {
        self.ways.iter().all(|way| way.is_closed(links))
    }

    pub(super) fn end(&self, links: &mut Links) {
        self.ways.iter().for_each(|way| way.end(links));
    }
}
