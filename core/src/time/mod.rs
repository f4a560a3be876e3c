//! Event time and processing time. Both are `i64` milliseconds, unless a job counts event time in
//! another [`TimeUnit`].

mod clock;
mod error;
mod jumps;
mod partitions;
mod quiet;
mod schedule;
mod sorter;
mod timers;
mod unit;
mod watermarks;
mod wheel;

pub use clock::Clock;
pub use error::TimeError;
pub use jumps::MaxJump;
pub use partitions::PerPartition;
pub(crate) use quiet::Quiet;
pub(crate) use schedule::Schedule;
pub(crate) use sorter::Sorter;
pub(crate) use timers::Timers;
pub use unit::TimeUnit;
pub use watermarks::{Lag, NoWatermarks, Tick, WatermarkGenerator, Watermarks};

/// Marks a source or an input whose records have no timestamps.
#[derive(Clone, Copy, Debug)]
pub enum Untimed {}

/// Marks a source or an input that sets its own timestamps and watermarks.
#[derive(Clone, Copy, Debug)]
pub enum Timed {}

/// The timestamp of a record on a stream that must have them.
#[inline(always)]
pub(crate) fn required(time: Option<i64>) -> i64 {
    time.expect("a job that uses event time without timestamps is refused before it runs")
}

/// The timestamp nearest to `time`. Sums that could overflow are worked out in `i128`.
#[inline]
pub(crate) fn clamp(time: i128) -> i64 {
    time.clamp(i64::MIN.into(), i64::MAX.into()) as i64
}
