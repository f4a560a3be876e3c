//! Making the metrics that all of a job's attempts write to.

use std::sync::Arc;

use catchment_collect::engine::Outcome;

use crate::job::{Generator, Losses, Report, StageMetrics};
use crate::plan::{Graph, Half, Role};

pub(crate) fn report(graph: &Graph, outcome: Arc<Outcome>) -> Report {
    let heard = graph.generators_heard();
    let metrics = |id: usize| {
        let node = &graph.nodes[id];
        StageMetrics {
            id,
            origin: node.stage.origin.clone(),
            timed: node.output_is_timed(),
            generators: heard[id].iter().copied().collect(),
            sequences: node.sequences,
            probes: (0..node.width).map(|_| Arc::default()).collect(),
            early_halves: Vec::new(),
        }
    };
    let visible = graph.order.iter().filter(|&&id| {
        let node = &graph.nodes[id];
        node.stage.role != Role::Relay && !matches!(node.half, Some(Half::Early(_)))
    });
    let stages = visible.map(|&id| {
        let inputs = graph.nodes[id].inputs.iter().map(|edge| edge.from.stage);
        let halves = inputs.filter(|&from| graph.nodes[from].half == Some(Half::Early(id)));
        StageMetrics { early_halves: halves.map(metrics).collect(), ..metrics(id) }
    });
    let origin = |stage: usize| graph.nodes[stage].stage.origin.clone();
    let generators = graph.generators().map(|generator| {
        let sources = graph.sources_of(generator);
        let [first, last] = [sources.first(), sources.last()].map(|s| s.map(|source| source.stage));
        let source = origin(first.filter(|_| first == last).unwrap_or(generator.stage));
        let hearers = (0..heard.len()).filter(|&id| heard[id].contains(&generator.stage)).collect();
        Generator { origin: origin(generator.stage), subtask: generator.index, source, hearers }
    });
    Report::new(outcome, stages.collect(), Losses::new(generators.collect()))
}
