//! What streams do to the draft, whatever their records. It is not generic, so a program does not
//! compile it again for each of its record types.

use std::convert::Infallible;

use catchment_collect::{Misuse, Origin};

use crate::environment::JobBuilder;
use crate::exchange::{Precedence, erase_copy};
use crate::job::StageId;
use crate::plan::{Edge, Factory, Halves, Node, Port, PortId, RecordType, Routing, Stage};
use crate::{DataStream, Environment};

/// A stream whose record type is set aside.
pub(crate) type Untyped = DataStream<Infallible>;

impl Untyped {
    /// A stream with no edges, which is what a source reads.
    pub(crate) fn nothing(env: &Environment) -> Self {
        let generation = env.lock().generation;
        Self::from_parts(env, generation, &[])
    }

    pub(super) fn from_parts(env: &Environment, generation: u64, edges: &[Edge]) -> Self {
        Self { env: env.clone(), generation, edges: edges.to_vec(), erase_copy }
    }

    /// Adds a stage that reads this stream and emits `records`, unless it is a sink.
    pub(crate) fn add_untyped(
        mut self,
        stage: Stage,
        factory: Factory,
        records: Option<RecordType>,
    ) -> Self {
        let mut builder = self.env.lock();
        let is_stale = self.is_stale(&builder, &stage.origin);
        // Their key functions are dropped outside the lock.
        let _stale_edges = is_stale.then(|| self.edges.split_off(0));
        let node = Node::new(stage, self.edges, Vec::from_iter(records.map(Port::main)));
        let is_side_input = |edge: &Edge| edge.precedence == Precedence::First;
        let stays_side_input = !node.inputs.is_empty() && node.inputs.iter().all(is_side_input);
        let timed = node.output_is_timed();
        let mut edge =
            Edge::new(PortId { stage: builder.draft.add(node, factory), index: 0 }, timed);
        if stays_side_input {
            edge.precedence = Precedence::First;
        }
        let generation = builder.generation;
        drop(builder);
        Self { generation, edges: vec![edge], ..self }
    }

    #[track_caller]
    pub(super) fn unite(mut self, mut other: Self) -> Self {
        let origin = Origin::here("union");
        if !self.env.is(&other.env) {
            for env in [&self.env, &other.env] {
                env.lock().draft.refuse(Misuse::ForeignStream, origin.clone());
            }
        } else if ![&self, &other].iter().any(|stream| stream.is_stale(&self.env.lock(), &origin)) {
            self.edges.append(&mut other.edges);
        }
        self
    }

    pub(super) fn with_routing(mut self, routing: Routing) -> Self {
        for edge in &mut self.edges {
            let is_first = edge.routing.replace(routing.clone()).is_none();
            edge.is_routed_already &= is_first;
        }
        self
    }

    /// Tells the producer, which is a window, how it can run in halves.
    pub(super) fn set_halves(self, mut halves: Option<Halves>) {
        self.visit_producer("window", &mut |_, node| {
            node.halves = halves.take().map(Box::new);
            Ok(())
        });
    }

    /// Gives the producer a side output, and returns the edges that read it.
    #[track_caller]
    pub(super) fn add_side_output(self, port: Port) -> Vec<Edge> {
        let mut edges = Vec::new();
        self.visit_producer("side_output", &mut |stage, node| {
            if !node.stage.has_side_outputs {
                return Err(Misuse::NoSideOutputs);
            }
            let is_same = |other: &Port| {
                port.side.as_ref().is_some_and(|(name, _)| other.is_side(name, port.records.id))
            };
            if node.ports.iter().any(is_same) {
                return Err(Misuse::SideOutputReused);
            }
            edges
                .push(Edge::new(PortId { stage, index: node.ports.len() }, node.output_is_timed()));
            node.ports.push(port.clone());
            Ok(())
        });
        edges
    }

    #[track_caller]
    pub(super) fn visit_producer(
        self,
        method: &str,
        visit: &mut dyn FnMut(StageId, &mut Node) -> Result<(), Misuse>,
    ) {
        let origin = Origin::here(method);
        let mut builder = self.env.lock();
        if self.is_stale(&builder, &origin) {
            return;
        }
        let visited = match self.edges[..] {
            [Edge { from: PortId { stage, index: 0 }, routing: None, .. }] => {
                visit(stage, &mut builder.draft.graph.nodes[stage])
            }
            _ => Err(Misuse::NotAnOperator),
        };
        visited.unwrap_or_else(|misuse| builder.draft.refuse(misuse, origin));
    }

    /// Whether the stream's job was executed already. If so, using it dooms the next job, since it
    /// would otherwise go unnoticed.
    fn is_stale(&self, builder: &JobBuilder, user: &Origin) -> bool {
        let is_stale = self.generation != builder.generation;
        if is_stale {
            builder.draft.refuse(Misuse::StaleStream, user.clone());
        }
        is_stale
    }
}
