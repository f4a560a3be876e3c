//! How a stream's watermarks are made.

use core::fmt;
use core::marker::PhantomData;
use core::time::Duration;

use super::{TimeError, millis};

/// Says how far event time has come, judging by the records seen so far.
///
/// The watermark moves as if it were worked out after every record, so which records are late
/// does not depend on the machine's speed. It never falls.
#[doc(alias = "WatermarkStrategy")]
#[derive(Clone)]
#[must_use]
pub struct Watermarks<G = Lag> {
    pub(crate) generator: Result<G, TimeError>,
    pub(crate) idle_timeout: Option<Duration>,
    /// Whether the generator is known never to give a watermark.
    never_rises: bool,
}

impl Watermarks {
    /// For records that may lie up to `bound` behind the latest one so far. The watermark is that
    /// latest timestamp, less `bound`, less one.
    #[doc(alias = "forBoundedOutOfOrderness")]
    pub fn bounded_out_of_orderness(bound: Duration) -> Self {
        Self {
            generator: millis("out-of-orderness", bound).map(Lag),
            idle_timeout: None,
            never_rises: false,
        }
    }

    /// For timestamps that never fall.
    #[doc(alias = "forMonotonousTimestamps")]
    pub fn monotonic() -> Self {
        Self::bounded_out_of_orderness(Duration::ZERO)
    }

    /// Calls `generator` with each record and its timestamp. A watermark that it returns follows
    /// the record, unless the stream's watermark is already that high.
    #[doc(alias = "forGenerator")]
    pub fn from_fn<T, G>(generator: G) -> Watermarks<G>
    where
        G: FnMut(&T, i64) -> Option<i64>,
    {
        Watermarks { generator: Ok(generator), idle_timeout: None, never_rises: false }
    }

    /// No watermark until the input ends: nothing is late, and nothing fires early.
    #[doc(alias = "noWatermarks")]
    pub fn none<T>() -> Watermarks<NoWatermarks<T>> {
        Watermarks {
            generator: Ok(NoWatermarks(PhantomData)),
            idle_timeout: None,
            never_rises: true,
        }
    }
}

impl<G> Watermarks<G> {
    /// Marks the stream idle after `timeout` of processing time without a record, so that it does
    /// not hold back the streams it meets. Time in which the job holds the source back is not
    /// counted. The next record ends the idleness.
    #[doc(alias = "withIdleness")]
    pub fn with_idleness(self, timeout: Duration) -> Self {
        Self { idle_timeout: Some(timeout), ..self }
    }

    /// Whether the stream gets no mark before its end: [`Watermarks::none`] without idleness.
    #[doc(hidden)]
    pub fn is_silent(&self) -> bool {
        self.never_rises && !self.may_idle()
    }

    /// Whether it has an idle timeout.
    #[doc(hidden)]
    pub fn may_idle(&self) -> bool {
        self.idle_timeout.is_some()
    }
}

impl<G> fmt::Debug for Watermarks<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Watermarks")
            .field("idle_timeout", &self.idle_timeout)
            .finish_non_exhaustive()
    }
}

/// The rule inside [`Watermarks`], for use in bounds. For a rule of your own, pass a closure to
/// [`Watermarks::from_fn`].
pub trait WatermarkGenerator<T> {
    /// The watermark that may follow this record.
    fn on_event(&mut self, record: &T, timestamp: i64) -> Option<i64>;
}

impl<T, G: FnMut(&T, i64) -> Option<i64>> WatermarkGenerator<T> for G {
    #[inline(always)]
    fn on_event(&mut self, record: &T, timestamp: i64) -> Option<i64> {
        self(record, timestamp)
    }
}

/// The rule of [`Watermarks::bounded_out_of_orderness`].
#[derive(Clone, Copy, Debug)]
pub struct Lag(i64);

impl<T> WatermarkGenerator<T> for Lag {
    #[inline(always)]
    fn on_event(&mut self, _: &T, timestamp: i64) -> Option<i64> {
        timestamp.checked_add(-self.0 - 1)
    }
}

/// The rule of [`Watermarks::none`].
pub struct NoWatermarks<T>(PhantomData<fn(&T)>);

impl<T> WatermarkGenerator<T> for NoWatermarks<T> {
    #[inline(always)]
    fn on_event(&mut self, _: &T, _: i64) -> Option<i64> {
        None
    }
}

impl<T> Clone for NoWatermarks<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for NoWatermarks<T> {}

impl<T> fmt::Debug for NoWatermarks<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("NoWatermarks")
    }
}
