//! Turning a plan into the workers of one attempt.
//!
//! It makes what each subtask runs (`logic`), then their ties to event time (`ties`), and then the
//! tasks and the links and channels between them (`wiring`). No task is touched once it is made.

mod logic;
mod races;
mod report;
#[cfg_attr(not(feature = "checkpoints"), allow(dead_code))]
mod restore;
mod ties;
mod wiring;

use catchment_collect::JobError;

pub(crate) use self::report::report;
#[cfg(feature = "checkpoints")]
pub(crate) use self::restore::Carried;
pub(crate) use self::restore::Resumption;
use crate::driver::Attempt;
use crate::job::{Control, Report, StageId};
use crate::plan::{Graph, Plan};

/// Builds an attempt. No user code runs here but `Clone`, `Drop` and `Deserialize`.
pub(crate) fn build(
    plan: &Plan,
    control: &Control,
    report: &Report,
    resumption: Option<&mut Resumption<'_>>,
) -> Result<Attempt, JobError> {
    let placement = Placement::new(&plan.graph);
    let mut feeders = Vec::new();
    let mut stages = logic::instantiate(plan, &placement, control, report, &mut feeders)?;
    resumption.map_or(Ok(()), |resumption| resumption.restore(&plan.graph, &mut stages))?;
    let ties = ties::Ties::new(&plan.graph, &stages, &plan.settings.clock);
    let workers = wiring::wire(plan, &placement, control, report, stages, &ties);
    Ok(Attempt { workers, feeders })
}

/// Which worker runs which subtask. Worker `i` runs subtask `i` of every stage, but for those that
/// have workers of their own.
pub(crate) struct Placement {
    pub(crate) workers: usize,
    /// By stage, the worker of its subtask 0.
    first_workers: Vec<usize>,
}

impl Placement {
    pub(crate) fn new(graph: &Graph) -> Self {
        let shared =
            graph.order.iter().map(|&id| &graph.nodes[id]).filter(|n| !n.stage.own_threads);
        let mut workers = shared.map(|node| node.width).max().unwrap_or(0);
        let mut first_workers = vec![0; graph.nodes.len()];
        for &id in graph.order.iter().filter(|&&id| graph.nodes[id].stage.own_threads) {
            first_workers[id] = workers;
            workers += graph.nodes[id].width;
        }
        Self { workers, first_workers }
    }

    fn worker(&self, stage: StageId, subtask: usize) -> usize {
        self.first_workers[stage] + subtask
    }
}
