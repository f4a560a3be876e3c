//! Waits and assertions for tests of pipelines.

mod alarm;
mod assertions;
mod comparable;
mod diff;
mod excerpt;
mod fingerprint;
pub(crate) mod job_waits;
mod output_waits;
mod pace;
mod records;
mod sink_waits;
mod wait_error;

pub use assertions::{Assert, assert_that};
pub use comparable::Comparable;
pub use records::{IntoRecords, Records};
pub use sink_waits::SinkWaits;
pub use wait_error::{WaitError, WaitErrorKind};
