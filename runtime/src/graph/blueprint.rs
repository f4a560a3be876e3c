//! The typed half of a node: its operator's factory, and the tasks that carry its records.

use std::any::TypeId;
use std::sync::{Arc, Mutex, OnceLock};

use catchment_core::OutputTag;
use catchment_core::plumbing::{Batch, InTurn, Operator, Resolution, Route};

use super::assembly::{Assembly, Setup};
use super::{Port, Role, RouteKind, Wire};
use crate::util::{Apart, lock};
use crate::worker::{
    BoxedOperator, BoxedRoute, Channel, CopyBatch, Fork, Gather, LinkId, OperatorTask, Scatter,
    SideLink, Wiring,
};

/// How batches of a port are copied. It is set when its stream is first cloned.
pub(crate) type Copier<T> = Arc<OnceLock<CopyBatch<T>>>;

/// One of the flows that make up a stream. A union has several.
pub(crate) struct Edge<T> {
    pub(crate) from: Port,
    pub(crate) copier: Copier<T>,
    pub(crate) routing: Option<Routing<T>>,
    pub(crate) timed: bool,
}

impl<T> Edge<T> {
    pub(crate) fn wire(&self) -> Wire {
        let routing = self.routing.as_ref().map(|routing| routing.kind);
        Wire { from: self.from, routing, timed: self.timed }
    }
}

impl<T: Clone> Clone for Edge<T> {
    fn clone(&self) -> Self {
        self.copier.get_or_init(|| Batch::extend_from);
        Self { copier: self.copier.clone(), routing: self.routing.clone(), ..*self }
    }
}

type MakeRoute<T> = dyn FnMut(usize) -> BoxedRoute<T> + Send;

/// Makes the [`Route`] of each sending subtask.
pub(crate) struct Routing<T> {
    kind: RouteKind,
    make: Arc<Mutex<MakeRoute<T>>>,
}

impl<T> Routing<T> {
    pub(crate) fn new<R: Route<T> + Send + 'static>(
        name: &'static str,
        mut make: impl FnMut(usize) -> R + Send + 'static,
    ) -> Self {
        let make = move |sender| Box::new(Apart(make(sender))) as BoxedRoute<T>;
        Self { kind: (name, TypeId::of::<R>()), make: Arc::new(Mutex::new(make)) }
    }

    /// The same routing for another record type, to which `adapt` fits each route.
    pub(crate) fn adapted<U, R: Route<U> + Send + 'static>(
        self,
        adapt: impl Fn(BoxedRoute<T>) -> R + Send + 'static,
    ) -> Routing<U>
    where
        T: 'static,
    {
        Routing::new(self.kind.0, move |sender| adapt(lock(&self.make)(sender)))
    }
}

impl<T> Clone for Routing<T> {
    fn clone(&self) -> Self {
        Self { kind: self.kind, make: self.make.clone() }
    }
}

type ConnectSide<Out> = dyn Fn(Port, &mut Assembly<'_>) -> Vec<SideLink<Out>> + Send;

/// Connects a side output of an operator whose main output is `Out`.
pub(crate) struct SideOutput<Out>(Box<ConnectSide<Out>>);

impl<Out: 'static> SideOutput<Out> {
    pub(crate) fn new<S: Send + 'static>(tag: OutputTag<S>, copier: Copier<S>) -> Self {
        Self(Box::new(move |port, assembly| {
            let links = connect_port(port, &copier, assembly);
            links.into_iter().map(|link| SideLink::new(tag, link)).collect()
        }))
    }
}

pub(crate) trait Blueprint: Send {
    /// Adds the tasks of `node`, last first.
    fn build(self: Box<Self>, node: usize, assembly: &mut Assembly<'_>);
}

pub(crate) fn blueprint<In, Out, O>(
    inputs: Vec<Edge<In>>,
    copier: Copier<Out>,
    mut make: impl FnMut(&mut Setup<'_>) -> O + Send + 'static,
) -> Box<dyn Blueprint>
where
    In: Send + 'static,
    Out: Send + 'static,
    O: Operator<In, Out> + Send + 'static,
{
    // Boxing here compiles all that follows once per pair of record types, not once per closure.
    Box::new(Typed { inputs, copier, make: Box::new(move |setup| Box::new(Apart(make(setup)))) })
}

type MakeOperator<In, Out> = dyn FnMut(&mut Setup<'_>) -> BoxedOperator<In, Out> + Send;

struct Typed<In, Out> {
    inputs: Vec<Edge<In>>,
    copier: Copier<Out>,
    make: Box<MakeOperator<In, Out>>,
}

impl<In: Send + 'static, Out: Send + 'static> Blueprint for Typed<In, Out> {
    fn build(mut self: Box<Self>, index: usize, assembly: &mut Assembly<'_>) {
        let (node, settings) = (&assembly.nodes[index], assembly.settings);
        let main = connect_port(Port { node: index, index: 0 }, &self.copier, assembly);
        let mut sides = Vec::new();
        for (side, port) in node.sides.iter().zip(1..) {
            let side: &SideOutput<Out> = side.typed.downcast_ref().expect("made by this stream");
            sides.push(side.0(Port { node: index, index: port }, assembly).into_iter());
        }

        let inputs = assembly.links::<In>(index);
        let (origin, subtasks) = (&node.stage.origin, inputs.len());
        let batch_size = node.stage.batch_size::<Out>(settings);
        let (mut needs, mut timestamps) = (Resolution::none(), None);
        for (subtask, &input) in inputs.iter().enumerate() {
            assembly.subtask = subtask;
            let feeders = &mut assembly.feeders;
            let mut operator = (self.make)(&mut Setup {
                subtask,
                subtasks,
                origin,
                mode: settings.mode,
                batch_size,
                feeders,
            });
            needs = operator.resolve(&assembly.resolutions[index]);
            timestamps = operator.timestamp_resolution();
            let wiring = Wiring {
                node: index,
                #[cfg(feature = "tracing")]
                origin: origin.clone(),
                role: node.stage.role,
                subtask,
                subtasks,
                input,
                output: main.get(subtask).copied(),
                batch_size: settings.batch_size::<In>().min(batch_size),
                probe: assembly.probes[index][subtask].clone(),
                sources: assembly.sources_of((index, subtask)),
            };
            let sides = sides.iter_mut().filter_map(Iterator::next).collect();
            let kit = assembly.kit(index, subtask);
            kit.links[input].ended = node.stage.role == Role::Source;
            kit.prepend(origin, subtask, OperatorTask::new(operator, wiring, sides));
        }

        assembly.cares[index] = !needs.is_none();
        for wire in &node.inputs {
            let upstream = &mut assembly.resolutions[wire.from.node];
            *upstream = needs.clone().union(upstream);
        }
        connect_inputs(index, &self.inputs, inputs, timestamps, assembly);
    }
}

/// The link that each subtask writes `port` to, with a fork behind it if the port has several
/// readers. There are none if it has no reader.
fn connect_port<T: Send + 'static>(
    port: Port,
    copier: &Copier<T>,
    assembly: &mut Assembly<'_>,
) -> Vec<LinkId> {
    let mut readers = assembly.take_readers(port);
    if readers.len() < 2 {
        return readers.pop().unwrap_or_default();
    }
    let copy = *copier.get().expect("only a cloned stream has two readers");
    let (origin, links) = (&assembly.nodes[port.node].stage.origin, assembly.links::<T>(port.node));
    for (subtask, &input) in links.iter().enumerate() {
        let branches = readers.iter().map(|links| links[subtask]);
        assembly.kit(port.node, subtask).prepend(origin, subtask, Fork::new(input, branches, copy));
    }
    links
}

/// Feeds `links`, one for each subtask of a node, from its edges. `timestamps` says which of them
/// the node can tell apart.
fn connect_inputs<T: Send + 'static>(
    index: usize,
    edges: &[Edge<T>],
    links: Vec<LinkId>,
    timestamps: Option<Resolution>,
    assembly: &mut Assembly<'_>,
) {
    let (node, width, settings) = (&assembly.nodes[index], links.len(), assembly.settings);
    let pointwise = |edge: &Edge<T>| node.is_pointwise(&edge.wire(), &assembly.widths, width);
    let pointwise: Vec<bool> = edges.iter().map(pointwise).collect();
    match edges {
        [] => return,
        [edge] if pointwise[0] && !node.stage.own_threads => {
            return assembly.read(edge.from, links);
        }
        _ => {}
    }

    // A panic in a key function is blamed on the operator that the key is for.
    let origin = &node.stage.origin;
    let mut inboxes: Vec<Vec<Arc<Channel<T>>>> = vec![Vec::new(); width];
    let mut scatters = Vec::new();
    for (edge, pointwise) in edges.iter().zip(pointwise) {
        let inputs = assembly.links::<T>(edge.from.node);
        let batch_size = assembly.nodes[edge.from.node].stage.batch_size::<T>(settings);
        for (sender, &input) in inputs.iter().enumerate() {
            let receivers = if pointwise { sender..sender + 1 } else { 0..width };
            let peers = if pointwise { 1 } else { width.max(inputs.len()) };
            let channels = receivers.map(|receiver| {
                let ends =
                    [assembly.worker(edge.from.node, sender), assembly.worker(index, receiver)];
                let wakers =
                    (ends[0] != ends[1]).then(|| ends.map(|end| assembly.kits[end].waker()));
                let channel = Arc::new(Channel::new(settings.queue_capacity(peers), wakers));
                inboxes[receiver].push(channel.clone());
                channel
            });
            let route = match &edge.routing {
                Some(routing) => lock(&routing.make)(sender),
                None => Box::new(Apart(InTurn(sender))),
            };
            let scatter =
                Scatter::new(input, route, channels.collect(), batch_size, timestamps.clone());
            scatters.push((edge.from.node, sender, scatter));
        }
        assembly.read(edge.from, inputs);
    }
    for (subtask, (channels, output)) in inboxes.into_iter().zip(links).enumerate() {
        let gather = Gather::new(channels, output, node.input_is_timed());
        assembly.kit(index, subtask).prepend(origin, subtask, gather);
    }
    for (from, sender, scatter) in scatters.into_iter().rev() {
        assembly.kit(from, sender).prepend(origin, sender, scatter);
    }
}
