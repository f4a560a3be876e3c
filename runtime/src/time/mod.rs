//! What tasks on different workers tell each other about time.

mod alignment;
mod allowance;
mod idleness;

pub(crate) use alignment::{AlignedGenerator, Alignment, HeldEntries, Pause};
pub(crate) use idleness::{HoldSignal, HoldWatch};
