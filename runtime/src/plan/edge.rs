//! What joins two stages.

use std::any::TypeId;
use std::sync::Arc;

use catchment_collect::engine::sync::Mutex;
use catchment_core::plumbing::Route;

use super::{Graph, Node, RecordType};
use crate::exchange::{BoxedRouter, CopyBatch, Precedence, router};
use crate::job::StageId;
use crate::task::SideBatch;

/// An output of a stage. Index 0 is the main one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PortId {
    pub(crate) stage: StageId,
    pub(crate) index: usize,
}

#[derive(Clone)]
pub(crate) struct Port {
    pub(crate) records: RecordType,
    /// Set for a side output.
    pub(crate) side: Option<(&'static str, SideBatch)>,
}

impl Port {
    pub(crate) fn main(records: RecordType) -> Self {
        Self { records, side: None }
    }

    /// Whether it is the side output of this name and type.
    pub(crate) fn is_side(&self, name: &str, id: TypeId) -> bool {
        self.records.id == id && self.side.as_ref().is_some_and(|(own, _)| *own == name)
    }
}

/// One of the flows that make up a stream. A union has several.
#[derive(Clone)]
pub(crate) struct Edge {
    pub(crate) from: PortId,
    /// The routing that the user chose.
    pub(crate) routing: Option<Routing>,
    /// Set on the edges of a cloned stream, so one of any two readers of a port has it.
    pub(crate) copy: Option<CopyBatch>,
    pub(crate) timed: bool,
    pub(crate) precedence: Precedence,
    /// Chosen when the graph is laid out.
    pub(crate) exchange: Exchange,
}

impl Edge {
    pub(crate) fn new(from: PortId, timed: bool) -> Self {
        let (precedence, exchange) = (Precedence::Ordinary, Exchange::Routed);
        Self { from, routing: None, copy: None, timed, precedence, exchange }
    }

    pub(crate) fn route_kind(&self) -> Option<RouteKind> {
        self.routing.as_ref().map(|routing| routing.kind)
    }
}

/// Which subtasks of an edge's two stages are joined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exchange {
    /// Subtask `i` feeds subtask `i`.
    Pointwise,
    /// Each feeds all, record by record: by the edge's routing, or else in rotation.
    Routed,
    /// Each feeds a group of its own, in turns.
    Deal,
    /// Each ordered stream feeds one subtask, which puts its turns back in order.
    Funnel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RouteKind {
    Hash,
    Broadcast,
    Rebalance,
}

type MakeRouter = Box<dyn Fn(usize) -> BoxedRouter + Send>;

/// Makes the router of each sending subtask.
#[derive(Clone)]
pub(crate) struct Routing {
    pub(crate) kind: RouteKind,
    /// The type of the route.
    #[cfg_attr(not(feature = "timely"), expect(dead_code))]
    pub(crate) id: TypeId,
    /// The lock is there because a key function need not be `Sync`.
    make: Arc<Mutex<MakeRouter>>,
}

impl Routing {
    pub(crate) fn new<T: Send + 'static, R: Route<T> + Send + 'static>(
        kind: RouteKind,
        make: impl Fn(usize) -> R + Send + 'static,
    ) -> Self {
        let make: MakeRouter = Box::new(move |sender| router(make(sender)));
        Self { kind, id: TypeId::of::<R>(), make: Arc::new(Mutex::new(make)) }
    }

    /// The same routing for another record type, to which `adapt` fits each router.
    pub(crate) fn adapted<A: Fn(BoxedRouter) -> BoxedRouter + Send + 'static>(
        self,
        adapt: A,
    ) -> Self {
        let kind = self.kind;
        let make: MakeRouter = Box::new(move |sender| adapt(self.router(sender)));
        Self { kind, id: TypeId::of::<A>(), make: Arc::new(Mutex::new(make)) }
    }

    pub(crate) fn router(&self, sender: usize) -> BoxedRouter {
        (self.make.lock())(sender)
    }
}

impl Node {
    /// The subtasks that carry one ordered stream, in the order of their turns. The one that shares
    /// a worker with the dealer comes last, so that the others are at work when it starts.
    pub(crate) fn turn_order(&self, sequence: usize) -> Vec<usize> {
        (sequence..self.width).step_by(self.sequences).skip(1).chain([sequence]).collect()
    }
}

impl Graph {
    /// The subtasks of `to` that `sender` feeds through `edge`, in the order in which it numbers them.
    pub(crate) fn receivers(&self, edge: &Edge, to: &Node, sender: usize) -> Vec<usize> {
        match edge.exchange {
            Exchange::Pointwise => vec![sender],
            Exchange::Routed => (0..to.width).collect(),
            Exchange::Deal => to.turn_order(sender),
            Exchange::Funnel => vec![sender % self.nodes[edge.from.stage].sequences % to.width],
        }
    }

    /// The ordered streams that reach `receiver` through `edge`, each as its senders in turn order.
    pub(crate) fn senders(&self, edge: &Edge, to: &Node, receiver: usize) -> Vec<Vec<usize>> {
        let from = &self.nodes[edge.from.stage];
        let in_turns = |sequence| from.turn_order(sequence);
        match edge.exchange {
            Exchange::Pointwise if receiver >= from.width => Vec::new(),
            Exchange::Pointwise => vec![vec![receiver]],
            Exchange::Routed => (0..from.sequences).map(in_turns).collect(),
            Exchange::Deal => vec![vec![receiver % to.sequences]],
            Exchange::Funnel => {
                (receiver..from.sequences).step_by(to.width).map(in_turns).collect()
            }
        }
    }
}
