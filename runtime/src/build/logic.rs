//! Making what each subtask runs, from the stages' factories.

use std::panic::{AssertUnwindSafe, catch_unwind};

use catchment_collect::{Failure, JobError};
use catchment_core::plumbing::Resolution;

use super::Placement;
use super::restore::Keeping;
use crate::checkpoint::Floor;
use crate::driver::Feeder;
use crate::exchange::{BoxedRouter, rotating_router};
use crate::job::{Control, Report, StageId};
use crate::plan::{Edge, Exchange, Factory, Graph, Node, Plan, Role, Setup};
use crate::task::{BoxedOperator, BoxedSink, BoxedSource, Place};

pub(super) enum Logic {
    Source(BoxedSource),
    Operator(BoxedOperator),
    Sink(BoxedSink),
}

/// How a subtask gets its records to a stage that gathers them.
pub(super) enum Sending {
    /// Its only receiver, of this index, is on the same worker and reads its link.
    Direct(usize),
    /// It fills an outbox for these receivers, through the router, or else by dealing.
    Outbox { receivers: Vec<usize>, router: Option<BoxedRouter> },
}

/// All that a stage has of its user's code.
#[derive(Default)]
pub(super) struct StageLogic {
    /// By subtask. A relay has none.
    pub(super) subtasks: Vec<Logic>,
    /// By input edge and then by sender. There are none if the stage reads directly.
    pub(super) senders: Vec<Vec<Sending>>,
    /// The watermarks that it can tell apart, for itself or to pass on.
    pub(super) watermarks: Resolution,
    /// The timestamps that it can tell apart, if not all.
    pub(super) timestamps: Option<Resolution>,
    /// Whether it leads to a sink that is not closed from the start.
    pub(super) is_wanted: bool,
    /// By subtask, if it has a part in checkpoints.
    pub(super) keepings: Vec<Keeping>,
    /// By subtask, if its input begins at a restored watermark, and that watermark.
    pub(super) floors: Vec<Floor>,
    pub(super) floor: Option<i64>,
}

/// Goes from the sinks backwards, so that each operator learns which watermarks its consumers can
/// tell apart. The result is by stage id.
pub(super) fn instantiate(
    plan: &Plan,
    placement: &Placement,
    control: &Control,
    report: &Report,
    feeders: &mut Vec<Feeder>,
) -> Result<Vec<StageLogic>, JobError> {
    let Plan { graph, factories, settings } = plan;
    let mut stages: Vec<StageLogic> = graph.nodes.iter().map(|_| StageLogic::default()).collect();
    let mut wanted_downstream = vec![Resolution::none(); graph.nodes.len()];
    let mut feeds_only_sinks = vec![true; graph.nodes.len()];
    for &id in graph.order.iter().rev() {
        let node = &graph.nodes[id];
        let stage = &mut stages[id];
        stage.watermarks = wanted_downstream[id].clone();
        let subtasks = if node.stage.role == Role::Relay { 0 } else { node.width };
        for subtask in 0..subtasks {
            let mut setup = Setup {
                graph,
                stage: id,
                place: Place { subtask, subtasks },
                settings,
                waker: control.waker(placement.worker(id, subtask)),
                clock: control.shared_clock(),
                losses: &report.losses,
                feeders,
            };
            let mut logic = guarded(node, subtask, || match graph.make_half(id, settings) {
                Some(half) => Logic::Operator(half),
                None => match &factories[id] {
                    Factory::Source(make) => Logic::Source(make(&mut setup)),
                    Factory::Operator(make) => Logic::Operator(make(&mut setup)),
                    Factory::Sink(make) => Logic::Sink(make(&mut setup)),
                },
            })?;
            if let Logic::Operator(operator) = &mut logic {
                stage.watermarks = operator.resolve(&wanted_downstream[id]);
                if feeds_only_sinks[id] {
                    operator.allow_untimed();
                }
                stage.timestamps = operator.timestamp_resolution();
            }
            // A checkpoint must not take a stream that nobody reads for one that has ended.
            let is_open = |sink: &BoxedSink| !sink.is_closed() || control.coordinator().is_some();
            stage.is_wanted |= matches!(&logic, Logic::Sink(sink) if is_open(sink));
            stage.subtasks.push(logic);
        }
        stage.senders = guarded(node, 0, || senders(graph, placement, id))?;
        for edge in &node.inputs {
            let wanted = &mut wanted_downstream[edge.from.stage];
            let is_race =
                edge.exchange == Exchange::Routed && graph.nodes[edge.from.stage].width > 1;
            let own = stages[id].watermarks.clone();
            *wanted = if is_race { own.in_a_race() } else { own }.union(wanted);
            feeds_only_sinks[edge.from.stage] &= node.stage.role == Role::Sink;
            stages[edge.from.stage].is_wanted |= stages[id].is_wanted;
        }
    }
    Ok(stages)
}

fn senders(graph: &Graph, placement: &Placement, id: StageId) -> Vec<Vec<Sending>> {
    let node = &graph.nodes[id];
    let sending = |edge: &Edge, sender| {
        let receivers = graph.receivers(edge, node, sender);
        let worker = placement.worker(edge.from.stage, sender);
        let router = match (&receivers[..], node.routing(edge)) {
            _ if edge.exchange == Exchange::Deal => None,
            (&[only], _) if placement.worker(id, only) == worker => return Sending::Direct(only),
            (_, Some(routing)) => Some(routing.router(sender)),
            _ => Some(rotating_router(sender, graph.port(edge.from).records.new_batch)),
        };
        Sending::Outbox { receivers, router }
    };
    let gathered = node.inputs.iter().filter(|_| !node.reads_directly());
    let width = |edge: &Edge| graph.nodes[edge.from.stage].width;
    gathered.map(|edge| (0..width(edge)).map(|sender| sending(edge, sender)).collect()).collect()
}

/// Runs code that clones the user's functions.
fn guarded<R>(node: &Node, subtask: usize, make: impl FnOnce() -> R) -> Result<R, JobError> {
    catch_unwind(AssertUnwindSafe(make))
        .map_err(|panic| Failure::from_panic(node.stage.origin.clone(), subtask, &*panic).into())
}
