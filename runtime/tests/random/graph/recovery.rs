//! A plan's job with checkpoints, which must still give what the reference gives.

use super::operators::{self, Stream};
use super::plan::{Kind, Node, Plan, Routing, Sink, Source};
use super::{reference, sources};
use crate::common::ledger::{Agent, Order};
use crate::common::recovery::{End, Ordeal, Replay, Run, recover};

/// Panics if a result or the outcome is wrong, or if a record or function leaks.
pub(crate) fn check_recovery(plan: &Plan, seed: u64) -> Ordeal {
    let expected = reference::evaluate(plan, None);
    let mut recovered = recover(plan.engine, plan.nodes.len(), seed, &|run| build(plan, run));
    if let Err(error) = &recovered.outcome {
        panic!("the job failed: {error}");
    }
    for (index, mut expected) in expected.into_iter().enumerate() {
        if matches!(plan.nodes[index].kind, Kind::Sink(_)) {
            assert!(!matches!(recovered.ends[index], Some(Err(_))), "output {index} failed");
            expected.sort_unstable();
            recovered.rows[index].sort_unstable();
            assert_eq!(recovered.rows[index], expected, "sink {index}");
        }
    }
    recovered.ordeal
}

fn build(plan: &Plan, run: &mut Run<'_, '_>) {
    let mut streams: Vec<Vec<Stream>> = Vec::new();
    for (index, node) in plan.nodes.iter().enumerate() {
        let node = &Node { width: width(node, run), inputs: node.inputs.clone(), ..*node };
        let agent = Agent::new(&run.ledger, index, node.has_distinct_inputs().then(Order::default));
        let inputs = node.inputs.iter().map(|&(from, port)| streams[from][port].clone()).collect();
        streams.push(match node.kind {
            Kind::Source { style, len, burst } => {
                let rows = (0..len).map(|at| reference::source_row(index, at, burst)).collect();
                let stream = run.source(replay(style), index, node.width, rows);
                vec![if node.timed { sources::stamp(stream, index, agent) } else { stream }]
            }
            Kind::Op(op) => operators::add(op, (index, node), inputs, agent),
            Kind::Sink(sink) => {
                run.sink(end(sink, node), index, node.width, operators::input(node, inputs));
                Vec::new()
            }
        });
    }
}

/// The width of a node decides what a source's subtasks have, and how many copies a broadcast makes.
fn width(node: &Node, run: &mut Run<'_, '_>) -> usize {
    let is_fixed = matches!(node.kind, Kind::Source { .. }) || node.routing == Routing::Broadcast;
    if run.is_first || is_fixed { node.width } else { run.engine.width(run.choices) }
}

fn replay(style: Source) -> Replay {
    match style {
        Source::Data => Replay::Data,
        Source::Generate => Replay::Generate,
        Source::Polled => Replay::Polled,
        Source::Blocking | Source::Iter => Replay::Blocking,
        Source::Input => Replay::Input,
    }
}

fn end(sink: Sink, node: &Node) -> End {
    match sink {
        // An output cannot be given a width.
        Sink::Collect { .. } if node.routing == Routing::Broadcast => End::Snapshot,
        Sink::Collect { capacity, .. } => End::Collect { capacity },
        Sink::Snapshot => End::Snapshot,
        Sink::ForEach { own_threads } | Sink::User { own_threads } => End::TwoPhase { own_threads },
    }
}
