//! What a checkpoint is, where it is kept, and how the workers agree on taking one.
//!
//! A checkpoint stops the world: the sources and processing time pause, the job *drains*, every
//! worker saves its tasks, and all go on while the result is *published*. Only then do sinks commit.
//!
//! The `coordinator` leads the workers through that. It asks the `schedule` when to begin, and the
//! `drain` when nothing is in flight.

mod chaos;
mod coordinator;
mod drain;
#[cfg(feature = "checkpoints")]
pub(crate) mod format;
mod level;
#[cfg(feature = "checkpoints")]
mod options;
mod orders;
mod round;
mod saved;
mod schedule;
#[cfg(feature = "checkpoints")]
mod store;

pub(crate) use self::chaos::Chaos;
pub use self::coordinator::CheckpointMetrics;
pub(crate) use self::coordinator::{Coordinator, Policy, Publisher};
pub(crate) use self::level::{Floor, Level};
#[cfg(feature = "checkpoints")]
pub use self::options::Checkpoints;
pub(crate) use self::orders::{Duty, News, Orders, Rest, Whereabouts};
pub(crate) use self::round::{CutShort, Roster};
pub(crate) use self::saved::{Checkpoint, Part, SavedState};
pub(crate) use self::schedule::Load;
#[cfg(feature = "checkpoints")]
pub(crate) use self::store::{Store, sync_directory};
