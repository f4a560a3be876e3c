//! One sender's channels, and how much may be in them.

use std::sync::Arc;

use catchment_collect::engine::{Cost, QUEUE_TIME};

use super::{Channel, Flight};
use crate::worker::{AnyBatch, BoxedBatch, History};

/// A batch in a channel.
pub(crate) struct Parcel {
    pub(super) batch: BoxedBatch,
    pub(super) label: Label,
}

/// What travels with a batch.
#[derive(Default)]
pub(super) struct Label {
    pub(super) history: History,
    /// The timestamp of the records at the batch's end that were sent without one.
    pub(super) shared_time: Option<i64>,
    pub(super) ends_turn: bool,
    pub(super) is_last: bool,
}

/// The limit on records is one for all the channels, so a job's memory grows with its parallelism
/// and not with the square of it.
pub(crate) struct Outbox {
    channels: Vec<Arc<Channel<Parcel>>>,
    flight: Arc<Flight>,
    /// How many senders there are for each receiver.
    senders_per_receiver: f32,
    limit: FlightLimit,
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
    /// `flight` is that of the `channels`.
    pub(crate) fn new(
        channels: Vec<Arc<Channel<Parcel>>>,
        flight: Arc<Flight>,
        senders_per_receiver: f32,
        limit: FlightLimit,
    ) -> Self {
        Self { channels, flight, senders_per_receiver, limit }
    }

    pub(super) fn receivers(&self) -> usize {
        self.channels.len()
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

    /// Empties `batch` to a receiver, unless its channel is full. One that has gone takes anything.
    pub(super) fn send(&self, receiver: usize, batch: &mut dyn AnyBatch, label: Label) -> bool {
        let channel = &self.channels[receiver];
        let room = batch.room();
        let is_last = label.is_last;
        let sent = channel.send(batch.record_count(), is_last, |spare| {
            let mut packed = spare.map_or_else(|| batch.new_empty(), |spare| spare.batch);
            packed.swap(batch);
            Parcel { batch: packed, label }
        });
        if sent && !is_last && channel.is_between_workers() {
            // The next batch will be much like this one.
            batch.claim(room);
        }
        let is_dropped = !sent && channel.is_closed();
        if is_dropped {
            batch.clear();
        }
        sent || is_dropped
    }

    /// Whether no receiver wants more.
    pub(super) fn is_closed(&self) -> bool {
        self.channels.iter().all(|channel| channel.is_closed())
    }

    pub(super) fn end(&self) {
        self.channels.iter().for_each(|channel| channel.end());
    }
}
