//! How batches get from one subtask to another: by a channel, or within a worker by a link.

use std::mem;
use std::sync::Arc;

use catchment_collect::engine::Cost;

use super::{Channel, Flight, Received};
use crate::worker::{AnyBatch, BoxedBatch, History, LinkId, Links};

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

/// The sender and the receiver each have a copy.
#[derive(Clone)]
pub(crate) enum Way {
    Channel(Arc<Channel<Parcel>>),
    /// A link holds one batch, and takes no lock. It is filled by the [`Outbox`](super::Outbox) with
    /// this flight, or else by the sender itself, whose only receiver this is.
    Link(LinkId, Option<Arc<Flight>>),
}

impl Way {
    /// Empties `batch` towards the receiver, and says whether there was room.
    pub(super) fn send(&self, batch: &mut dyn AnyBatch, label: Label, links: &mut Links) -> bool {
        match self {
            Self::Channel(channel) => channel.send(batch.record_count(), label.is_last, |spare| {
                let mut packed = spare.map_or_else(|| batch.new_empty(), |spare| spare.batch);
                packed.swap(batch);
                Parcel { batch: packed, label }
            }),
            Self::Link(link, _) => {
                let link = &mut links[*link];
                let has_room = link.is_vacant() && !link.is_closed();
                if has_room {
                    label.shared_time.into_iter().for_each(|time| batch.stamp_rest(time));
                    link.put(batch);
                    link.history = label.history;
                    link.turn_ended = label.ends_turn;
                }
                has_room
            }
        }
    }

    /// Swaps the empty batch of the link `to` for the next that has come.
    pub(super) fn receive(&self, to: LinkId, label: &mut Label, links: &mut Links) -> Received {
        match self {
            Self::Channel(channel) => channel.receive(|parcel| {
                parcel.batch.swap(&mut *links[to].batch);
                *label = mem::take(&mut parcel.label);
            }),
            Self::Link(link, _) => {
                let [link, to] = links.pair(*link, to);
                if link.is_vacant() {
                    return if link.ended { Received::End } else { Received::Nothing };
                }
                mem::swap(&mut link.batch, &mut to.batch);
                let history = History { skipped: link.history.skipped.take(), ..link.history };
                *label = Label {
                    history,
                    ends_turn: mem::take(&mut link.turn_ended),
                    ..Label::default()
                };
                Received::Parcel
            }
        }
    }

    /// Tells the sender what a record costs from the receiver on.
    pub(super) fn report_cost(&self, cost: Cost, links: &mut Links) {
        match self {
            Self::Channel(channel) => channel.flight().report_cost(cost),
            Self::Link(_, Some(flight)) => flight.report_cost(cost),
            Self::Link(link, None) => links[*link].cost_ahead = cost,
        }
    }

    /// The sender has sent everything.
    pub(super) fn end(&self, links: &mut Links) {
        match self {
            Self::Channel(channel) => channel.end(),
            Self::Link(link, _) => links[*link].ended = true,
        }
    }

    /// The receiver wants no more.
    pub(super) fn close(&self, links: &mut Links) {
        match self {
            Self::Channel(channel) => channel.close(),
            Self::Link(link, _) => links[*link].close(),
        }
    }

    pub(super) fn is_closed(&self, links: &Links) -> bool {
        match self {
            Self::Channel(channel) => channel.is_closed(),
            Self::Link(link, _) => links[*link].is_closed(),
        }
    }
}
