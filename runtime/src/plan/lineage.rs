//! Which sources lie behind which watermarks.

use std::collections::BTreeSet;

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
