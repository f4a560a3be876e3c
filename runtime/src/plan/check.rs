//! Finding the mistakes in a job before any of it runs.

use catchment_collect::{JobError, Misuse};

use super::{Graph, Node, Parallelism, Role, Timestamps};
use crate::settings::{MAX_PARALLELISM, Settings};

const MAX_QUEUE_CAPACITY: usize = 1024;

impl Graph {
    /// Finds the first mistake in the job.
    pub(super) fn check(&self, settings: &Settings) -> Result<(), JobError> {
        let of_job = |misuse| JobError::Invalid { misuse, operator: None };
        check_settings(settings).map_err(of_job)?;
        if self.with_role(Role::Sink).next().is_none() {
            return Err(of_job(Misuse::NoSink));
        }
        self.nodes.iter().try_for_each(|node| {
            let operator = || Some(node.stage.origin.clone());
            node.check().map_err(|misuse| JobError::Invalid { misuse, operator: operator() })
        })
    }

    /// A stage that keeps the job from running as one share of many: any but its first source, those
    /// after a forward edge and those after the routing that the shares were partitioned by.
    #[cfg(feature = "timely")]
    pub(crate) fn find_repartition(
        &self,
        settings: &Settings,
        partitioning: std::any::TypeId,
    ) -> Option<&Node> {
        let moves =
            |edge: &super::Edge| edge.routing.as_ref().is_some_and(|r| r.id != partitioning);
        let nodes = self.nodes.iter().zip(self.live_stages()).skip(1);
        nodes.filter_map(|(node, is_live)| is_live.then_some(node)).find(|node| {
            let is_one_share = match node.stage.parallelism {
                // A stage that the user made single expects to see all the records.
                Parallelism::Fixed(_) => false,
                Parallelism::Default | Parallelism::LikeInput => settings.parallelism == 1,
            };
            !is_one_share || node.inputs.is_empty() || node.inputs.iter().any(moves)
        })
    }
}

impl Node {
    fn check(&self) -> Result<(), Misuse> {
        if let Some(misuse) = &self.stage.misuse {
            return Err(Misuse::clone(misuse));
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
    #[cfg(feature = "checkpoints")]
    if settings.checkpoints.as_ref().is_some_and(|options| options.drain_timeout.is_zero()) {
        return Err(Misuse::ZeroDrainTimeout);
    }
    if let Some(given) = settings.queue_capacity.filter(|n| !(1..=MAX_QUEUE_CAPACITY).contains(n)) {
        return Err(Misuse::QueueCapacity { given, max: MAX_QUEUE_CAPACITY });
    }
    check_parallelism(settings.parallelism, MAX_PARALLELISM)
}

fn check_batch_size(given: Option<usize>) -> Result<(), Misuse> {
    if given == Some(0) { Err(Misuse::ZeroBatchSize) } else { Ok(()) }
}

fn check_parallelism(given: usize, max: usize) -> Result<(), Misuse> {
    if (1..=max).contains(&given) { Ok(()) } else { Err(Misuse::Parallelism { given, max }) }
}
