//! Windows: how records are grouped by time or by count, and what comes of each group.
//!
//! Pass a [`Tumbling`], [`Sliding`], [`Session`], [`Count`], [`Global`] or [`ProcessingTime`] to a
//! stream's `window` or `window_all`. Functions such as `count` and `sum` then emit a [`Windowed`]
//! for each key and [`Window`].

// One operator runs them all. An `Assigner` picks the `Store` where the accumulators live, and a
// `WindowFunction` says what they are.

mod aggregate;
mod aligned;
mod assigners;
#[cfg(feature = "serde")]
mod bounds;
pub(crate) mod buffered;
mod counted;
mod finder;
mod from_fn;
pub(crate) mod function;
mod global;
mod grid;
pub(crate) mod halves;
pub(crate) mod incremental;
mod irregular;
pub(crate) mod operator;
pub(crate) mod pairs;
mod panes;
mod queue;
mod sessions;
mod starts;
mod store;
mod stragglers;
pub(crate) mod sum;
mod tables;

use core::fmt;

pub use aggregate::Aggregate;
pub use assigners::{Assigner, Count, Global, ProcessingTime, Session, Sliding, Tumbling};
pub use from_fn::Irregular;
pub use sum::SumOverflow;

/// The bounds of a window in the job's [unit](crate::time::TimeUnit), cut off at the ends of `i64`.
///
/// To serde it is a `start` and an `end`, which is none if the window includes `i64::MAX`.
#[doc(alias = "TimeWindow")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(into = "bounds::Bounds", try_from = "bounds::Bounds"))]
pub struct Window {
    start: i64,
    last: i64,
}

impl Window {
    /// All of time. It stands for the bounds of a [`Global`] or [`Count`] window.
    #[doc(alias = "GlobalWindow")]
    pub const GLOBAL: Self = Self { start: i64::MIN, last: i64::MAX };

    const fn new(start: i64, last: i64) -> Self {
        Self { start, last }
    }

    /// The first timestamp in the window.
    #[doc(alias = "getStart")]
    pub const fn start(self) -> i64 {
        self.start
    }

    /// The first timestamp after the window.
    #[doc(alias = "getEnd")]
    pub const fn end(self) -> i64 {
        self.last.saturating_add(1)
    }

    /// The last timestamp in the window, which is the timestamp of its results.
    #[doc(alias = "maxTimestamp")]
    pub const fn max_timestamp(self) -> i64 {
        self.last
    }
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.start..self.end()).fmt(f)
    }
}

/// What one window of one key came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Windowed<K, V> {
    /// The key, or `()` for a window over all records.
    pub key: K,
    /// The window's bounds.
    pub window: Window,
    /// The result.
    pub value: V,
}
