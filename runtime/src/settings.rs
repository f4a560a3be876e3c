//! What an environment's setters store.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use catchment_collect::Buffering;
use catchment_collect::engine::Job;
use catchment_core::time::Clock;

use crate::driver::Spawner;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) mode: Mode,
    pub(crate) parallelism: usize,
    pub(crate) batch_size: Option<usize>,
    pub(crate) queue_capacity: Option<usize>,
    pub(crate) buffering: Buffering,
    pub(crate) clock: ClockChoice,
    pub(crate) wait_timeout: Duration,
    pub(crate) spawner: Option<Spawner>,
}

/// Whose threads step the workers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
    Threads,
    Inline,
    Simulated { seed: u64 },
}

#[derive(Clone)]
pub(crate) enum ClockChoice {
    System,
    Virtual,
    Custom(Arc<dyn Clock>),
}

impl Settings {
    pub(crate) fn new(mode: Mode) -> Self {
        Self {
            mode,
            parallelism: 1,
            batch_size: None,
            queue_capacity: None,
            buffering: Buffering::new(),
            clock: if mode.is_simulated() { ClockChoice::Virtual } else { ClockChoice::System },
            wait_timeout: Job::DEFAULT_WAIT_TIMEOUT,
            spawner: None,
        }
    }

    /// The most records of this type in a batch: few enough to stay in the nearest caches, and
    /// fewer if they may own memory that `size_of` does not show.
    pub(crate) fn batch_size<T>(&self) -> usize {
        let most = if mem::needs_drop::<T>() { 512 } else { 4096 };
        self.batch_size.unwrap_or(((64 << 10) / mem::size_of::<T>().max(1)).clamp(1, most))
    }

    /// How many batches a queue holds, where a subtask has `peers` of them.
    pub(crate) fn queue_capacity(&self, peers: usize) -> usize {
        self.queue_capacity.unwrap_or((16 / peers).clamp(2, 8))
    }
}

impl Mode {
    pub(crate) fn is_simulated(self) -> bool {
        matches!(self, Self::Simulated { .. })
    }
}
