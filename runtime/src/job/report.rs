//! What a job's attempts write, and its users read.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use catchment_collect::JobError;
use catchment_collect::engine::Outcome;
use catchment_collect::engine::sync::Instant;

use super::{JobResult, Losses, StageId, StageMetrics, Supervisor};
use crate::util::trace;

/// The part of a job that its workers hold. It owns no worker, so an inline job is dropped with
/// the last of its handles, inputs and readers.
pub(crate) struct Report {
    outcome: Arc<Outcome>,
    /// The stages that run, by rising id.
    pub(crate) stages: Vec<StageMetrics>,
    pub(crate) losses: Arc<Losses>,
    started: Instant,
    duration: OnceLock<Duration>,
}

impl Report {
    pub(crate) fn new(outcome: Arc<Outcome>, stages: Vec<StageMetrics>, losses: Losses) -> Self {
        let losses = Arc::new(losses);
        Self { outcome, stages, losses, started: Instant::now(), duration: OnceLock::new() }
    }

    pub(crate) fn stage(&self, id: StageId) -> &StageMetrics {
        let visible = self.stages.get(self.stages.partition_point(|stage| stage.id < id));
        // The stages that a rewrite has added come after all others.
        let mut halves = self.stages.iter().flat_map(|stage| &stage.early_halves);
        visible.or_else(|| halves.find(|half| half.id == id)).expect("the stage has tasks")
    }

    /// The result of a job that has finished.
    pub(crate) fn result(&self) -> JobResult {
        JobResult::new(self.duration.get().copied().unwrap_or_default(), &self.stages)
    }
}

/// The job ends as its attempt does.
impl Supervisor for Report {
    fn progressed(&self) {
        self.outcome.report_progress();
    }

    fn failed(&self, cause: JobError) {
        self.outcome.fail(cause);
    }

    fn ended(&self) {
        self.duration.get_or_init(|| self.started.elapsed());
        if let Some(loss) = self.losses.error(|_| true) {
            self.outcome.fail(loss);
        }
        match self.outcome.cause() {
            None => {
                trace!(info, duration = ?self.started.elapsed(), "job finished");
            }
            Some(_cause) => {
                trace!(warn, cause = %_cause, "job stopped early");
            }
        }
        self.outcome.end();
    }
}
