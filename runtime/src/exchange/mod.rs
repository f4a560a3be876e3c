//! Moving batches between subtasks.
//!
//! A [`Scatter`] or a [`Deal`] sends through an [`Outbox`], which has a [`Channel`] to each of its
//! receivers and decides how much may be in flight. A [`Gather`] receives. A [`Fork`] copies a
//! stream within one worker.

mod channel;
mod deal;
mod fork;
mod gather;
mod outbox;
mod router;
mod scatter;

pub use channel::{Channel, Flight, Received};
pub(crate) use deal::Deal;
pub(crate) use fork::{CopyBatch, CopyTyped, Fork, erase_copy};
pub(crate) use gather::{Gather, Inflow, Precedence};
pub(crate) use outbox::{FlightLimit, Outbox, Parcel};
pub(crate) use router::{BoxedRouter, router, wrapping_router};
pub(crate) use scatter::Scatter;
