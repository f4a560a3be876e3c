//! What the fluent API says about a node, apart from its operator.

use catchment_collect::{Misuse, Origin};

use crate::Environment;
use crate::settings::Settings;

#[derive(Clone, Debug)]
pub(crate) struct Stage {
    pub(crate) origin: Origin,
    /// Whether the user chose the name.
    pub(crate) named: bool,
    pub(crate) role: Role,
    pub(crate) parallelism: Parallelism,
    pub(crate) max_parallelism: usize,
    pub(crate) batch_size: Option<usize>,
    pub(crate) timestamps: Timestamps,
    pub(crate) has_side_outputs: bool,
    /// Whether each subtask gets a worker to itself.
    pub(crate) own_threads: bool,
    /// Reported when the job is executed, by which time the node has its final name.
    pub(crate) misuse: Option<Misuse>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Source,
    Operator,
    Sink,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parallelism {
    /// The environment's.
    Default,
    /// That of the widest input, with no exchange, unless the user asked for one.
    LikeInput,
    Fixed(usize),
}

/// What a node does about event time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Timestamps {
    /// Its output has timestamps if all its inputs have.
    Keeps,
    /// Likewise, and it is a mistake if they have not.
    Needs,
    /// It gives records timestamps, and generates watermarks.
    Assigns,
    /// It gives records timestamps, and passes on its input's watermarks.
    Stamps,
    /// Its output has none.
    Drops,
}

impl Stage {
    /// An operator of the environment's parallelism, added by the caller.
    #[track_caller]
    pub(crate) fn new(name: &str) -> Self {
        Self {
            origin: Origin::here(name),
            named: false,
            role: Role::Operator,
            parallelism: Parallelism::Default,
            max_parallelism: Environment::MAX_PARALLELISM,
            batch_size: None,
            timestamps: Timestamps::Keeps,
            has_side_outputs: false,
            own_threads: false,
            misuse: None,
        }
    }

    pub(crate) fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(crate) fn parallelism(self, parallelism: Parallelism) -> Self {
        Self { parallelism, ..self }
    }

    /// One subtask, and the user cannot ask for more.
    pub(crate) fn single(self) -> Self {
        Self { max_parallelism: 1, ..self.parallelism(Parallelism::Fixed(1)) }
    }

    pub(crate) fn timestamps(self, timestamps: Timestamps) -> Self {
        Self { timestamps, ..self }
    }

    pub(crate) fn with_side_outputs(self) -> Self {
        Self { has_side_outputs: true, ..self }
    }

    /// The most records in a batch of this stage's output.
    pub(crate) fn batch_size<T>(&self, settings: &Settings) -> usize {
        self.batch_size.unwrap_or(settings.batch_size::<T>())
    }

    pub(crate) fn rename(&mut self, name: &str) {
        (self.origin.name, self.named) = (name.into(), true);
    }
}
