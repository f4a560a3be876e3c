//! What a user says about a job's checkpoints.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use catchment_collect::CheckpointError;

use super::Store;
use super::store::Place;

/// Where a job keeps its checkpoint and how often it takes one, for
/// [`set_checkpoints`](crate::Environment::set_checkpoints).
///
/// A job that finds a checkpoint there resumes from it. Clones stand for the same place.
#[derive(Clone, Debug)]
#[must_use]
#[doc(alias = "CheckpointConfig")]
pub struct Checkpoints {
    place: Place,
    pub(crate) period: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) restarts: u32,
    pub(crate) back_off: Duration,
    pub(crate) discarded: Vec<String>,
}

impl Checkpoints {
    /// Keeps the checkpoint in a directory, which is made if need be. It outlives the process.
    pub fn in_dir(path: impl Into<PathBuf>) -> Self {
        Self::at(Place::Directory(path.into()))
    }

    /// Keeps the same bytes in memory, for as long as this or a clone of it lives.
    pub fn in_memory() -> Self {
        Self::at(Place::Memory(Arc::default()))
    }

    fn at(place: Place) -> Self {
        Self {
            place,
            period: Duration::from_secs(1),
            drain_timeout: Duration::from_secs(30),
            restarts: 3,
            back_off: Duration::from_millis(100),
            discarded: Vec::new(),
        }
    }

    /// Sets the time from one checkpoint to the next, which is a second by default.
    ///
    /// Results wait for a checkpoint, so one comes sooner when many do, when the job idles, at a
    /// barrier and at the end. A job that has not changed takes none.
    #[doc(alias = "enableCheckpointing")]
    pub fn every(self, period: Duration) -> Self {
        Self { period, ..self }
    }

    /// Sets how often a job restarts after a failure in user code, and how long it waits before the
    /// first time. The wait doubles each time. The defaults are 3 and 100 ms.
    ///
    /// Both begin anew once the job has run for a minute and has taken a checkpoint.
    #[doc(alias = "RestartStrategy")]
    pub fn restarts(self, limit: u32, back_off: Duration) -> Self {
        Self { restarts: limit, back_off, ..self }
    }

    /// Sets how long a checkpoint waits for the records in flight before it is given up. The default
    /// is 30 seconds. If that happens three times in a row, the job fails. Zero is refused.
    pub fn drain_timeout(self, timeout: Duration) -> Self {
        Self { drain_timeout: timeout, ..self }
    }

    /// Lets the job drop the saved state of this name, if nothing claims it.
    #[doc(alias = "allowNonRestoredState")]
    pub fn discard(mut self, uid: impl Into<String>) -> Self {
        self.discarded.push(uid.into());
        self
    }

    /// Whether a changed program may come to read them.
    pub(crate) fn outlive_the_process(&self) -> bool {
        matches!(self.place, Place::Directory(_))
    }

    pub(crate) fn open(&self) -> Result<Store, CheckpointError> {
        Store::open(&self.place)
    }
}
