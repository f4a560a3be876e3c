//! What a source or an operator does besides, if it makes watermarks.

use catchment_collect::engine::Cost;
use catchment_core::plumbing::LegalMarks;

use crate::job::GeneratorId;
use crate::time::{AlignedGenerator, Pause};
use crate::worker::{AnyBatch, Pass, TaskStep};

pub(crate) struct GeneratorRole {
    pub(crate) id: GeneratorId,
    /// Set if its watermarks meet others.
    pub(crate) alignment: Option<AlignedGenerator>,
}

impl GeneratorRole {
    /// The task's step, if it must wait for other generators to catch up. In a drain none will.
    pub(super) fn pause(&mut self, pass: &mut Pass<'_>) -> Option<TaskStep> {
        let alignment = self.alignment.as_mut().filter(|_| pass.orders.wave.is_none())?;
        match alignment.pause(!pass.is_thorough, || pass.choices.uptime())? {
            Pause::ForOnePass => Some(TaskStep::Held),
            Pause::For(time) => Some(pass.wait_for(time)),
        }
    }

    /// The task has emitted `batch`, which leaves its stream at `marks`. Each of its records takes
    /// `cost` from its source to the sinks.
    pub(super) fn report(&mut self, batch: &dyn AnyBatch, marks: LegalMarks, cost: Cost) {
        if let Some(alignment) = &mut self.alignment {
            let watermark = (!marks.is_idle()).then_some(marks.watermark());
            alignment.report(batch.record_count(), cost, batch.first_timestamp(), watermark);
        }
    }
}
