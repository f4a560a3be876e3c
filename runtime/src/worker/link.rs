//! The one batch between two neighbouring tasks of a worker, and the control that goes with it.

use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::time::Duration;

use catchment_collect::engine::Cost;

use super::{AnyBatch, BoxedBatch, Skipped};
use crate::job::{GeneratorId, Probe};

/// About how long a batch should hold a worker, all the way to the sinks.
pub(crate) const BATCH_TIME: Duration = Duration::from_micros(500);

/// What a record is taken to cost until one has been timed, so that every queue starts small.
pub(crate) const UNTRIED_COST: Cost = Cost::of(1, BATCH_TIME);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LinkId(usize);

/// The writer fills the batch only when the link is vacant, which is all the back-pressure that a
/// chain needs. The flags apply after the batch, so no operator has to know of them.
pub(crate) struct Link {
    pub(crate) batch: BoxedBatch,
    pub(crate) history: History,
    /// The batch is the last of a turn. The reader clears the flag.
    pub(crate) turn_ended: bool,
    /// The reader still needs the history, though it may have emptied the batch.
    pub(crate) is_in_use: bool,
    /// The writer will add no more.
    pub(crate) ended: bool,
    /// The reader wants no more.
    closed: bool,
    /// What each record will cost from here to the sinks. The reader sets it.
    pub(crate) cost_ahead: Cost,
    /// Set if the records are late ones, which are counted there if the reader has gone.
    pub(crate) late_records_of: Option<Arc<Probe>>,
}

/// What a batch's readers need to know of the way that it came.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    /// What each record has cost so far.
    pub(crate) cost: Cost,
    /// Whose watermark the stream has.
    pub(crate) generator: Option<GeneratorId>,
    pub(crate) skipped: Option<Arc<Skipped>>,
}

impl Link {
    /// Whether there is nothing for the reader, and so room for the writer.
    pub(crate) fn is_vacant(&self) -> bool {
        !self.turn_ended && !self.is_in_use && self.batch.is_empty()
    }

    /// Whether the reader has had all that will ever come.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.ended && self.is_vacant()
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.closed
    }

    /// Takes what is in `batch` into the vacant link, or drops it if the reader has gone.
    pub(crate) fn put(&mut self, batch: &mut dyn AnyBatch) {
        debug_assert!(self.batch.is_empty());
        self.batch.swap(batch);
        if self.closed {
            self.close();
        }
    }

    /// Marks the end of a turn, unless the reader has gone.
    pub(crate) fn end_turn(&mut self) {
        self.turn_ended = !self.closed;
    }

    /// Tells the writer that no more is wanted, and drops what is there.
    pub(crate) fn close(&mut self) {
        self.closed = true;
        self.turn_ended = false;
        self.is_in_use = false;
        self.cost_ahead = Cost::ZERO;
        if let Some(probe) = &self.late_records_of {
            probe.count_unread_late(self.batch.record_count());
        }
        self.batch.clear();
    }
}

/// All the links of one worker. Tasks name them by id, so that a worker is `Send` with no locks.
pub(crate) struct Links(Vec<Link>);

impl Links {
    pub(super) fn with_capacity(links: usize) -> Self {
        Self(Vec::with_capacity(links))
    }

    /// Adds a link around an empty batch.
    pub(crate) fn add(&mut self, batch: BoxedBatch) -> LinkId {
        self.0.push(Link {
            batch,
            history: History::default(),
            turn_ended: false,
            is_in_use: false,
            ended: false,
            closed: false,
            cost_ahead: UNTRIED_COST,
            late_records_of: None,
        });
        LinkId(self.0.len() - 1)
    }

    /// Moves the empty links to memory that the calling thread has allocated, away from other
    /// workers'.
    pub(super) fn relocate(&mut self) {
        // All at once, or each would get the block that the last has freed.
        let batches: Vec<_> = self.0.iter().map(|link| link.batch.new_empty()).collect();
        self.0 = self.take_all().zip(batches).map(|(link, batch)| Link { batch, ..link }).collect();
    }

    /// Says that records cost nothing, for a worker that does not time them.
    pub(super) fn make_records_free(&mut self) {
        self.0.iter_mut().for_each(|link| link.cost_ahead = Cost::ZERO);
    }

    pub(crate) fn pair(&mut self, a: LinkId, b: LinkId) -> [&mut Link; 2] {
        self.0.get_disjoint_mut([a.0, b.0]).expect("a task's links are distinct")
    }

    pub(super) fn take_all(&mut self) -> impl Iterator<Item = Link> {
        self.0.drain(..)
    }
}

impl Index<LinkId> for Links {
    type Output = Link;

    fn index(&self, id: LinkId) -> &Link {
        &self.0[id.0]
    }
}

impl IndexMut<LinkId> for Links {
    fn index_mut(&mut self, id: LinkId) -> &mut Link {
        &mut self.0[id.0]
    }
}
