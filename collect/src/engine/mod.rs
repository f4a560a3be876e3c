//! The writing side: what the runtime needs to run a job that this crate's readers can follow.
//!
//! It is public only because the runtime is another crate. None of it is a promise.
//!
//! The runtime is the job's [`Host`]. It opens an [`output`] per collected stream, writes through
//! [`Writer`]s, and reports to the job's [`Outcome`]. Readers hold a [`JobRef`].

mod batch_queue;
pub(crate) mod buffer;
mod cost;
pub(crate) mod demand;
pub(crate) mod growth;
mod job;
mod need;
pub(crate) mod outcome;
pub(crate) mod party;
pub(crate) mod queue;
mod resident;
mod step;
pub mod sync;
mod wake_list;
mod writer;
mod yielding;

pub use batch_queue::BatchQueue;
pub use cost::{Cost, QUEUE_TIME};
pub use job::{DEFAULT_WAIT_TIMEOUT, Host, JobRef};
pub use outcome::Outcome;
use outcome::Wait;
pub use party::Goal;
pub use queue::Verdict;
pub use resident::ResidentWatch;
pub use wake_list::{Subscription, WakeList};
pub use writer::{Writer, Writers, output};
pub use yielding::YieldBudget;

pub use crate::collector::attach;
pub use crate::error::panic_message;
pub use crate::iter::job_of;
pub use crate::testing::job_waits::{wait_for_job, wait_on_sink};
