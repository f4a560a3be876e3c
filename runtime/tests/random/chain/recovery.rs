//! A plan's job with checkpoints, which must still give what it gives at parallelism 1 without them.

use super::plan::{Kind, Node, Plan, Sink, Source};
use super::rows::source_row;
use super::run::Report;
use super::stateless::{self, Stream};
use super::{keyed, run, verdict};
use crate::common::ledger::{Agent, Story};
use crate::common::recovery::{End, Ordeal, Recovered, Replay, Run, recover};

/// Panics if a result or the outcome is wrong, or if a record or function leaks.
pub(crate) fn check_recovery(plan: &Plan, seed: u64) -> Ordeal {
    let Recovered { outcome, ends, rows, ordeal } =
        recover(plan.engine, plan.nodes.len(), seed, &|run| build(plan, run));
    let report = Report { outcome, story: Story::default(), rows, ends };
    verdict::judge(plan, &report, &run::run(&plan.baseline(), None));
    ordeal
}

fn build(plan: &Plan, run: &mut Run<'_, '_>) {
    let mut streams: Vec<Vec<Stream>> = Vec::new();
    for (index, node) in plan.nodes.iter().enumerate() {
        let node = &Node { width: width(plan, index, run), ..node.clone() };
        let agent = Agent::new(&run.ledger, index, None);
        let inputs = node.inputs.iter().map(|&(from, port)| streams[from][port].clone());
        let mut inputs = Vec::from_iter(inputs);
        streams.push(match node.kind {
            Kind::Source { style, len, lanes } => {
                let rows = (0..len).map(|at| source_row(index, at, lanes)).collect();
                vec![run.source(replay(style), index, node.width, rows)]
            }
            Kind::Stateless(op) => stateless::add(op, (index, node), inputs, agent),
            Kind::Keyed(op) => keyed::add(op, (index, node), inputs, agent),
            Kind::Sink { sink, .. } => {
                run.sink(end(sink), index, node.width, inputs.remove(0));
                Vec::new()
            }
        });
    }
}

/// Any width at which all that the planner took for granted still holds.
fn width(plan: &Plan, index: usize, run: &mut Run<'_, '_>) -> usize {
    let node = &plan.nodes[index];
    let any = run.engine.width(run.choices);
    match node.kind {
        _ if run.is_first => node.width,
        Kind::Source { .. } => node.width,
        // Fewer subtasks than there are lanes would mix those.
        Kind::Stateless(_) => {
            let lanes = plan.nodes.iter().enumerate().filter_map(|(at, node)| match node.kind {
                Kind::Source { lanes, .. } if plan.feeds(at, index) => Some(lanes),
                _ => None,
            });
            any.max(lanes.max().unwrap_or(1).min(node.width))
        }
        Kind::Keyed(_) if node.width == plan.engine.parallelism => run.engine.parallelism,
        Kind::Keyed(_) | Kind::Sink { .. } => any,
    }
}

fn replay(style: Source) -> Replay {
    match style {
        Source::Data => Replay::Data,
        Source::Generate => Replay::Generate,
        Source::Iter => Replay::Blocking,
        Source::Stamped { lag } => Replay::Stamped { lag },
    }
}

fn end(sink: Sink) -> End {
    match sink {
        Sink::Collect { capacity } => End::Collect { capacity },
        Sink::Snapshot => End::Snapshot,
        Sink::ForEach { own_threads } => End::TwoPhase { own_threads },
    }
}
