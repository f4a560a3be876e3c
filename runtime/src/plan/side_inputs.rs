//! The pass that has side inputs read before the data that they apply to.

use super::{Edge, Graph, Node, Role, RouteKind};
use crate::exchange::Precedence;
use crate::job::StageId;

impl Graph {
    pub(super) fn put_side_inputs_first(&mut self) {
        let mut sides = Vec::new();
        for id in self.order.clone() {
            if self.nodes[id].inputs.len() < 2 {
                continue;
            }
            let is_side = |edge: &Edge| edge.precedence == Precedence::First || self.is_fixed(edge);
            let are_sides: Vec<bool> = self.nodes[id].inputs.iter().map(is_side).collect();
            let has_data = are_sides.contains(&false);
            for (edge, is_side) in self.nodes[id].inputs.iter_mut().zip(are_sides) {
                edge.precedence = Precedence::Ordinary;
                if is_side && has_data {
                    edge.precedence = Precedence::First;
                    sides.push(edge.from.stage);
                }
            }
        }
        if !sides.is_empty() {
            self.stash_what_shares_a_source(&self.upstream_of(sides));
        }
    }

    pub(crate) fn feeds_a_side(&self, id: StageId) -> bool {
        let edges = self.order.iter().flat_map(|&id| &self.nodes[id].inputs);
        let sides = edges.filter(|edge| edge.precedence == Precedence::First);
        self.upstream_of(sides.map(|edge| edge.from.stage))[id]
    }

    /// Whether a stage takes turns, and rules that race with the data can move its marks between them.
    pub(crate) fn has_marks_out_of_turn(&self, id: StageId) -> bool {
        let races = |edge: &Edge| {
            edge.route_kind() == Some(RouteKind::Broadcast) && edge.precedence != Precedence::First
        };
        let hears_rules = |(node, is_upstream): (&Node, bool)| {
            is_upstream && node.takes_turns() && node.inputs.iter().any(races)
        };
        self.nodes[id].takes_turns()
            && self.nodes.iter().zip(self.upstream_of([id])).any(hears_rules)
    }

    /// Whether the edge broadcasts records that all come from `from_data`.
    fn is_fixed(&self, edge: &Edge) -> bool {
        edge.route_kind() == Some(RouteKind::Broadcast) && {
            let feeds = self.upstream_of([edge.from.stage]);
            self.with_role(Role::Source)
                .all(|id| !feeds[id] || self.nodes[id].stage.is_fixed_data())
        }
    }

    /// Pushing back on a stream holds up every branch of its sources. If one of those is a side
    /// input, here or anywhere, that could never end.
    fn stash_what_shares_a_source(&mut self, feeds_a_side: &[bool]) {
        let mut shares_a_source = vec![false; self.nodes.len()];
        for &id in &self.order {
            shares_a_source[id] = feeds_a_side[id];
            for edge in &mut self.nodes[id].inputs {
                shares_a_source[id] |= shares_a_source[edge.from.stage];
                if shares_a_source[edge.from.stage] && edge.precedence == Precedence::Ordinary {
                    edge.precedence = Precedence::Stashed;
                }
            }
        }
    }
}
