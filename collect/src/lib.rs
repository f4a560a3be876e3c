//! The reading side of a catchment job: live iterators, the job's outcome, waits and assertions.
//!
//! The `catchment` crate re-exports all that a reader needs. This crate knows no job graph:
//! whatever runs the job reports to it through [`engine`].

mod buffering;
mod collector;
mod error;
mod iter;
mod sync;

pub mod engine;
pub mod testing;

pub use buffering::Buffering;
pub use collector::Collector;
pub use engine::lifecycle::JobStatus;
pub use error::{CollectError, Failure, JobError, Misuse, Origin};
pub use iter::CollectIter;
