//! Which sources lie behind which watermarks.

use std::collections::BTreeSet;

use super::{Graph, Role, Timestamps};

/// A node's index and one of its subtasks.
pub(super) type Subtask = (usize, usize);

/// What alignment and idleness need to know of a graph.
pub(super) struct Lineage {
    /// Each subtask of each watermark generator, with the source subtasks that feed it.
    pub(super) generators: Vec<(Subtask, BTreeSet<Subtask>)>,
    /// For each node, the generators whose watermarks reach its input.
    pub(super) heard: Vec<BTreeSet<usize>>,
}

impl Graph {
    pub(super) fn lineage(&self, widths: &[usize], live: &[bool]) -> Lineage {
        let generates = |node: usize| self.nodes[node].stage.timestamps == Timestamps::Assigns;
        let mut heard: Vec<BTreeSet<usize>> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let mut generators = BTreeSet::new();
            for from in node.inputs.iter().map(|wire| wire.from.node) {
                generators.extend(if generates(from) {
                    [from].into()
                } else {
                    heard[from].clone()
                });
            }
            heard.push(generators);
        }

        let nodes = (0..self.nodes.len()).filter(|&node| live[node] && generates(node));
        let subtasks = nodes.flat_map(|node| (0..widths[node]).map(move |subtask| (node, subtask)));
        let generators = subtasks.map(|subtask| (subtask, self.sources_of(subtask, widths)));
        Lineage { generators: generators.collect(), heard }
    }

    fn sources_of(&self, start: Subtask, widths: &[usize]) -> BTreeSet<Subtask> {
        // `None` stands for all the subtasks of a node.
        let (mut open, mut seen) = (vec![(start.0, Some(start.1))], BTreeSet::new());
        let mut sources = BTreeSet::new();
        while let Some((index, subtask)) = open.pop() {
            let (node, width) = (&self.nodes[index], widths[index]);
            if subtask.is_some_and(|subtask| subtask >= width) || !seen.insert((index, subtask)) {
                continue;
            }
            if node.stage.role == Role::Source {
                sources.extend(subtask.map_or(0..width, |s| s..s + 1).map(|s| (index, s)));
            }
            for wire in &node.inputs {
                open.push((
                    wire.from.node,
                    subtask.filter(|_| node.is_pointwise(wire, widths, width)),
                ));
            }
        }
        sources
    }
}

impl Lineage {
    /// The sets of generator nodes that must keep pace with each other: those whose watermarks
    /// meet at a node that `cares`, and those that share a source, which can only keep one pace.
    pub(super) fn groups(&self, cares: impl Fn(usize) -> bool) -> Vec<BTreeSet<usize>> {
        let mut groups: Vec<(BTreeSet<usize>, BTreeSet<usize>)> = Vec::new();
        for (_, generators) in self.heard.iter().enumerate().filter(|&(node, _)| cares(node)) {
            let theirs = self.generators.iter().filter(|((node, _), _)| generators.contains(node));
            let sources = theirs.flat_map(|(_, sources)| sources).map(|&(node, _)| node).collect();
            let mut group: (_, BTreeSet<usize>) = (generators.clone(), sources);
            let sources = group.1.clone();
            for other in groups.extract_if(.., |other| !other.1.is_disjoint(&sources)) {
                group.0.extend(other.0);
                group.1.extend(other.1);
            }
            groups.push(group);
        }
        groups.into_iter().map(|(generators, _)| generators).collect()
    }
}
