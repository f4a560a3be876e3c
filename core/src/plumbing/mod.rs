//! The contract between operators and whatever drives them.
//!
//! An [`Operator`] is a state machine that turns a [`Batch`] of input into records in an
//! [`Outlet`]. It knows nothing of threads or queues. Between subtasks, a [`Route`] splits one
//! batch into several, and a [`Frontier`] merges the watermarks of the batches that meet.
//!
//! This module is public only so that the `catchment` crate can use it. It is no promise, and may
//! change in any release. To run operators without that crate, use a [`chain`](crate::chain).
//!
//! ```
//! use catchment_core::ops::map;
//! use catchment_core::plumbing::{Batch, Context, Operator, Outlet, Progress};
//!
//! let mut input = Batch::from(vec![1, 2, 3]);
//! let mut out = Outlet::new(1024);
//! let progress = map(|n| n * 10).process(&mut input, &mut out, &Context::default())?;
//!
//! assert_eq!(progress, Progress::Done);
//! assert_eq!(out.batch().records(), [10, 20, 30]);
//! # Ok::<(), catchment_core::BoxError>(())
//! ```

mod batch;
#[cfg(feature = "checkpoints")]
pub mod encoding;
mod frontier;
mod legal_marks;
mod operator;
mod outlet;
mod resolution;
mod route;
mod spread;
mod stateful;
mod stretch;
mod time_limit;

pub use batch::{Batch, Drain, Element, Mark, Room, claim};
pub(crate) use batch::{Marks, Run, Tail};
pub use frontier::Frontier;
pub use legal_marks::LegalMarks;
pub use operator::{Context, Gauges, LateRecord, Operator, Progress, Wait};
pub use outlet::Outlet;
pub use resolution::Resolution;
pub use route::{Broadcast, ByKey, InTurn, Route, owner_of};
pub use spread::Spread;
pub use stateful::{Loader, Malformed, Saver, Stateful};
pub use stretch::{Stretch, into_buffer};
pub(crate) use time_limit::TimeLimit;
