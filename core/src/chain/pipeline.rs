//! A chain that has its sink, and runs.

use core::marker::PhantomData;
use core::{fmt, mem};

use super::ChainError;
use super::clock::RisingClock;
use super::stage::BoxedStage;
use crate::plumbing::{Batch, LegalMarks};
use crate::time::{Timed, Untimed};

/// A running [`Chain`](super::Chain) that takes records of type `In`.
///
/// Each call returns when all that it causes has reached the sink. Nothing happens between calls.
/// The [module](super) has an example.
///
/// An error from a function fails the pipeline, as it fails a job. What was emitted before it
/// still reaches the sink, no open window or timer fires afterwards, and every later call returns
/// [`ChainError::AlreadyFailed`]. Dropping a pipeline fires nothing either.
#[must_use = "a pipeline does nothing until it is fed"]
pub struct Pipeline<'a, In, Time = Untimed> {
    first: BoxedStage<'a, In>,
    clock: RisingClock<'a>,
    /// Empty between calls.
    input: Batch<In>,
    marks: LegalMarks,
    has_failed: bool,
    time: PhantomData<Time>,
}

/// What a pipeline dropped without failing, from [`Pipeline::finish`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Summary {
    /// Late records that [`drop_late_data`](super::WindowedChain::drop_late_data) let go.
    pub late_records: u64,
    /// Processing-time timers that were set as the input ended, and so never fired.
    pub unfired_timers: usize,
    /// Records that were sent to a side output that nothing reads.
    pub unread_side_records: u64,
}

impl<In> Pipeline<'_, In> {
    /// Runs a record through the chain, and fires what is due by the clock.
    ///
    /// # Errors
    /// If a function fails, or one has failed before.
    pub fn push(&mut self, record: In) -> Result<(), ChainError> {
        self.input.push(record, None);
        self.poll()
    }
}

impl<In> Pipeline<'_, In, Timed> {
    /// Like [`push`](Pipeline::push), for a record with a timestamp in the chain's unit.
    ///
    /// # Errors
    /// If a function fails, or one has failed before.
    pub fn push_at(&mut self, record: In, timestamp: i64) -> Result<(), ChainError> {
        self.input.push(record, Some(timestamp));
        self.poll()
    }

    /// Says that records at or before `time` are late from now on, and fires what that makes due.
    /// A watermark that is no higher than the last is ignored.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, windows::Tumbling};
    /// # use core::time::Duration;
    /// let sums = CollectingSink::new();
    /// let mut pipeline = Chain::<u32>::timed(|| 0)
    ///     .window_all(Tumbling::of(Duration::from_millis(10)))
    ///     .reduce(|a, b| a + b)
    ///     .sink_to(&sums)?;
    /// pipeline.push_at(20, 7)?;
    /// pipeline.push_at(22, 3)?;
    /// assert!(sums.is_empty());
    /// pipeline.watermark(9)?;
    /// assert_eq!(sums.elements(), [42]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If a function fails, or one has failed before.
    pub fn watermark(&mut self, time: i64) -> Result<(), ChainError> {
        self.marks.raise(&mut self.input, time);
        self.poll()
    }
}

impl<'a, In, Time> Pipeline<'a, In, Time> {
    pub(super) fn start(
        first: BoxedStage<'a, In>,
        clock: RisingClock<'a>,
    ) -> Result<Self, ChainError> {
        let mut pipeline = Self {
            first,
            clock,
            input: Batch::new(),
            marks: LegalMarks::new(),
            has_failed: false,
            time: PhantomData,
        };
        // An idle timeout runs from here.
        pipeline.poll()?;
        Ok(pipeline)
    }

    /// Reads the clock, and fires the processing-time windows and timers that are due.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, windows::{ProcessingTime, Tumbling}};
    /// # use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// # use core::time::Duration;
    /// let millis = AtomicU32::new(250);
    /// let sums = CollectingSink::new();
    /// let mut pipeline = Chain::<u32>::new(|| i64::from(millis.load(Relaxed)))
    ///     .window_all(ProcessingTime(Tumbling::of(Duration::from_secs(1))))
    ///     .reduce(|a, b| a + b)
    ///     .sink_to(&sums)?;
    /// pipeline.push(7)?;
    /// assert_eq!(pipeline.next_timer(), Some(1_000));
    ///
    /// millis.store(1_000, Relaxed);
    /// pipeline.poll()?;
    /// assert_eq!(sums.elements(), [7]);
    /// assert_eq!(pipeline.next_timer(), None);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If a function fails, or one has failed before.
    pub fn poll(&mut self) -> Result<(), ChainError> {
        // The flag is set for the length of the call, so that a panic leaves it set.
        if mem::replace(&mut self.has_failed, true) {
            self.input.clear();
            return Err(ChainError::AlreadyFailed);
        }
        self.clock.read();
        if !self.input.is_empty() {
            self.first.process(&mut self.input, &mut self.clock)?;
        }
        self.first.fire_timers(&mut self.clock)?;
        self.has_failed = false;
        Ok(())
    }

    /// The time on the clock at which to [`poll`](Self::poll) next. Until then, only input gives
    /// the pipeline work, so you can sleep. Ask again after each call that feeds or polls it.
    ///
    /// The time may have passed already, and may be that of a timer that was deleted since.
    #[must_use]
    pub fn next_timer(&self) -> Option<i64> {
        if self.has_failed { None } else { self.first.next_timer() }
    }

    /// How many late records were dropped so far, with or without
    /// [`drop_late_data`](super::WindowedChain::drop_late_data). A program that never finishes
    /// learns of them here.
    #[must_use]
    pub fn late_records(&self) -> u64 {
        self.first.summary().late_records
    }

    /// Ends the input, which fires all windows that go by time, and all pending timers.
    ///
    /// ```
    /// # use catchment_core::chain::{Chain, ChainError};
    /// # use catchment_core::{time::Watermarks, windows::Tumbling};
    /// # use core::time::Duration;
    /// let mut sums = Vec::new();
    /// let mut pipeline = Chain::<i64>::new(|| 0)
    ///     .assign_timestamps(|&time| time, Watermarks::monotonic())
    ///     .window_all(Tumbling::of(Duration::from_millis(30)))
    ///     .reduce(|a, b| a + b)
    ///     .for_each(|sum| sums.push(sum))?;
    /// [10, 200, 15].into_iter().try_for_each(|time| pipeline.push(time))?;
    /// assert_eq!(pipeline.late_records(), 1);
    /// assert!(matches!(pipeline.finish(), Err(ChainError::Late { timestamp: 15, .. })));
    /// assert_eq!(sums, [10, 200]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If a function fails, or one has failed before. Otherwise [`ChainError::Late`], after all
    /// results, if a window dropped late records and was not told to.
    pub fn finish(mut self) -> Result<Summary, ChainError> {
        self.marks.raise(&mut self.input, i64::MAX);
        self.poll()?;
        self.first.end(&mut self.clock)?;
        match self.first.late_error() {
            Some(error) => Err(error),
            None => Ok(self.first.summary()),
        }
    }
}

impl<In, Time> fmt::Debug for Pipeline<'_, In, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline")
            .field("next_timer", &self.next_timer())
            .field("has_failed", &self.has_failed)
            .finish_non_exhaustive()
    }
}
