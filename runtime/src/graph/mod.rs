//! The job as the user built it, and how it becomes workers.
//!
//! The fluent API appends [`Node`]s, so they are in topological order. `layout` checks them and
//! settles each one's parallelism. `assembly` then goes from the sinks back to the sources, and
//! has each node's typed `blueprint` add its tasks to the workers.

mod assembly;
mod blueprint;
mod layout;
mod lineage;
mod mermaid;
mod stage;

use std::any::{Any, TypeId};

use catchment_collect::engine::Job;
use catchment_collect::{JobError, JobStatus, Misuse, Origin};

pub(crate) use assembly::{Assembled, Setup};
pub(crate) use blueprint::{Edge, Routing, SideOutput, blueprint};
pub(crate) use stage::{Parallelism, Role, Stage, Timestamps};

pub(crate) struct Graph {
    pub(crate) job: Job,
    pub(crate) nodes: Vec<Node>,
    /// One per node: the part that knows the record types.
    pub(crate) blueprints: Vec<Box<dyn blueprint::Blueprint>>,
    /// The ids of the `CollectingSink`s that its streams end in.
    pub(crate) sinks: Vec<usize>,
}

/// A source, operator or sink.
pub(crate) struct Node {
    pub(crate) stage: Stage,
    pub(crate) inputs: Vec<Wire>,
    /// Its side outputs that have readers. Side `i` is port `i + 1`.
    pub(crate) sides: Vec<Side>,
}

pub(crate) struct Side {
    pub(crate) tag: (&'static str, TypeId),
    /// A [`SideOutput`] of the node's output type.
    pub(crate) typed: Box<dyn Any + Send>,
}

/// An output of a node. Port 0 is the main one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Port {
    pub(crate) node: usize,
    pub(crate) index: usize,
}

/// A routing's name in the plan, and its type.
type RouteKind = (&'static str, TypeId);

/// An [`Edge`] without its record type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wire {
    pub(crate) from: Port,
    /// The routing that the user chose.
    pub(crate) routing: Option<RouteKind>,
    pub(crate) timed: bool,
}

impl Graph {
    pub(crate) fn new() -> Self {
        Self { job: Job::new(), nodes: Vec::new(), blueprints: Vec::new(), sinks: Vec::new() }
    }

    /// Dooms the job, and tells its readers at once.
    pub(crate) fn refuse(&self, misuse: Misuse, operator: Origin) {
        self.job.refuse(JobError::Invalid { misuse, operator: Some(operator) });
    }

    /// These nodes and all that feed them, as a flag per node.
    pub(crate) fn upstream_of(&self, nodes: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let mut reached = vec![false; self.nodes.len()];
        nodes.into_iter().for_each(|node| reached[node] = true);
        for (index, node) in self.nodes.iter().enumerate().rev() {
            if reached[index] {
                node.inputs.iter().for_each(|wire| reached[wire.from.node] = true);
            }
        }
        reached
    }

    /// The nodes that feed a sink. The others do not run.
    pub(crate) fn live_nodes(&self) -> Vec<bool> {
        let is_sink = |&node: &usize| self.nodes[node].stage.role == Role::Sink;
        self.upstream_of((0..self.nodes.len()).filter(is_sink))
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        if self.job.lifecycle().status() == JobStatus::Created {
            self.job.refuse(JobError::Abandoned);
        }
    }
}
