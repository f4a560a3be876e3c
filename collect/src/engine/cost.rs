//! The measure by which queues are sized.

use std::ops::{Add, Mul};
use std::time::Duration;

/// How much of its producer's and its consumer's work a queue holds.
///
/// `size_of` cannot see the heap, but a record that owns much memory is slow to make or to use. So
/// this bounds a job's memory, and how long it takes to drain.
pub const QUEUE_TIME: Duration = Duration::from_millis(2);

/// A record that is made more quickly than this owns little memory.
const LIGHT_COST: Cost = Cost::of(1, Duration::from_micros(2));

/// The time that one record takes, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub struct Cost(f32);

impl Cost {
    /// No time at all.
    pub const ZERO: Self = Self(0.0);

    /// The cost at which `records` records, which must be some, take `time`.
    #[inline]
    pub const fn of(records: usize, time: Duration) -> Self {
        Self((time.as_secs() as f32 * 1e9 + time.subsec_nanos() as f32) / records as f32)
    }

    /// How many records fit in `time`: at least one, and `usize::MAX` if they cost nothing.
    #[inline]
    pub fn records_in(self, time: Duration) -> usize {
        ((Self::of(1, time).0 / self.0) as usize).max(1)
    }

    /// What a record that may own memory counts as in one of several queues, which all add to a
    /// job's memory. Costly records count for up to `most` times their cost. Cheap ones count as
    /// they are, because they need long batches to be quick.
    #[must_use]
    pub fn weighted(self, most: f32) -> Self {
        self * (self.0 / LIGHT_COST.0).min(most).max(1.0)
    }

    /// The lesser of two costs.
    #[must_use]
    #[inline]
    pub fn min(self, other: Self) -> Self {
        Self(self.0.min(other.0))
    }

    /// A cost of so many nanoseconds.
    #[inline]
    pub fn from_nanos(nanos: f32) -> Self {
        Self(nanos)
    }

    /// The cost in nanoseconds.
    #[inline]
    pub fn nanos(self) -> f32 {
        self.0
    }
}

impl Add for Cost {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        Self(self.0 + other.0)
    }
}

impl Mul<f32> for Cost {
    type Output = Self;

    #[inline]
    fn mul(self, factor: f32) -> Self {
        Self(self.0 * factor)
    }
}
