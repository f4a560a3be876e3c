//! Event time and processing time. Both are `i64` milliseconds.

mod clock;
mod error;
mod schedule;
mod timers;
mod watermarks;

pub use clock::Clock;
pub use error::TimeError;
pub(crate) use error::{millis, positive_millis};
pub(crate) use schedule::Schedule;
pub(crate) use timers::Timers;
pub use watermarks::{Lag, WatermarkGenerator, Watermarks};

/// The timestamp nearest to `time`. Sums that could overflow are worked out in `i128`.
#[inline]
pub(crate) fn clamp(time: i128) -> i64 {
    time.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
