//! What tasks on different workers tell each other about time.

mod alignment;
mod allowance;
mod idleness;
mod word;

pub(crate) use alignment::Pause;
pub use alignment::{AlignedGenerator, Alignment, HeldEntries};
pub(crate) use idleness::{HoldSignal, HoldWatch};
