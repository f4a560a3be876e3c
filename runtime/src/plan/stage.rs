//! What the fluent API says about a stage, apart from its operator.

use std::any::TypeId;
use std::sync::Arc;

use catchment_collect::{Misuse, Origin};
use catchment_core::OutputTag;

use super::RecordType;
use crate::settings::{MAX_PARALLELISM, Settings};
use crate::task::CopyRecords;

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
    pub(crate) order: Order,
    pub(crate) late: Late,
    pub(crate) yields: Yield,
    pub(crate) has_side_outputs: bool,
    /// Whether its broadcast inputs only update its state.
    pub(crate) has_rules: bool,
    /// Whether it is a watermark generator to which silence makes a difference.
    pub(crate) may_idle: bool,
    /// Whether it is a source whose user can mark it idle.
    pub(crate) can_be_marked_idle: bool,
    /// Whether its records may be held back while its watermark is ahead of others.
    pub(crate) is_aligned: bool,
    /// Whether each subtask gets a worker to itself.
    pub(crate) own_threads: bool,
    pub(crate) keeps: Keeps,
    /// It and `misuse` are boxed since large stages show in a simulation.
    pub(crate) saving: Option<Box<Saving>>,
    /// Reported when the job is executed, by which time the stage has its final name.
    pub(crate) misuse: Option<Box<Misuse>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Source,
    Operator,
    Sink,
    /// Added by a rewrite to bring streams together. It has no task of its own.
    Relay,
}

/// How a stage is saved.
#[derive(Clone, Debug, Default)]
pub(crate) struct Saving {
    /// The name of its state in a checkpoint.
    pub(crate) uid: Option<Arc<str>>,
    /// Set for a source that replays from copies.
    pub(crate) copy: Option<CopyRecords>,
}

/// What a checkpoint must hold of a stage.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "checkpoints"), allow(dead_code))]
pub(crate) enum Keeps {
    Nothing,
    /// State by key, which needs a uid.
    Keys,
    /// Broadcast state alone, which needs a uid.
    Rules,
    /// The watermarks that it has made.
    Watermarks,
    /// The same, and a watermark for each partition, whose keys cannot be saved.
    UnsavedPartitions,
    /// The position of a source that can begin there again.
    Position,
    /// How many records a source has read. It can read them again only from copies.
    Count,
    /// The transaction of a two-phase sink.
    Transaction,
    /// Nothing, but it is a sink that sees no record before that is in a checkpoint.
    Staged,
}

/// What a stage can tell of the order of its input. A keyed one can tell all, unless it `Commutes`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    /// It looks at one record at a time.
    Blind,
    /// It looks at one record at a time, and at the watermark there.
    SeesWatermark,
    /// What it emits depends on all the records before, so one subtask must see them.
    Serial,
    /// It is a window whose function gives the same result in any order.
    Commutes,
}

/// How many records a stage emits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Yield {
    Unknown,
    /// It is a source of so many, which were all there before the job.
    Fixed(usize),
    /// At most one for each that it takes.
    OneEach,
    /// Its job is to make any number of each.
    ManyEach,
}

/// What becomes of the late records of a window or a join.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Late {
    /// They are dropped, and the job ends in an error.
    Fails,
    Dropped,
    /// They go to the side output of this name and type.
    Side(&'static str, TypeId),
}

impl Late {
    pub(crate) fn side<T: 'static>(tag: OutputTag<T>) -> Self {
        Self::Side(tag.name(), TypeId::of::<T>())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parallelism {
    /// The environment's.
    Default,
    /// That of the widest input, with no exchange, unless the user asked for one.
    LikeInput,
    Fixed(usize),
}

/// What a stage does about event time.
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
        Self::at(Origin::here(name))
    }

    pub(super) fn at(origin: Origin) -> Self {
        Self {
            origin,
            named: false,
            role: Role::Operator,
            parallelism: Parallelism::Default,
            max_parallelism: MAX_PARALLELISM,
            batch_size: None,
            timestamps: Timestamps::Keeps,
            order: Order::Blind,
            late: Late::Fails,
            yields: Yield::Unknown,
            has_side_outputs: false,
            has_rules: false,
            may_idle: false,
            can_be_marked_idle: false,
            is_aligned: true,
            own_threads: false,
            keeps: Keeps::Nothing,
            saving: None,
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

    pub(crate) fn order(self, order: Order) -> Self {
        Self { order, ..self }
    }

    pub(crate) fn keeps(self, keeps: Keeps, uid: Option<Arc<str>>) -> Self {
        let saving = uid.map(|uid| Box::new(Saving { uid: Some(uid), copy: None }));
        Self { keeps, saving, ..self }
    }

    #[cfg(feature = "checkpoints")]
    pub(crate) fn saving_mut(&mut self) -> &mut Saving {
        self.saving.get_or_insert_default()
    }

    pub(crate) fn uid(&self) -> Option<&Arc<str>> {
        self.saving.as_ref()?.uid.as_ref()
    }

    pub(crate) fn copy(&self) -> Option<CopyRecords> {
        self.saving.as_ref()?.copy
    }

    pub(crate) fn yields(self, yields: Yield) -> Self {
        Self { yields, ..self }
    }

    /// Whether it is a source whose records were all there before the job.
    pub(crate) fn is_fixed_data(&self) -> bool {
        matches!(self.yields, Yield::Fixed(_))
    }

    pub(crate) fn late(self, late: Late) -> Self {
        let has_side_outputs = self.has_side_outputs || matches!(late, Late::Side(..));
        Self { late, has_side_outputs, ..self }
    }

    pub(crate) fn with_side_outputs(self) -> Self {
        Self { has_side_outputs: true, ..self }
    }

    /// The most records in a batch of this stage's output.
    pub(crate) fn batch_size(&self, records: RecordType, settings: &Settings) -> usize {
        self.batch_size.unwrap_or(records.batch_size(settings))
    }

    pub(crate) fn rename(&mut self, name: &str) {
        self.origin.name = name.into();
        self.named = true;
    }
}
