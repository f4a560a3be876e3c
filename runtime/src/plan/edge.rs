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
    /// Whether the producer's subtasks got the records by this very routing.
    pub(crate) is_routed_already: bool,
    pub(crate) timed: bool,
    pub(crate) precedence: Precedence,
    /// Chosen when the graph is laid out.
    pub(crate) exchange: Exchange,
}

impl Edge {
    pub(crate) fn new(from: PortId, timed: bool) -> Self {
        let (precedence, exchange) = (Precedence::Ordinary, Exchange::Routed);
        Self {
            from,
            routing: None,
            copy: None,
            is_routed_already: false,
            timed,
            precedence,
            exchange,
        }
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
    /// Each feeds all: by the edge's routing, or else runs of records in rotation.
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
        Self::boxed(kind, TypeId::of::<R>(), Box::new(move |sender| router(make(sender))))
    }

    fn boxed(kind: RouteKind, id: TypeId, make: MakeRouter) -> Self {
        Self { kind, id, make: Arc::new(Mutex::new(make)) }
    }

    /// The same routing for another record type, to which `adapt` fits each router.
    pub(crate) fn adapted<A: Fn(BoxedRouter) -> BoxedRouter + Send + 'static>(
        self,
        adapt: A,
    ) -> Self {
        Self::boxed(
            self.kind,
            TypeId::of::<A>(),
            Box::new(move |sender| adapt(self.router(sender))),
        )
    }

    pub(crate) fn router(&self, sender: usize) -> BoxedRouter {
        (self.make.lock())(sender)
    }
}

/// The subtasks that carry one ordered stream, in the order of their turns: every `stride`-th of
/// `width`. The `first` shares a worker with the dealer and comes last, so that the others are at
/// work when it starts.
fn turn_order(first: usize, stride: usize, width: usize) -> impl Iterator<Item = usize> {
    (first + stride..width).step_by(stride).chain([first])
}

impl Graph {
    /// The subtasks of `to` that `sender` feeds through `edge`, in the order in which it numbers them.
    pub(crate) fn receivers(&self, edge: &Edge, to: &Node, sender: usize) -> Vec<usize> {
        match edge.exchange {
            Exchange::Pointwise => vec![sender],
            Exchange::Routed => (0..to.width).collect(),
            Exchange::Deal => turn_order(sender, to.sequences, to.width).collect(),
            Exchange::Funnel => vec![sender % self.nodes[edge.from.stage].sequences % to.width],
        }
    }

    /// The ordered streams that reach `receiver` through `edge`, each as its senders in turn order.
    pub(crate) fn senders(
        &self,
        edge: &Edge,
        to: &Node,
        receiver: usize,
    ) -> impl Iterator<Item = impl Iterator<Item = usize> + use<>> + use<> {
        let Node { width, sequences, .. } = self.nodes[edge.from.stage];
        // Each stream's first sender, and how far apart its senders are.
        let (firsts, stride) = match edge.exchange {
            Exchange::Pointwise => ((receiver..width).step_by(width), width),
            Exchange::Routed => ((0..sequences).step_by(1), sequences),
            Exchange::Deal => ((receiver % to.sequences..width).step_by(width), width),
            Exchange::Funnel => ((receiver..sequences).step_by(to.width), sequences),
        };
        firsts.map(move |first| turn_order(first, stride, width))
    }
}
