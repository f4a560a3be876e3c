//! Giving records timestamps, and reading them back.

use alloc::boxed::Box;
use core::panic::Location;

use super::stage::OnLate;
use super::{Chain, ChainError};
use crate::ops;
use crate::plumbing::Operator;
use crate::time::{TimeError, WatermarkGenerator, Watermarks, required};

impl<'a, In: 'a, T: Send + 'a, Time> Chain<'a, In, T, Time> {
    /// Gives each record a timestamp in the chain's [unit](Self::with_time_unit), and replaces the stream's watermarks.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain, time::Watermarks};
    /// let stamped = CollectingSink::new();
    /// let mut pipeline = Chain::<(char, i64)>::new(|| 0)
    ///     .assign_timestamps(|&(_, time)| time, Watermarks::monotonic())
    ///     .map(|(name, _)| name)
    ///     .with_timestamps()
    ///     .sink_to(&stamped)?;
    /// pipeline.push(('a', 7))?;
    /// assert_eq!(stamped.elements(), [('a', 7)]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn assign_timestamps<F, G>(self, timestamp: F, watermarks: Watermarks<G>) -> Self
    where
        F: FnMut(&T) -> i64 + Send + 'a,
        G: WatermarkGenerator<T> + Send + 'a,
    {
        let operator = ops::assign_timestamps(timestamp, watermarks.in_unit(self.unit));
        Self { is_timed: true, ..self.apply_checked(operator, OnLate::Fail) }
    }

    /// Pairs each record with its timestamp. See [`assign_timestamps`](Self::assign_timestamps) for
    /// an example.
    #[track_caller]
    pub fn with_timestamps(self) -> Chain<'a, In, (T, i64), Time> {
        self.needing_timestamps().apply(ops::emit(|record, out| {
            out.push((record, required(out.timestamp())));
            Ok(())
        }))
    }

    /// Refuses the chain unless its records have timestamps here.
    #[track_caller]
    pub(super) fn needing_timestamps(self) -> Self {
        let at = Location::caller();
        if self.is_timed { self } else { self.refuse(ChainError::NoTimestamps { at }) }
    }

    /// Adds an operator that may have refused its arguments.
    #[track_caller]
    pub(super) fn apply_checked<U: Send + 'a>(
        self,
        operator: Result<impl Operator<T, U> + Send + 'a, TimeError>,
        on_late: OnLate,
    ) -> Chain<'a, In, U, Time> {
        let at = Location::caller();
        match operator {
            Ok(operator) => self.try_apply(Ok(Box::new(operator)), on_late),
            Err(error) => self.try_apply(Err(ChainError::Argument { at, error }), on_late),
        }
    }
}
