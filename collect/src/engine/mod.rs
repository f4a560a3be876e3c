//! The writing side: what an engine needs to run a job that this crate's readers can follow.
//!
//! An engine makes a [`Job`], opens an [`output`] per collected stream, and starts the job. Its
//! workers write through [`Writer`]s, sleep on [`Parker`]s and report to the job's [`Lifecycle`].

mod job;
pub(crate) mod lifecycle;
mod parker;
pub(crate) mod queue;
mod writer;

pub use job::{Blocked, Engine, Job, Turn};
pub use lifecycle::{Lifecycle, Waiter, remember};
pub use parker::Parker;
pub use writer::{Writer, Writers, output};

pub use crate::collector::attach;
pub use crate::testing::wait::wait_on_sink;
