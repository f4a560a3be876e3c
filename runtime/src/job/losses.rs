//! The late records that a job drops without leave, which it must report when it ends.

use std::sync::Arc;

use catchment_collect::engine::sync::Mutex;
use catchment_collect::{JobError, LateRecords, Origin};
use catchment_core::plumbing::LateRecord;

use super::StageId;
use crate::util::trace;

/// An index into the generators that [`Losses`] was made with.
pub(crate) type GeneratorId = usize;

/// A subtask that makes watermarks.
pub(crate) struct Generator {
    pub(crate) origin: Origin,
    pub(crate) subtask: usize,
    /// The source of its records, or the generator itself if there are several.
    pub(crate) source: Origin,
    /// The stages that its watermarks reach.
    pub(crate) hearers: Vec<StageId>,
}

pub(crate) struct Losses {
    generators: Vec<Generator>,
    /// An entry for each stage that has dropped some, in the order in which they began to.
    stages: Mutex<Vec<(StageId, LateRecords)>>,
}

impl Losses {
    pub(crate) fn new(generators: Vec<Generator>) -> Self {
        Self { generators, stages: Mutex::default() }
    }

    /// The job restarts, and its operators will report anew what they had dropped by its checkpoint.
    #[cfg(feature = "checkpoints")]
    pub(crate) fn forget(&self) {
        self.stages.lock().clear();
    }

    /// The error for the first stage to lose records, among those that are `chosen`.
    pub(crate) fn error(&self, chosen: impl Fn(StageId) -> bool) -> Option<JobError> {
        let stages = self.stages.lock();
        let (_, late) = stages.iter().find(|&&(stage, _)| chosen(stage))?;
        Some(JobError::Late(Arc::new(late.clone())))
    }
}

/// Where one subtask reports the late records that it drops.
pub(crate) struct LateDrops {
    losses: Arc<Losses>,
    stage: StageId,
    origin: Origin,
    reported: u64,
}

impl LateDrops {
    pub(crate) fn new(losses: Arc<Losses>, stage: StageId, origin: Origin) -> Self {
        Self { losses, stage, origin, reported: 0 }
    }

    /// The subtask has dropped `count` records so far. `raised_by` made the watermark that the
    /// `first` of them met.
    pub(crate) fn report(&mut self, count: u64, first: LateRecord, raised_by: Option<GeneratorId>) {
        let added = count - std::mem::replace(&mut self.reported, count);
        if added == 0 {
            return;
        }
        let mut stages = self.losses.stages.lock();
        if let Some((_, late)) = stages.iter_mut().find(|(stage, _)| *stage == self.stage) {
            late.count += added;
            return;
        }
        let mut late = LateRecords::new(self.origin.clone(), first.timestamp, first.watermark);
        late.count = added;
        // A checkpoint does not say who raised a watermark, so the first that may have is named. Nothing
        // has raised the first watermark, which a window that ends at `i64::MIN` is late for.
        let generators = &self.losses.generators;
        let may_have = |generator: &&Generator| {
            first.watermark > i64::MIN && generator.hearers.contains(&self.stage)
        };
        let named = raised_by.map(|id| &generators[id]);
        if let Some(generator) = named.or_else(|| generators.iter().find(may_have)) {
            late.input = generator.source.clone();
            late.generator = generator.origin.clone();
            late.generator_subtask = generator.subtask;
        }
        stages.push((self.stage, late.clone()));
        drop(stages);
        trace!(warn, cause = %late, "late records are being dropped");
    }
}
