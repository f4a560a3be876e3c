//! Which sources lie behind which watermarks.

use std::collections::{BTreeMap, BTreeSet};

use super::{Exchange, Graph, Role, Timestamps};
use crate::job::StageId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Subtask {
    pub(crate) stage: StageId,
    pub(crate) index: usize,
}

impl Graph {
    fn generates(&self, id: StageId) -> bool {
        self.nodes[id].stage.timestamps == Timestamps::Assigns
    }

    /// The subtasks that make watermarks. A position in this list is a `GeneratorId`.
    pub(crate) fn generators(&self) -> impl Iterator<Item = Subtask> {
        let stages = self.order.iter().copied().filter(|&id| self.generates(id));
        stages.flat_map(|stage| {
            (0..self.nodes[stage].width).map(move |index| Subtask { stage, index })
        })
    }

    /// For each stage, the generator stages whose watermarks reach its input.
    pub(crate) fn generators_heard(&self) -> Vec<BTreeSet<StageId>> {
        let mut heard = vec![BTreeSet::new(); self.nodes.len()];
        for &id in &self.order {
            for from in self.nodes[id].inputs.iter().map(|edge| edge.from.stage) {
                let theirs = if self.generates(from) { [from].into() } else { heard[from].clone() };
                heard[id].extend(theirs);
            }
        }
        heard
    }

    /// For each stage and subtask, a number. Those with the same one pass on the same inputs' marks.
    pub(crate) fn lineages(&self) -> Vec<Vec<usize>> {
        let mut lineages = vec![Vec::new(); self.nodes.len()];
        let mut unused = 0..;
        let mut fresh = || unused.next().expect("the range is endless");
        let mut merged = BTreeMap::new();
        for &id in &self.order {
            let node = &self.nodes[id];
            let hear_alike = node.inputs.iter().all(|edge| edge.exchange == Exchange::Routed);
            if node.reads_directly() && !self.generates(id) {
                lineages[id] = lineages[node.inputs[0].from.stage].clone();
                continue;
            }
            for index in 0..node.width {
                let lineage = if node.stage.role == Role::Source || self.generates(id) {
                    fresh()
                } else if hear_alike && index > 0 {
                    lineages[id][0]
                } else {
                    let mut heard = BTreeSet::new();
                    for edge in &node.inputs {
                        let senders = self.senders(edge, node, index).flatten();
                        heard.extend(senders.map(|sender| lineages[edge.from.stage][sender]));
                    }
                    match heard.first() {
                        Some(&only) if heard.len() == 1 => only,
                        _ => *merged.entry(heard).or_insert_with(&mut fresh),
                    }
                };
                lineages[id].push(lineage);
            }
        }
        lineages
    }

    /// The source subtasks whose records can reach `start`.
    pub(crate) fn sources_of(&self, start: Subtask) -> BTreeSet<Subtask> {
        let mut open = vec![start];
        let mut seen = BTreeSet::from([start]);
        // An edge from all to all is followed once, or this would take time cubic in the parallelism.
        let mut stages_seen_whole = BTreeSet::new();
        while let Some(subtask) = open.pop() {
            let node = &self.nodes[subtask.stage];
            for edge in &node.inputs {
                let stage = edge.from.stage;
                if edge.exchange == Exchange::Routed && !stages_seen_whole.insert(stage) {
                    continue;
                }
                let senders = self.senders(edge, node, subtask.index).flatten();
                let senders = senders.map(|index| Subtask { stage, index });
                open.extend(senders.filter(|&sender| seen.insert(sender)));
            }
        }
        seen.retain(|subtask| self.nodes[subtask.stage].stage.role == Role::Source);
        seen
    }
}
