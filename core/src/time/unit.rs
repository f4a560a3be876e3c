//! What one step of event time stands for.

use core::time::Duration;

use super::TimeError;

/// What a job counts event time in: its timestamps, watermarks, event-time timers, the bounds of its
/// windows and those of its joins. Its [`Clock`](super::Clock) always counts milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TimeUnit {
    /// Milliseconds, as in Flink.
    #[default]
    Millis,
    /// Microseconds.
    Micros,
    /// Nanoseconds. An `i64` of them reaches 292 years each way.
    Nanos,
}

impl TimeUnit {
    /// `duration` in this unit, exactly. An argument in event time takes the job's unit, and one in
    /// processing time takes `Millis`.
    #[inline]
    pub(crate) fn count(self, what: &'static str, duration: Duration) -> Result<i64, TimeError> {
        let (count, rest) = match self {
            Self::Millis => (duration.as_millis(), duration.subsec_nanos() % 1_000_000),
            Self::Micros => (duration.as_micros(), duration.subsec_nanos() % 1_000),
            Self::Nanos => (duration.as_nanos(), 0),
        };
        match i64::try_from(count) {
            Err(_) => Err(TimeError::TooLong { what, duration }),
            Ok(count) if rest == 0 => Ok(count),
            Ok(_) => Err(TimeError::Fractional { what, duration }),
        }
    }

    /// Likewise, for an argument that must not be zero.
    #[doc(hidden)]
    #[inline]
    pub fn positive_count(self, what: &'static str, duration: Duration) -> Result<i64, TimeError> {
        match self.count(what, duration)? {
            0 => Err(TimeError::Zero { what }),
            count => Ok(count),
        }
    }

    /// A time of the clock in this unit, cut off at the ends of `i64`.
    #[inline]
    pub(crate) fn of_millis(self, millis: i64) -> i64 {
        millis.saturating_mul(self.per_milli())
    }

    /// The first time of the clock that is no earlier than `time`.
    #[inline]
    pub(crate) fn first_milli_from(self, time: i64) -> i64 {
        time.div_euclid(self.per_milli()) + i64::from(time.rem_euclid(self.per_milli()) > 0)
    }

    #[inline]
    fn per_milli(self) -> i64 {
        match self {
            Self::Millis => 1,
            Self::Micros => 1_000,
            Self::Nanos => 1_000_000,
        }
    }
}
