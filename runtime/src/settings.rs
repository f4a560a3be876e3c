//! What an environment's setters store.

use std::sync::Arc;
use std::time::Duration;

use catchment_collect::Buffering;
use catchment_collect::engine::DEFAULT_WAIT_TIMEOUT;
use catchment_core::time::TimeUnit;

use crate::driver::{Director, Mode, Spawner};
use crate::job::ClockChoice;

pub(crate) const MAX_PARALLELISM: usize = 256;

#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) mode: Mode,
    /// Set in a simulation whose order of arrival is watched or decided.
    pub(crate) director: Option<Arc<Director>>,
    pub(crate) parallelism: usize,
    pub(crate) batch_size: Option<usize>,
    pub(crate) queue_capacity: Option<usize>,
    pub(crate) buffering: Buffering,
    pub(crate) clock: ClockChoice,
    pub(crate) time_unit: TimeUnit,
    pub(crate) wait_timeout: Duration,
    pub(crate) stop_grace: Duration,
    pub(crate) spawner: Option<Spawner>,
    #[cfg(feature = "checkpoints")]
    pub(crate) checkpoints: Option<Arc<crate::checkpoint::Checkpoints>>,
    #[cfg(feature = "checkpoints")]
    pub(crate) simulates_crashes: bool,
}

impl Settings {
    #[cfg(feature = "checkpoints")]
    pub(crate) fn has_checkpoints(&self) -> bool {
        self.checkpoints.is_some() || self.simulates_crashes
    }

    pub(crate) fn new(mode: Mode) -> Self {
        Self {
            mode,
            director: None,
            parallelism: 1,
            batch_size: None,
            queue_capacity: None,
            buffering: Buffering::new(),
            clock: if mode.is_simulated() { ClockChoice::Virtual } else { ClockChoice::System },
            time_unit: TimeUnit::Millis,
            wait_timeout: DEFAULT_WAIT_TIMEOUT,
            stop_grace: Duration::from_secs(1),
            spawner: None,
            #[cfg(feature = "checkpoints")]
            checkpoints: None,
            #[cfg(feature = "checkpoints")]
            simulates_crashes: false,
        }
    }

    /// How many batches a channel holds, where a subtask has `peers` of them.
    pub(crate) fn queue_capacity(&self, peers: usize) -> usize {
        self.queue_capacity.unwrap_or((16 / peers).clamp(2, 8))
    }
}
