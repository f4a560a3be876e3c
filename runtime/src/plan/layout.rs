//! The pass that settles each stage's parallelism and each edge's exchange, so that parallelism does
//! not change the answer.
//!
//! Where something downstream can tell the order of a stream, that stream is widened only by
//! [`Exchange::Deal`] and narrowed only by [`Exchange::Funnel`], both of which keep it. Elsewhere
//! records are simply spread.

use super::{
    Edge, Exchange, Graph, Node, Order, Parallelism, Port, PortId, Role, RouteKind, Stage,
    Timestamps, Yield,
};
use crate::exchange::Precedence;
use crate::job::StageId;
use crate::settings::Settings;

/// What is true of the stream that a stage reads.
#[derive(Clone, Copy, Default)]
struct Upstream {
    /// It has watermarks before its last.
    has_watermarks: bool,
    /// It has been through a `key_by`, after which each key has an order to keep.
    is_keyed: bool,
}

impl Graph {
    pub(super) fn lay_out(&mut self, settings: &Settings) {
        let keeps_order = self.stages_that_keep_order();
        for id in std::mem::take(&mut self.order) {
            self.nodes[id].width = self.wanted_width(&self.nodes[id], settings);
            self.spread(id);
            if keeps_order[id] {
                self.keep_order(id);
            }
            self.order.push(id);
        }
    }

    fn wanted_width(&self, node: &Node, settings: &Settings) -> usize {
        let widest = node.inputs.iter().map(|edge| self.nodes[edge.from.stage].width).max();
        match node.stage.parallelism {
            Parallelism::Fixed(width) => width,
            // Subtasks that can get no record would leave those after them without any too. With
            // fewer, the stream widens again once there is something to share.
            _ if node.stage.yields == Yield::ManyEach => {
                settings.parallelism.min(self.most_records_into(node).max(1))
            }
            _ => widest.filter(|_| node.follows_input()).unwrap_or(settings.parallelism),
        }
    }

    /// How many records a stage can get, or `usize::MAX` if that is not known.
    fn most_records_into<'a>(&'a self, mut node: &'a Node) -> usize {
        while let [Edge { from, routing: None, .. }] = node.inputs[..] {
            node = &self.nodes[from.stage];
            match node.stage.yields {
                Yield::Fixed(records) => return records,
                Yield::OneEach => {}
                Yield::ManyEach | Yield::Unknown => break,
            }
        }
        usize::MAX
    }

    fn upstream(&self) -> Vec<Upstream> {
        let mut all = vec![Upstream::default(); self.nodes.len()];
        for &id in &self.order {
            for edge in &self.nodes[id].inputs {
                let from = &self.nodes[edge.from.stage].stage;
                let before = all[edge.from.stage];
                all[id].has_watermarks |= match from.timestamps {
                    Timestamps::Assigns => from.role == Role::Source || from.order == Order::Serial,
                    _ => before.has_watermarks,
                };
                all[id].is_keyed |=
                    edge.route_kind().map_or(before.is_keyed, |k| k == RouteKind::Hash);
            }
        }
        all
    }

    /// For each stage, whether it or anything after it can tell the order of its unrouted inputs.
    fn stages_that_keep_order(&self) -> Vec<bool> {
        let upstream = self.upstream();
        let mut keeps_order = vec![false; self.nodes.len()];
        for &id in self.order.iter().rev() {
            let node = &self.nodes[id];
            let Upstream { has_watermarks, is_keyed } = upstream[id];
            keeps_order[id] |= node.stage.role == Role::Sink && is_keyed;
            keeps_order[id] |= node.stage.order == Order::SeesWatermark && has_watermarks;
            for edge in &node.inputs {
                keeps_order[edge.from.stage] |= match edge.route_kind() {
                    None => keeps_order[id],
                    Some(RouteKind::Rebalance) => false,
                    Some(RouteKind::Broadcast) => true,
                    Some(RouteKind::Hash) => match node.stage.order {
                        // The order of event time still decides which records are late.
                        Order::Commutes => {
                            has_watermarks && node.stage.timestamps == Timestamps::Needs
                        }
                        _ => true,
                    },
                };
            }
        }
        keeps_order
    }

    /// Joins a stage to its inputs with no regard to order.
    fn spread(&mut self, id: StageId) {
        let width = self.nodes[id].width;
        let follows_input = self.nodes[id].follows_input();
        self.nodes[id].sequences = width;
        for index in 0..self.nodes[id].inputs.len() {
            let edge = &self.nodes[id].inputs[index];
            let from = &self.nodes[edge.from.stage];
            let may_stay = width == 1 || edge.routing.is_none() || edge.is_routed_already;
            if follows_input || (from.width == width && may_stay) {
                if self.nodes[id].inputs.len() == 1 {
                    // Turns that another branch of the stream needs go through this one too.
                    self.nodes[id].sequences = from.sequences;
                }
                self.nodes[id].inputs[index].exchange = Exchange::Pointwise;
            }
        }
    }

    /// Joins a stage to its unrouted inputs so that their order can be had again.
    fn keep_order(&mut self, id: StageId) {
        let node = &self.nodes[id];
        let unrouted = node.inputs.iter().filter(|edge| edge.routing.is_none());
        let producers: Vec<&Node> = unrouted.map(|edge| &self.nodes[edge.from.stage]).collect();
        let Some(sequences) = producers.iter().map(|from| from.sequences).max() else { return };
        let has_only_these = producers.len() == node.inputs.len();
        let is_serial = node.stage.role == Role::Sink || node.stage.order == Order::Serial;
        // Records from another input would come out of turn. Rules emit none.
        let can_take_turns = !is_serial && (has_only_these || node.stage.has_rules);

        let exchange = match producers[..] {
            [from] if can_take_turns && from.width == node.width => Exchange::Pointwise,
            _ if can_take_turns && sequences < node.width => Exchange::Deal,
            _ => Exchange::Funnel,
        };
        let must_relay = producers.len() > 1 || producers[0].takes_turns();
        if exchange == Exchange::Deal && must_relay {
            self.relay(id, sequences);
        }
        let node = &mut self.nodes[id];
        // A sink has the subtasks that its user counts on, even if some get nothing.
        let may_narrow = node.stage.role != Role::Sink || node.follows_input();
        if is_serial && has_only_these && may_narrow {
            node.width = node.width.min(sequences);
        }
        let is_one_for_each = exchange == Exchange::Funnel && !(is_serial && has_only_these);
        node.sequences = if is_one_for_each { node.width } else { node.width.min(sequences) };
        self.set_unrouted_exchanges(id, exchange);
    }

    fn set_unrouted_exchanges(&mut self, id: StageId, exchange: Exchange) {
        for index in 0..self.nodes[id].inputs.len() {
            let edge = &self.nodes[id].inputs[index];
            let from = &self.nodes[edge.from.stage];
            let is_plain = !from.takes_turns() && from.width == self.nodes[id].width;
            if edge.routing.is_none() {
                self.nodes[id].inputs[index].exchange = match exchange {
                    Exchange::Funnel if is_plain => Exchange::Pointwise,
                    exchange => exchange,
                };
            }
        }
    }

    /// Brings a stage's unrouted inputs together in a new stage of `width` subtasks, from which they
    /// can be dealt.
    fn relay(&mut self, id: StageId, width: usize) {
        let unrouted = self.nodes[id].inputs.extract_if(.., |edge| edge.routing.is_none());
        let inputs: Vec<Edge> = unrouted.collect();
        let first = inputs[0].from;
        let mut stage = Stage::at(self.nodes[id].stage.origin.clone()).role(Role::Relay);
        stage.batch_size = self.nodes[first.stage].stage.batch_size;
        let mut relay = Node::new(stage, inputs, vec![Port::main(self.port(first).records)]);
        relay.width = width;
        relay.sequences = width;

        let relay_id = self.nodes.len();
        let mut edge = Edge::new(PortId { stage: relay_id, index: 0 }, relay.output_is_timed());
        let has = |precedence| relay.inputs.iter().any(|edge| edge.precedence == precedence);
        if has(Precedence::Stashed) {
            edge.precedence = Precedence::Stashed;
        } else if !has(Precedence::Ordinary) {
            edge.precedence = Precedence::First;
        }
        self.nodes[id].inputs.insert(0, edge);
        self.nodes.push(relay);
        self.order.push(relay_id);
        self.set_unrouted_exchanges(relay_id, Exchange::Funnel);
    }
}

impl Node {
    fn follows_input(&self) -> bool {
        self.stage.parallelism == Parallelism::LikeInput
            && self.inputs.iter().all(|edge| edge.routing.is_none())
    }
}
