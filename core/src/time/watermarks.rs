//! How a stream's watermarks are made.

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::hash::Hash;
use core::marker::PhantomData;
use core::time::Duration;

use super::{MaxJump, PerPartition, TimeError, TimeUnit};
use crate::BoxError;
use crate::plumbing::{Loader, Resolution, Saver};

/// Says how far event time has come, judging by the records seen so far.
///
/// The watermark moves as if it were worked out after every record, so which records are late
/// does not depend on the machine's speed. It never falls.
#[doc(alias = "WatermarkStrategy")]
#[derive(Clone)]
#[must_use]
pub struct Watermarks<G = Lag> {
    pub(crate) generator: G,
    pub(crate) unit: TimeUnit,
    pub(crate) idle_timeout: Option<Duration>,
    /// How long a silence lasts before the clock moves the watermark.
    pub(crate) patience: Option<Duration>,
    /// Whether the generator is known never to give a watermark.
    never_rises: bool,
}

impl Watermarks {
    /// For records that may lie up to `bound` behind the latest one so far. The watermark is that
    /// latest timestamp, less `bound`, less one.
    #[doc(alias = "forBoundedOutOfOrderness")]
    pub fn bounded_out_of_orderness(bound: Duration) -> Self {
        Self::of(Lag { bound, count: 0 })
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
        Watermarks::of(generator)
    }

    /// No watermark until the input ends: nothing is late, and nothing fires early.
    #[doc(alias = "noWatermarks")]
    pub fn none<T>() -> Watermarks<NoWatermarks<T>> {
        Watermarks { never_rises: true, ..Watermarks::of(NoWatermarks(PhantomData)) }
    }
}

impl<G> Watermarks<G> {
    fn of(generator: G) -> Self {
        let unit = TimeUnit::Millis;
        Self { generator, unit, idle_timeout: None, patience: None, never_rises: false }
    }

    fn wrap<H>(self, wrap: impl FnOnce(G) -> H) -> Watermarks<H> {
        let Self { generator, unit, idle_timeout, patience, never_rises } = self;
        Watermarks { generator: wrap(generator), unit, idle_timeout, patience, never_rises }
    }

    /// The same, for a job that counts event time in `unit`.
    #[doc(hidden)]
    pub fn in_unit(self, unit: TimeUnit) -> Self {
        Self { unit, ..self }
    }

    /// Lets no record move the watermark by more than `max`, so that a wrong timestamp far in the
    /// future does not make all later records late.
    ///
    /// A record that would move it further does not move it at all. If the next ones agree, as they
    /// do after a real gap, each moves it by `max` until it has caught up. The first watermark takes
    /// two records. It must come before [`per_partition`](Self::per_partition), and bounds each one.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, time::Watermarks};
    /// # use core::time::Duration;
    /// let seen = CollectingSink::new();
    /// let watermarks = Watermarks::monotonic().with_max_jump(Duration::from_secs(60));
    /// let mut pipeline = Chain::<i64>::new(|| 0)
    ///     .assign_timestamps(|&time| time, watermarks)
    ///     .process(|_, cx| cx.push(cx.current_watermark()))
    ///     .sink_to(&seen)?;
    /// for time in [10, 20, 4_000_000_000_000, 30, 40] {
    ///     pipeline.push(time)?;
    /// }
    /// assert_eq!(seen.elements(), [i64::MIN, i64::MIN, 19, 19, 29]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn with_max_jump(self, max: Duration) -> Watermarks<MaxJump<G>> {
        self.wrap(|inner| MaxJump::new(inner, max))
    }

    /// Applies the rule to each partition by itself, and takes the least of their watermarks. It is
    /// for a subtask that reads several ordered feeds, of which any may be ahead.
    ///
    /// A subtask gives no watermark until it has seen `expected` partitions. Any others count from
    /// their first record. [`with_idleness`](Self::with_idleness) also limits that wait, and forgets
    /// each silent partition until its next record.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, time::Watermarks};
    /// let seen = CollectingSink::new();
    /// let watermarks = Watermarks::monotonic().per_partition(2, |record: &(char, i64)| record.0);
    /// let mut pipeline = Chain::<(char, i64)>::new(|| 0)
    ///     .assign_timestamps(|record| record.1, watermarks)
    ///     .process(|_, cx| cx.push(cx.current_watermark()))
    ///     .sink_to(&seen)?;
    /// for record in [('a', 500), ('b', 10), ('b', 900), ('a', 600)] {
    ///     pipeline.push(record)?;
    /// }
    /// assert_eq!(seen.elements(), [i64::MIN, i64::MIN, 9, 499]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn per_partition<T, K, F>(
        self,
        expected: usize,
        partition: F,
    ) -> Watermarks<PerPartition<G, F, K>>
    where
        K: Hash + Eq,
        F: FnMut(&T) -> K,
    {
        self.wrap(|each| PerPartition::new(each, expected, partition))
    }

    /// After `silence` of processing time without a record, moves the watermark on at the pace of the
    /// clock, so that the last windows close. It stops at the next record. Time in which the job holds
    /// the source back is no silence.
    ///
    /// It suits live feeds. Records that an outage has delayed for longer than `silence` may be late.
    ///
    /// ```
    /// # use catchment_core::{chain::Chain, time::Watermarks, windows::Tumbling};
    /// # use core::time::Duration;
    /// let mut pipeline = Chain::<i64>::new(|| 0)
    ///     .assign_timestamps(|&t| t, Watermarks::monotonic().advancing_after(Duration::from_secs(5)))
    ///     .key_by(|_| ())
    ///     .window(Tumbling::of(Duration::from_secs(1)))
    ///     .count()
    ///     .for_each(drop)?;
    /// pipeline.push(700)?;
    /// assert_eq!(pipeline.next_timer(), Some(5_300));
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn advancing_after(self, silence: Duration) -> Self {
        Self { patience: Some(silence), ..self }
    }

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

    /// Whether it has no partitions, or can save their keys.
    #[doc(hidden)]
    pub fn can_be_saved<T>(&self) -> bool
    where
        G: WatermarkGenerator<T>,
    {
        self.generator.can_be_saved()
    }

    /// Whether silence makes a difference to it.
    #[doc(hidden)]
    pub fn may_idle(&self) -> bool {
        self.idle_timeout.is_some() || self.patience.is_some()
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

    /// Checks its arguments, and counts its durations in `unit`. It is called before all else.
    #[doc(hidden)]
    fn prepare(&mut self, _unit: TimeUnit) -> Result<(), TimeError> {
        Ok(())
    }

    /// What it adds to each timestamp, if that is all that it does. It is then asked about no record.
    #[doc(hidden)]
    fn offset(&self) -> Option<i64> {
        None
    }

    /// Learns which watermarks make a difference. It may leave the others to `after_batch`.
    #[doc(hidden)]
    fn resolve(&mut self, _downstream: &Resolution) {}

    /// Learns the time, if silence makes a difference.
    #[doc(hidden)]
    fn before_batch(&mut self, _tick: Tick) {}

    /// The watermark that may follow the batch, which may have been empty.
    #[doc(hidden)]
    fn after_batch(&mut self) -> Option<i64> {
        None
    }

    /// Something other than this rule has moved the stream to `watermark`.
    #[doc(hidden)]
    fn on_advance(&mut self, _watermark: i64) {}

    /// The processing time at which it needs a batch, even an empty one.
    #[doc(hidden)]
    fn wake_at(&self) -> Option<i64> {
        None
    }

    /// How many partitions it keeps, if it is a rule that has them.
    #[doc(hidden)]
    fn partitions(&self) -> Option<usize> {
        None
    }

    /// Whether all that it knows can be saved.
    #[doc(hidden)]
    fn can_be_saved(&self) -> bool {
        true
    }

    /// Adds its words to the kind of its operator, if it has state.
    #[doc(hidden)]
    fn describe(&self, _kind: &mut String) {}

    /// Saves its state. The values are the encoded keys of partitions.
    #[doc(hidden)]
    fn save(&self, _to: &mut RuleSaver<'_>) -> Result<(), BoxError> {
        Ok(())
    }

    /// Reads what `save` wrote.
    #[doc(hidden)]
    fn restore(&mut self, _from: &mut RuleLoader<'_>) -> Result<(), BoxError> {
        Ok(())
    }
}

pub(super) type RuleSaver<'a> = dyn Saver<(), Vec<u8>, ()> + 'a;
pub(super) type RuleLoader<'a> = dyn Loader<(), Vec<u8>, ()> + 'a;

/// Prepares a rule within another. That asks it only about records, so it must have no partitions.
pub(super) fn prepare_inner<T>(
    rule: &mut impl WatermarkGenerator<T>,
    unit: TimeUnit,
) -> Result<(), TimeError> {
    match rule.partitions() {
        Some(_) => Err(TimeError::RuleAfterPartitions),
        None => rule.prepare(unit),
    }
}

/// What a rule is told of processing time.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Tick {
    pub(crate) now: i64,
    /// Whether the job has held a source back since the last tick.
    pub(crate) held_back: bool,
    pub(crate) idle_timeout: Option<i64>,
}

impl<T, G: FnMut(&T, i64) -> Option<i64>> WatermarkGenerator<T> for G {
    #[inline(always)]
    fn on_event(&mut self, record: &T, timestamp: i64) -> Option<i64> {
        self(record, timestamp)
    }
}

/// The rule of [`Watermarks::bounded_out_of_orderness`].
#[derive(Clone, Copy, Debug)]
pub struct Lag {
    bound: Duration,
    /// The same in the job's unit, once that is known.
    count: i64,
}

impl<T> WatermarkGenerator<T> for Lag {
    #[inline(always)]
    fn on_event(&mut self, _: &T, timestamp: i64) -> Option<i64> {
        timestamp.checked_add(-self.count - 1)
    }

    #[inline(always)]
    fn offset(&self) -> Option<i64> {
        Some(-self.count - 1)
    }

    fn prepare(&mut self, unit: TimeUnit) -> Result<(), TimeError> {
        unit.count("out-of-orderness", self.bound).map(|count| self.count = count)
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
