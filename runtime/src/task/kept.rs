//! Batches that are kept until a checkpoint, and so outlive an attempt.

use std::collections::VecDeque;
use std::sync::Arc;

use catchment_collect::Origin;
use catchment_collect::engine::Cost;

use crate::checkpoint::{Coordinator, Load, Part};
use crate::job::StageId;
use crate::worker::{AnyBatch, BoxedBatch};

/// Short batches are joined up to this length.
const JOINED_LEN: usize = 1024;

/// One subtask's seat in its job's checkpoints.
#[derive(Clone)]
pub(crate) struct Seat {
    pub(crate) coordinator: Arc<Coordinator>,
    pub(crate) stage: StageId,
    pub(crate) subtask: usize,
    pub(crate) origin: Origin,
    /// The size of a record that it keeps, and whether that may own memory.
    pub(crate) record_size: usize,
    pub(crate) owns_heap: bool,
}

impl Seat {
    pub(super) fn put(&self, part: Part) {
        self.coordinator.put(self.stage, self.subtask, part);
    }

    /// Tells the coordinator of so many records, made at this cost, that wait for a checkpoint.
    pub(super) fn keep(&self, records: usize, cost: Cost, is_staged: bool) -> Load {
        let load =
            Load::of(records, self.record_size, if self.owns_heap { cost } else { Cost::ZERO });
        self.coordinator.keep(load, is_staged, &self.origin);
        load
    }
}

/// Oldest first.
#[derive(Default)]
pub(crate) struct Kept(pub(super) VecDeque<KeptBatch>);

pub(super) struct KeptBatch {
    /// The first checkpoint that includes it.
    pub(super) checkpoint: u64,
    pub(super) batch: BoxedBatch,
    pub(super) load: Load,
}

impl Kept {
    /// The batch to append the likes of `records` to.
    pub(super) fn room_for(
        &mut self,
        records: &dyn AnyBatch,
        checkpoint: u64,
        load: Load,
    ) -> &mut dyn AnyBatch {
        let len = |batch: &dyn AnyBatch| batch.record_count() + batch.mark_count();
        let has_room = |last: &KeptBatch| {
            last.checkpoint == checkpoint && len(&*last.batch) + len(records) <= JOINED_LEN
        };
        if !self.0.back().is_some_and(has_room) {
            let (batch, load) = (records.new_empty(), Load::default());
            self.0.push_back(KeptBatch { checkpoint, batch, load });
        }
        let last = self.0.back_mut().expect("there is one by now");
        last.load += load;
        &mut *last.batch
    }

    /// Takes those that the checkpoint of this id does not include.
    pub(crate) fn split_after(&mut self, id: u64) -> Self {
        Self(self.0.split_off(self.0.partition_point(|kept| kept.checkpoint <= id)))
    }

    pub(crate) fn load(&self) -> Load {
        let mut all = Load::default();
        self.0.iter().for_each(|kept| all += kept.load);
        all
    }
}
