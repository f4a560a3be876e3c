//! Moving batches between subtasks.
//!
//! A [`Scatter`] or a [`Deal`] sends through an [`Outbox`], which has a [`Way`] to each of its
//! receivers and decides how much may be in flight. A [`Gather`] receives. A [`Fork`] copies a
//! stream within one worker.

mod channel;
mod deal;
mod fork;
mod gather;
mod outbox;
mod rotation;
mod router;
mod scatter;
mod way;

pub use channel::{Channel, Flight, Received};
pub(crate) use deal::Deal;
pub(crate) use fork::{CopyBatch, CopyTyped, Fork, erase_copy};
pub(crate) use gather::{Gate, Gather, Inflow, Precedence};
pub(crate) use outbox::{FlightLimit, Outbox};
pub(crate) use rotation::rotating_router;
pub(crate) use router::{BoxedRouter, router, wrapping_router};
pub(crate) use scatter::Scatter;
pub(crate) use way::Way;
