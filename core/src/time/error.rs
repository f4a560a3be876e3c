//! Arguments and input that time cannot be reckoned with.

use core::fmt;
use core::ops::Range;
use core::time::Duration;

/// Why an operator that uses time refused its arguments, or could not go on.
///
/// `what` names the argument, as in "window size".
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeError {
    /// A size, slide, gap or timeout is zero.
    Zero {
        /// The argument.
        what: &'static str,
    },
    /// A duration is not a whole number of its [unit](super::TimeUnit).
    Fractional {
        /// The argument.
        what: &'static str,
        /// Its value.
        duration: Duration,
    },
    /// A duration is longer than `i64::MAX` of its unit.
    TooLong {
        /// The argument.
        what: &'static str,
        /// Its value.
        duration: Duration,
    },
    /// The time unit was changed after an operator had been made for the old one.
    UnitSetLate,
    /// [`per_partition`](super::Watermarks::per_partition) was followed by `with_max_jump` or by itself.
    RuleAfterPartitions,
    /// A record would be in more than [`Sliding::MAX_OVERLAP`](crate::windows::Sliding::MAX_OVERLAP)
    /// sliding windows.
    TooManyWindows {
        /// How many it would be in.
        overlap: u64,
    },
    /// The lower bound of an interval join is above its upper bound.
    ReversedBounds {
        /// The lower bound.
        lower: i64,
        /// The upper bound.
        upper: i64,
    },
    /// [`Count`](crate::windows::Count) windows were put in
    /// [`ProcessingTime`](crate::windows::ProcessingTime), though they go by no time.
    CountInProcessingTime,
    /// An async lookup took too long.
    TimedOut {
        /// How long it was given.
        timeout: Duration,
    },
    /// [`Count`](crate::windows::Count) windows, or ones that fire early already, were put in
    /// [`Early`](crate::windows::Early).
    CannotFireEarly,
    /// Windows in [`ProcessingTime`](crate::windows::ProcessingTime) were to fire early by event time.
    EventTimeInProcessingTime,
    /// The function of [`Tumbling::from_fn`](crate::windows::Tumbling::from_fn) gave a window that
    /// does not hold its timestamp.
    OutsideWindow {
        /// What it was asked about.
        timestamp: i64,
        /// What it gave.
        window: Range<i64>,
    },
    /// That function put a timestamp of one window in another.
    OverlappingWindows {
        /// The first window.
        window: Range<i64>,
        /// The timestamp in it.
        timestamp: i64,
        /// What the function gave for that.
        other: Range<i64>,
    },
    /// A timer was set in a process function that has no function for timers.
    NoTimerFunction,
    /// Event-time timers kept setting others after the input had ended.
    EndlessTimers {
        /// For how many rounds past the end they were allowed to.
        rounds: u32,
    },
}

impl fmt::Display for TimeError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Zero { what } => write!(f, "the {what} must not be zero"),
            Self::Fractional { what, duration } => write!(
                f,
                "the {what} must be whole milliseconds, or in event time whole units of the job's \
                 TimeUnit, but is {duration:?}"
            ),
            Self::TooLong { what, duration } => {
                write!(f, "the {what} must fit in an i64 of its time unit, but is {duration:?}")
            }
            Self::UnitSetLate => {
                f.write_str("the time unit must be set before operators are added")
            }
            Self::RuleAfterPartitions => {
                f.write_str("call per_partition only once, and after with_max_jump")
            }
            Self::TooManyWindows { overlap } => write!(
                f,
                "a record would be in {overlap} sliding windows, and the limit is {}: \
                 use a longer slide or a smaller size",
                crate::windows::Sliding::MAX_OVERLAP
            ),
            Self::ReversedBounds { lower, upper } => {
                write!(f, "the lower bound ({lower}) is above the upper bound ({upper})")
            }
            Self::CountInProcessingTime => {
                f.write_str("count windows go by no time: use Count without ProcessingTime")
            }
            Self::TimedOut { timeout } => write!(f, "a lookup had no answer within {timeout:?}"),
            Self::CannotFireEarly => {
                f.write_str("count windows cannot fire early, and no windows can do so in two ways")
            }
            Self::EventTimeInProcessingTime => f.write_str(
                "processing-time windows cannot fire early by event time: use Every::ProcessingTime",
            ),
            Self::OutsideWindow { timestamp, window } => {
                write!(f, "the window {window:?} was given for {timestamp}, which is not in it")
            }
            Self::OverlappingWindows { window, timestamp, other } => write!(
                f,
                "{timestamp} is in the window {window:?}, but was given {other:?}: \
                 all timestamps in a window must get that window"
            ),
            Self::NoTimerFunction => f.write_str(
                "a timer was set, and there is no function for it: use process_with_timers",
            ),
            Self::EndlessTimers { rounds } => write!(
                f,
                "timers were still setting timers {rounds} rounds past the end of the input: \
                 set no new one when cx.is_ending()"
            ),
        }
    }
}

impl core::error::Error for TimeError {}
