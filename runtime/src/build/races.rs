//! Telling a simulation's director where the races are.

use std::sync::Arc;

use crate::driver::{Director, Gap, Race};
use crate::job::StageId;
use crate::plan::{Edge, Exchange, Graph, Node, Role, RouteKind};

/// The race among the inflows of a subtask, if it has several.
pub(super) fn among_inflows(
    director: &Arc<Director>,
    graph: &Graph,
    id: StageId,
    subtask: usize,
) -> Option<Race> {
    let node = &graph.nodes[id];
    let is_shared_by_timing = |edge: &Edge| match node.routing(edge).map(|routing| routing.kind) {
        None => edge.exchange == Exchange::Routed,
        Some(RouteKind::Rebalance) => graph.nodes[edge.from.stage].takes_turns(),
        Some(RouteKind::Hash | RouteKind::Broadcast) => false,
    };
    if node.width > 1 && node.inputs.iter().any(is_shared_by_timing) {
        director.note(Gap::Sharing);
    }
    if node.half.is_some() {
        director.note(Gap::Folding);
    }
    let mut senders = Vec::new();
    for edge in &node.inputs {
        let from = &graph.nodes[edge.from.stage];
        for stream in graph.senders(edge, node, subtask) {
            let stream = Vec::from_iter(stream);
            let only = stream.first().copied().filter(|_| stream.len() == 1 && from.width > 1);
            senders.push(name(as_the_user_sees(graph, from, node), only));
        }
    }
    let receiver = name(node, (node.width > 1).then_some(subtask));
    (senders.len() > 1).then(|| add(director, node, receiver, senders))
}

/// The race among the subtasks of a sink, if the stage is one and has several.
pub(super) fn among_subtasks(director: &Arc<Director>, node: &Node) -> Option<Race> {
    (node.stage.role == Role::Sink && node.width > 1).then(|| {
        let senders = (0..node.width).map(|subtask| format!("its subtask {subtask}"));
        add(director, node, name(node, None), senders.collect())
    })
}

fn add(director: &Arc<Director>, node: &Node, receiver: String, senders: Vec<String>) -> Race {
    if node.takes_turns() {
        director.note(Gap::Sharing);
    }
    director.add_race(receiver, senders)
}

/// The sender, or the stage before it if it only prepares that one's records for the receiver.
fn as_the_user_sees<'a>(graph: &'a Graph, sender: &'a Node, receiver: &Node) -> &'a Node {
    let is_helper = sender.stage.origin.name == receiver.stage.origin.name
        || sender.stage.origin.name.starts_with("connect");
    match &sender.inputs[..] {
        [input] if is_helper => &graph.nodes[input.from.stage],
        _ => sender,
    }
}

fn name(node: &Node, subtask: Option<usize>) -> String {
    let origin = &node.stage.origin;
    subtask.map_or_else(|| origin.to_string(), |subtask| format!("subtask {subtask} of {origin}"))
}
