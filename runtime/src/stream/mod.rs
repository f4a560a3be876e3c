//! The fluent API. Each method adds a node to the environment's graph.

mod broadcast;
mod connect;
mod join;
mod keyed;
mod partition;
mod process;
mod time;
mod transform;
mod window;
mod window_functions;

use std::any::TypeId;
use std::fmt;
use std::sync::{Arc, MutexGuard};

use catchment_collect::{Misuse, Origin};
use catchment_core::OutputTag;
use catchment_core::plumbing::Operator;

pub use self::broadcast::BroadcastConnected;
pub use self::join::IntervalJoin;
pub use self::keyed::KeyedStream;
pub use self::window::WindowedStream;
use crate::Environment;
use crate::environment::State;
use crate::graph::{Edge, Node, Parallelism, Port, Setup, Side, SideOutput, Stage, blueprint};

/// A stream of records in a job that is being built.
///
/// Its methods consume it and add an operator or a sink; `clone` forks it. A function that is
/// passed to an operator is cloned once for each subtask. Nothing runs until the job is executed,
/// and then only what leads to a sink.
///
/// Neighbouring operators of equal parallelism run on one thread, with no queue between them.
/// Where the parallelism changes, records are dealt out in turn.
#[must_use = "a stream does nothing until it reaches a sink"]
pub struct DataStream<T> {
    pub(crate) env: Environment,
    /// Which of the environment's jobs it belongs to.
    generation: u64,
    pub(crate) edges: Vec<Edge<T>>,
}

impl<T: Send + 'static> DataStream<T> {
    /// Names the operator that produces this stream, for errors, metrics and the plan.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// env.from_data(["x"]).try_map(str::parse::<u8>).name("parse").for_each(drop);
    /// assert!(env.execute().unwrap_err().to_string().starts_with("`parse`"));
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn name(self, name: impl AsRef<str>) -> Self {
        let name = name.as_ref();
        self.configure("name", |stage| stage.rename(name));
        self
    }

    /// Sets the number of subtasks of the operator that produces this stream.
    ///
    /// ```
    /// # use catchment::{Environment, testing::assert_that};
    /// let subtasks = Environment::new().generate(|subtask, _| [subtask]).set_parallelism(3);
    /// assert_that(subtasks.execute_and_collect()?.try_to_vec()?).equals_in_any_order(0..3);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "setParallelism")]
    pub fn set_parallelism(self, parallelism: usize) -> Self {
        self.configure("set_parallelism", |stage| {
            stage.parallelism = Parallelism::Fixed(parallelism)
        });
        self
    }

    /// Sets the most records in a batch that the operator which produces this stream emits, in
    /// place of the [environment's](Environment::set_batch_size). Queues are counted in batches, so
    /// this bounds what a stream of records that own much memory holds in flight.
    #[track_caller]
    pub fn set_batch_size(self, records: usize) -> Self {
        self.configure("set_batch_size", |stage| stage.batch_size = Some(records));
        self
    }

    /// The records that the operator which produces this stream sends to `tag`. Call it once for
    /// each tag, and clone the result if need be.
    ///
    /// ```
    /// # use catchment::{Environment, OutputTag};
    /// const BAD: OutputTag<&str> = OutputTag::new("bad");
    ///
    /// let env = Environment::new();
    /// let numbers = env.from_data(["1", "x"]).flat_map_into(|text, out| match text.parse::<u8>() {
    ///     Ok(number) => out.push(number),
    ///     Err(_) => out.push_to(BAD, text),
    /// });
    /// let mut bad = numbers.side_output(BAD).collect_async();
    /// assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, [1]);
    /// assert_eq!(bad.try_to_vec()?, ["x"]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "getSideOutput")]
    pub fn side_output<S: Send + 'static>(&self, tag: OutputTag<S>) -> DataStream<S> {
        let (copier, id) = (Arc::default(), (tag.name(), TypeId::of::<S>()));
        let mut edges = Vec::new();
        self.with_producer("side_output", |index, node| {
            if !node.stage.has_side_outputs {
                return Err(Misuse::argument(
                    "the operator before it has no side outputs: it must directly follow one that \
                     can call push_to, or that was given side_output_late_data",
                ));
            }
            if node.sides.iter().any(|side| side.tag == id) {
                return Err(Misuse::argument(
                    "this side output is read already: clone that stream",
                ));
            }
            let typed = Box::new(SideOutput::<T>::new(tag, Arc::clone(&copier)));
            node.sides.push(Side { tag: id, typed });
            let from = Port { node: index, index: node.sides.len() };
            edges.push(Edge { from, copier, routing: None, timed: node.output_is_timed() });
            Ok(())
        });
        DataStream { env: self.env.clone(), generation: self.generation, edges }
    }

    /// The environment that the stream belongs to.
    #[doc(alias = "getExecutionEnvironment")]
    pub fn environment(&self) -> &Environment {
        &self.env
    }

    /// Adds a node that reads this stream. `make` gives the operator of each subtask.
    pub(crate) fn apply<U, O>(
        mut self,
        stage: Stage,
        make: impl FnMut(&mut Setup<'_>) -> O + Send + 'static,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        O: Operator<T, U> + Send + 'static,
    {
        let mut state = self.env.state();
        let stale = self.is_stale(&state, &stage.origin);
        let _stale_edges = stale.then(|| self.edges.split_off(0));
        let from = Port { node: state.graph.nodes.len(), index: 0 };
        let node =
            Node { stage, inputs: self.edges.iter().map(Edge::wire).collect(), sides: Vec::new() };
        let edge =
            Edge { from, copier: Arc::default(), routing: None, timed: node.output_is_timed() };
        state.graph.nodes.push(node);
        state.graph.blueprints.push(blueprint(self.edges, edge.copier.clone(), make));
        let generation = state.generation;
        drop(state);
        DataStream { env: self.env, generation, edges: vec![edge] }
    }

    /// Changes the stage of the operator that produces this stream.
    #[track_caller]
    pub(crate) fn configure(&self, method: &str, change: impl FnOnce(&mut Stage)) {
        self.with_producer(method, |_, node| {
            change(&mut node.stage);
            Ok(())
        });
    }

    #[track_caller]
    fn with_producer(
        &self,
        method: &str,
        visit: impl FnOnce(usize, &mut Node) -> Result<(), Misuse>,
    ) {
        let (mut state, origin) = (self.env.state(), Origin::here(method));
        if self.is_stale(&state, &origin) {
            return;
        }
        let visited = match self.edges[..] {
            [Edge { from: Port { node, index: 0 }, routing: None, .. }] => {
                visit(node, &mut state.graph.nodes[node])
            }
            _ => Err(Misuse::argument(
                "it must directly follow an operator, not a union, partitioning or side output",
            )),
        };
        visited.unwrap_or_else(|misuse| state.graph.refuse(misuse, origin));
    }

    /// Whether the stream's job was executed already. If so, using it dooms the next job, since it
    /// would otherwise go unnoticed.
    fn is_stale(&self, state: &MutexGuard<'_, State>, user: &Origin) -> bool {
        let stale = self.generation != state.generation;
        if stale {
            state.graph.refuse(Misuse::StaleStream, user.clone());
        }
        stale
    }
}

impl<T> DataStream<T> {
    /// A stream with no edges, which is what a source reads.
    pub(crate) fn nothing(env: &Environment) -> Self {
        let generation = env.state().generation;
        Self { env: env.clone(), generation, edges: Vec::new() }
    }
}

/// Forks the stream: both get every record.
impl<T: Clone> Clone for DataStream<T> {
    fn clone(&self) -> Self {
        Self { env: self.env.clone(), generation: self.generation, edges: self.edges.clone() }
    }
}

impl<T> fmt::Debug for DataStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataStream").field("environment", &self.env).finish_non_exhaustive()
    }
}
