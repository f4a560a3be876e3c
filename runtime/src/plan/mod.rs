//! The job as the user described it, checked and laid out.
//!
//! The fluent API appends stages to a [`Draft`]. Executing it checks them, runs the rewrite passes
//! in [`Graph::rewrite`], and gives a [`Plan`], which never changes and can be built any number of
//! times.

mod check;
mod edge;
mod factory;
mod halves;
mod layout;
mod lineage;
mod mermaid;
mod names;
#[cfg(feature = "checkpoints")]
mod persistence;
mod side_inputs;
mod stage;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use catchment_collect::{Failure, JobError, JobStatus, Misuse, Origin};

pub(crate) use self::edge::{Edge, Exchange, Port, PortId, RouteKind, Routing};
pub(crate) use self::factory::{Factory, RecordType, Setup};
pub(crate) use self::halves::{Half, Halves};
pub(crate) use self::lineage::Subtask;
pub(crate) use self::stage::{Keeps, Late, Order, Parallelism, Role, Stage, Timestamps, Yield};
use crate::job::{Job, StageId};
use crate::settings::Settings;

/// A stage and its place in the graph.
#[derive(Clone)]
pub(crate) struct Node {
    pub(crate) stage: Stage,
    pub(crate) inputs: Vec<Edge>,
    /// The main output and then the side outputs that have readers. A sink has none.
    pub(crate) ports: Vec<Port>,
    /// Its number of subtasks, once it is laid out.
    pub(crate) width: usize,
    /// How many ordered streams they carry. If that is fewer, they take turns: subtask `i` at stream
    /// `i % sequences`.
    pub(crate) sequences: usize,
    /// Set for a window that can run in halves. It is boxed since large nodes show in a simulation.
    pub(crate) halves: Option<Box<Halves>>,
    /// Set for the halves of one that does.
    pub(crate) half: Option<Half>,
    /// Whether its input begins at a restored watermark.
    pub(crate) has_floor: bool,
}

impl Node {
    pub(crate) fn new(stage: Stage, inputs: Vec<Edge>, ports: Vec<Port>) -> Self {
        Self {
            stage,
            inputs,
            ports,
            width: 0,
            sequences: 0,
            halves: None,
            half: None,
            has_floor: false,
        }
    }

    pub(crate) fn takes_turns(&self) -> bool {
        self.sequences < self.width
    }

    /// Whether each subtask reads the link that its one producer fills, with no channel between.
    pub(crate) fn reads_directly(&self) -> bool {
        matches!(&self.inputs[..], [edge] if edge.exchange == Exchange::Pointwise)
            && !self.stage.own_threads
            && !self.has_floor
    }

    pub(crate) fn input_is_timed(&self) -> bool {
        !self.inputs.is_empty() && self.inputs.iter().all(|edge| edge.timed)
    }

    pub(crate) fn output_is_timed(&self) -> bool {
        match self.stage.timestamps {
            Timestamps::Keeps | Timestamps::Needs => self.input_is_timed(),
            Timestamps::Assigns | Timestamps::Stamps => true,
            Timestamps::Drops => false,
        }
    }
}

/// The stages of a job and the edges between them, without the user's operators.
#[derive(Clone, Default)]
pub(crate) struct Graph {
    /// By id.
    pub(crate) nodes: Vec<Node>,
    /// The stages that count, each after those that it reads.
    pub(crate) order: Vec<StageId>,
}

impl Graph {
    /// Runs the rewrite passes. A pass may change edges and widths, add stages and leave some out of
    /// `order`, but a stage keeps its id.
    fn rewrite(&mut self, settings: &Settings) {
        self.number_default_names();
        self.put_side_inputs_first();
        self.lay_out(settings);
        self.fold_before_exchanges();
    }

    /// These stages and all that feed them, as a flag per stage.
    pub(crate) fn upstream_of(&self, stages: impl IntoIterator<Item = StageId>) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        stages.into_iter().for_each(|id| reached[id] = true);
        for &id in self.order.iter().rev() {
            if reached[id] {
                self.nodes[id].inputs.iter().for_each(|edge| reached[edge.from.stage] = true);
            }
        }
        reached
    }

    /// The stages that feed a sink. The others do not run.
    pub(crate) fn live_stages(&self) -> Vec<bool> {
        self.upstream_of(self.with_role(Role::Sink))
    }

    pub(crate) fn with_role(&self, role: Role) -> impl Iterator<Item = StageId> {
        self.order.iter().copied().filter(move |&id| self.nodes[id].stage.role == role)
    }

    pub(crate) fn port(&self, id: PortId) -> &Port {
        &self.nodes[id.stage].ports[id.index]
    }
}

/// The job that an environment is building.
#[derive(Default)]
pub(crate) struct Draft {
    /// First, so that the job is abandoned before its inputs close.
    pub(crate) job: Unstarted,
    pub(crate) graph: Graph,
    /// By stage id.
    factories: Vec<Factory>,
    /// The ids of the `CollectingSink`s that its streams end in.
    pub(crate) sinks: Vec<usize>,
    /// Whether an operator has counted its durations in the time unit.
    pub(crate) has_used_time_unit: bool,
}

/// A job that is abandoned if this is dropped before it has started.
#[derive(Default)]
pub(crate) struct Unstarted(pub(crate) Arc<Job>);

impl Drop for Unstarted {
    fn drop(&mut self) {
        if self.0.outcome.status() == JobStatus::Created {
            self.0.outcome.refuse(JobError::Abandoned);
        }
    }
}

impl Draft {
    pub(crate) fn add(&mut self, node: Node, factory: Factory) -> StageId {
        let id = self.graph.nodes.len();
        self.graph.nodes.push(node);
        self.graph.order.push(id);
        self.factories.push(factory);
        id
    }

    /// Dooms the job, and tells its readers at once.
    pub(crate) fn refuse(&self, misuse: Misuse, operator: Origin) {
        self.job.0.outcome.refuse(JobError::Invalid { misuse, operator: Some(operator) });
    }

    /// Takes the stages out of the draft, as a plan. No user code runs here.
    pub(crate) fn take_plan(&mut self, settings: &Settings) -> Result<Plan, JobError> {
        self.take_plan_after(settings, &mut |_| Ok(()))
    }

    /// The same, with one more pass before the others, which may refuse the job.
    pub(crate) fn take_plan_after(
        &mut self,
        settings: &Settings,
        pass: &mut dyn FnMut(&mut Graph) -> Result<(), JobError>,
    ) -> Result<Plan, JobError> {
        if let Some(error) = self.job.0.outcome.error() {
            return Err(error);
        }
        self.graph.check(settings)?;
        let mut graph = std::mem::take(&mut self.graph);
        let live = graph.live_stages();
        graph.order.retain(|&id| live[id]);
        pass(&mut graph)?;
        graph.rewrite(settings);
        let factories = std::mem::take(&mut self.factories);
        Ok(Plan { graph, factories, settings: settings.clone() })
    }
}

/// All that an attempt is built from.
pub(crate) struct Plan {
    pub(crate) graph: Graph,
    /// By stage id. The stages that a rewrite has added have none.
    pub(crate) factories: Vec<Factory>,
    pub(crate) settings: Settings,
}

impl Plan {
    /// Drops the plan's own copies of the user's functions, and so whatever they hold open.
    ///
    /// # Errors
    /// If that panics.
    pub(crate) fn release(self) -> Result<(), JobError> {
        let mut result = Ok(());
        for (node, factory) in self.graph.nodes.into_iter().zip(self.factories) {
            result = result.and(drop_guarded(node.stage.origin.clone(), (factory, node)));
        }
        result
    }

    /// The same for only the stages that reach no sink, in a plan that is kept for later attempts.
    /// An input among them would stay open, and block its sender.
    #[cfg(feature = "checkpoints")]
    pub(crate) fn release_unused(&mut self) -> Result<(), JobError> {
        let (mut result, live) = (Ok(()), self.graph.live_stages());
        for (id, factory) in self.factories.iter_mut().enumerate().filter(|&(id, _)| !live[id]) {
            let none = Factory::Operator(Box::new(|_| unreachable!("it is in no attempt")));
            let origin = self.graph.nodes[id].stage.origin.clone();
            result = result.and(drop_guarded(origin, std::mem::replace(factory, none)));
        }
        result
    }
}

fn drop_guarded(origin: Origin, functions: impl Sized) -> Result<(), JobError> {
    let dropped = catch_unwind(AssertUnwindSafe(|| drop(functions)));
    dropped.map_err(|panic| Failure::from_panic(origin, 0, &*panic).into())
}
