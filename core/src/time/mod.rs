//! Event time and processing time. Both are `i64` milliseconds.

mod clock;

pub use clock::Clock;
