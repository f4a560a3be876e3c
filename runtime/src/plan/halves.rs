//! The pass that has windows fold their records before the exchange.

use std::sync::Arc;

use catchment_collect::engine::sync::Mutex;

use super::{Edge, Exchange, Graph, Node, Port, PortId, RecordType, Routing, Stage};

use crate::job::StageId;
use crate::settings::Settings;
use crate::task::BoxedOperator;

/// The most partial results that a sender holds: a few megabytes of them.
const MAX_PARTIALS: usize = 1 << 16;
/// So few in a simulation that a small job also fills its table, and stops and starts folding.
const SIMULATED_PARTIALS: usize = 32;

/// A stage's part in a window that is split in two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Half {
    /// It folds one input of the window with this id, on the sender's subtasks.
    Early(StageId),
    /// It is that window, and reads what its early halves emit.
    Merging,
}

/// Makes an early half that holds so many partial results.
type MakeEarly = Box<dyn Fn(usize) -> BoxedOperator + Send>;
type MakeMerging = Box<dyn Fn() -> BoxedOperator + Send>;

/// How a window can run in halves. The locks are there because a function need not be `Sync`.
#[derive(Clone)]
pub(crate) struct Halves {
    /// What travels between them.
    parts: RecordType,
    early: Arc<Mutex<MakeEarly>>,
    /// What takes the place of the window's routing and operator, unless the parts are plain records.
    merging: Option<(Routing, Arc<Mutex<MakeMerging>>)>,
}

impl Halves {
    pub(crate) fn new(
        parts: RecordType,
        early: MakeEarly,
        merging: Option<(Routing, MakeMerging)>,
    ) -> Self {
        let merging = merging.map(|(routing, make)| (routing, Arc::new(Mutex::new(make))));
        Self { parts, early: Arc::new(Mutex::new(early)), merging }
    }
}

impl Node {
    /// The routing of one of its inputs.
    pub(crate) fn routing<'a>(&'a self, edge: &'a Edge) -> Option<&'a Routing> {
        let halves = self.halves.as_ref().filter(|_| self.half == Some(Half::Merging));
        let merging = halves.and_then(|halves| halves.merging.as_ref());
        merging.map_or(edge.routing.as_ref(), |(routing, _)| Some(routing))
    }
}

impl Graph {
    /// Puts an early half behind each input of the windows that gain by it. It runs after the
    /// layout, whose widths and turns it leaves as they are.
    pub(super) fn fold_before_exchanges(&mut self) {
        for id in self.order.clone() {
            let node = &self.nodes[id];
            let Some(parts) = node.halves.as_ref().map(|halves| halves.parts) else { continue };
            let is_sound = node.inputs.iter().all(|edge| self.knows_its_marks(edge.from.stage));
            if is_sound && self.gains_by_halves(node) {
                (0..node.inputs.len()).for_each(|index| self.add_early_half(id, index, parts));
                self.nodes[id].half = Some(Half::Merging);
            }
        }
    }

    /// Makes the operator of a stage that is one half of a window, unless its factory is to.
    pub(crate) fn make_half(&self, id: StageId, settings: &Settings) -> Option<BoxedOperator> {
        let most = if settings.mode.is_simulated() { SIMULATED_PARTIALS } else { MAX_PARTIALS };
        let halves = |window: StageId| self.nodes[window].halves.as_ref();
        Some(match self.nodes[id].half? {
            Half::Early(window) => (halves(window)?.early.lock())(most),
            Half::Merging => (halves(id)?.merging.as_ref()?.1.lock())(),
        })
    }

    /// Folding takes a little longer than routing, so fewer senders than receivers had better route,
    /// unless the records own memory. That is slow to free on another thread.
    fn gains_by_halves(&self, window: &Node) -> bool {
        let gains = |edge: &Edge| {
            self.nodes[edge.from.stage].width >= window.width
                || self.port(edge.from).records.owns_heap
        };
        let crosses = |edge: &Edge| edge.exchange == Exchange::Routed;
        window.inputs.iter().all(gains) && window.inputs.iter().any(crosses)
    }

    /// Whether each subtask of a stage sees all the marks that can make its records late. One that
    /// takes turns misses idleness between them, and what a second input tells the others first.
    pub(crate) fn knows_its_marks(&self, id: StageId) -> bool {
        let is_doubtful = |(node, is_upstream): (&Node, bool)| {
            let Stage { may_idle, can_be_marked_idle, has_rules, .. } = node.stage;
            is_upstream && (may_idle || can_be_marked_idle || has_rules)
        };
        !self.nodes[id].takes_turns()
            || !self.nodes.iter().zip(self.upstream_of([id])).any(is_doubtful)
    }

    fn add_early_half(&mut self, window: StageId, index: usize, parts: RecordType) {
        let id = self.nodes.len();
        let origin = self.nodes[window].stage.origin.clone();
        let edge = &mut self.nodes[window].inputs[index];
        let mut input = Edge::new(edge.from, edge.timed);
        input.copy = edge.copy.take();
        input.exchange = Exchange::Pointwise;
        edge.from = PortId { stage: id, index: 0 };

        let sender = &self.nodes[input.from.stage];
        let stage = Stage { batch_size: sender.stage.batch_size, ..Stage::at(origin) };
        let mut early = Node::new(stage, vec![input], vec![Port::main(parts)]);
        (early.width, early.sequences) = (sender.width, sender.sequences);
        early.half = Some(Half::Early(window));
        self.nodes.push(early);
        let position = self.order.iter().position(|&other| other == window);
        self.order.insert(position.expect("the window is in the order"), id);
    }
}
