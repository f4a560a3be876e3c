//! Checking a graph, and settling each node's parallelism and each edge's shape.

use catchment_collect::{JobError, Misuse};

use super::{Graph, Node, Parallelism, Timestamps, Wire};
use crate::Environment;
use crate::settings::Settings;

const MAX_QUEUE_CAPACITY: usize = 1024;

impl Graph {
    /// Every node's number of subtasks.
    pub(super) fn widths(&self, settings: &Settings) -> Vec<usize> {
        let mut widths: Vec<usize> = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            let widest = node.inputs.iter().map(|wire| widths[wire.from.node]).max();
            widths.push(match node.stage.parallelism {
                Parallelism::Fixed(width) => width,
                _ => widest.filter(|_| node.follows_input()).unwrap_or(settings.parallelism),
            });
        }
        widths
    }

    /// Dooms a job that cannot run as one share of many: one with anything but its first source,
    /// forward edges and the routing that the shares were partitioned by.
    #[cfg(feature = "timely")]
    pub(crate) fn refuse_exchanges(&self, settings: &Settings, partitioning: std::any::TypeId) {
        let moves = |wire: &Wire| wire.routing.is_some_and(|(_, kind)| kind != partitioning);
        let nodes = self.nodes.iter().zip(self.widths(settings)).zip(self.live_nodes()).skip(1);
        for ((node, width), _) in nodes.filter(|&(_, live)| live) {
            // A stage that the user made single expects to see all the records.
            let single = matches!(node.stage.parallelism, Parallelism::Fixed(_));
            if single || width != 1 || node.inputs.is_empty() || node.inputs.iter().any(moves) {
                return self.refuse(Misuse::NeedsRepartition, node.stage.origin.clone());
            }
        }
    }

    /// Finds the first mistake in the job.
    pub(super) fn check(&self, settings: &Settings, live: &[bool]) -> Result<(), JobError> {
        if let Some(error) = self.job.lifecycle().error() {
            return Err(error);
        }
        let of_job = |misuse| JobError::Invalid { misuse, operator: None };
        check_settings(settings).map_err(of_job)?;
        if !live.contains(&true) {
            return Err(of_job(Misuse::NoSink));
        }
        self.nodes.iter().try_for_each(|node| {
            let operator = || Some(node.stage.origin.clone());
            node.check().map_err(|misuse| JobError::Invalid { misuse, operator: operator() })
        })
    }
}

impl Node {
    fn follows_input(&self) -> bool {
        self.stage.parallelism == Parallelism::LikeInput
            && self.inputs.iter().all(|wire| wire.routing.is_none())
    }

    /// Whether subtask `i` at the start of `wire` feeds only subtask `i` of this node, which has
    /// `width` of them.
    pub(super) fn is_pointwise(&self, wire: &Wire, widths: &[usize], width: usize) -> bool {
        let senders = widths[wire.from.node];
        self.follows_input() || (senders == width && (width == 1 || wire.routing.is_none()))
    }

    pub(super) fn input_is_timed(&self) -> bool {
        !self.inputs.is_empty() && self.inputs.iter().all(|wire| wire.timed)
    }

    pub(crate) fn output_is_timed(&self) -> bool {
        match self.stage.timestamps {
            Timestamps::Keeps | Timestamps::Needs => self.input_is_timed(),
            Timestamps::Assigns | Timestamps::Stamps => true,
            Timestamps::Drops => false,
        }
    }

    fn check(&self) -> Result<(), Misuse> {
        if let Some(misuse) = &self.stage.misuse {
            return Err(misuse.clone());
        }
        if self.stage.timestamps == Timestamps::Needs && !self.input_is_timed() {
            return Err(Misuse::NoTimestamps);
        }
        check_batch_size(self.stage.batch_size)?;
        match self.stage.parallelism {
            Parallelism::Fixed(given) => check_parallelism(given, self.stage.max_parallelism),
            Parallelism::Default | Parallelism::LikeInput => Ok(()),
        }
    }
}

fn check_settings(settings: &Settings) -> Result<(), Misuse> {
    check_batch_size(settings.batch_size)?;
    if let Some(given) = settings.queue_capacity.filter(|n| !(1..=MAX_QUEUE_CAPACITY).contains(n)) {
        let message =
            format!("the queue capacity must be from 1 to {MAX_QUEUE_CAPACITY}, not {given}");
        return Err(Misuse::argument(message));
    }
    check_parallelism(settings.parallelism, Environment::MAX_PARALLELISM)
}

fn check_batch_size(given: Option<usize>) -> Result<(), Misuse> {
    if given == Some(0) {
        Err(Misuse::argument("the batch size must be at least 1"))
    } else {
        Ok(())
    }
}

fn check_parallelism(given: usize, max: usize) -> Result<(), Misuse> {
    if (1..=max).contains(&given) { Ok(()) } else { Err(Misuse::Parallelism { given, max }) }
}
