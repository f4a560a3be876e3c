//! The reading side of a catchment job: live iterators, the job's outcome, waits and assertions.
//!
//! The `catchment` crate re-exports all that a reader needs. This crate knows no job graph:
//! whatever runs the job reports to it through a hidden module, which is no promise.

#![warn(clippy::disallowed_types)]

mod buffering;
mod checkpoint_error;
mod collector;
mod error;
mod iter;
mod late;
mod misuse;

#[doc(hidden)]
pub mod engine;
pub mod testing;

pub use buffering::Buffering;
pub use checkpoint_error::CheckpointError;
pub use collector::Collector;
pub use engine::outcome::JobStatus;
pub use error::{CollectError, EngineError, Failure, JobError, Origin};
pub use iter::CollectIter;
pub use late::LateRecords;
pub use misuse::Misuse;
