//! The part of a stage that knows its record types and its user's functions.

use std::any::TypeId;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use catchment_collect::Origin;
use catchment_core::time::Clock;

use super::Graph;
use crate::driver::Feeder;
use crate::job::{Losses, StageId};
use crate::settings::Settings;
use crate::task::{BoxedOperator, BoxedSink, BoxedSource, Place};
use crate::worker::{BoxedBatch, new_batch};

/// Makes what each subtask runs. It is called again for every attempt.
pub(crate) enum Factory {
    Source(Make<BoxedSource>),
    Operator(Make<BoxedOperator>),
    Sink(Make<BoxedSink>),
}

type Make<L> = Box<dyn Fn(&mut Setup<'_>) -> L + Send>;

/// What a factory is told about the subtask that it is making.
pub(crate) struct Setup<'a> {
    pub(crate) graph: &'a Graph,
    pub(crate) stage: StageId,
    pub(crate) place: Place,
    pub(crate) settings: &'a Settings,
    /// That of the subtask's worker.
    pub(crate) waker: &'a Waker,
    pub(crate) clock: &'a Arc<dyn Clock>,
    pub(crate) losses: &'a Arc<Losses>,
    /// Where a source that may block adds the loop for its thread.
    pub(crate) feeders: &'a mut Vec<Feeder>,
}

impl Setup<'_> {
    pub(crate) fn origin(&self) -> &Origin {
        &self.graph.nodes[self.stage].stage.origin
    }

    /// The most records in a batch of the stage's main output.
    pub(crate) fn batch_size(&self) -> usize {
        let node = &self.graph.nodes[self.stage];
        node.stage.batch_size(node.ports[0].records, self.settings)
    }
}

/// What the rest of the runtime needs to know of a stream's records.
#[derive(Clone, Copy)]
pub(crate) struct RecordType {
    pub(crate) id: TypeId,
    pub(crate) new_batch: fn() -> BoxedBatch,
    pub(crate) size: usize,
    /// Whether a record may own memory that its size does not show.
    pub(crate) owns_heap: bool,
}

impl RecordType {
    pub(crate) fn of<T: Send + 'static>() -> Self {
        Self {
            id: TypeId::of::<T>(),
            new_batch: new_batch::<T>,
            size: mem::size_of::<T>(),
            owns_heap: mem::needs_drop::<T>(),
        }
    }

    /// The most in a batch: few enough to stay in the nearest caches, unless the user has a say.
    pub(crate) fn batch_size(self, settings: &Settings) -> usize {
        let most = match self.owns_heap {
            false => 4096,
            // A simulation cannot tell by their cost which records own much.
            true if settings.mode.is_simulated() => 4,
            true => 512,
        };
        settings.batch_size.unwrap_or(((64 << 10) / self.size.max(1)).clamp(1, most))
    }
}
