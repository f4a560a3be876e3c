//! Waits and assertions for tests of pipelines.

mod assertions;
mod diff;
pub(crate) mod wait;

pub use assertions::{Assert, Records, assert_that};
pub use wait::{WaitError, WaitErrorKind};
