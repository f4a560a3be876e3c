//! The contract between the window operator and what it computes.

use super::Windowed;
use crate::plumbing::{Loader, Malformed, Outlet, Progress, Saver, TimeLimit};
use crate::{BoxError, Output};

/// What a window with keys `K` keeps of its records, and what it emits.
pub trait WindowFunction<T, K>: Send + 'static {
    /// What is kept per key and window. It never stands for no records.
    type Acc: Clone + Send + 'static;

    /// What is emitted.
    type Out;

    /// The user's type in a saved accumulator.
    type Value;

    /// A second such type: the right records of a join.
    type Other;

    /// Whether an accumulator is its records, which can then be [saved](Self::save_record) alone too.
    const KEEPS_RECORDS: bool = false;

    /// Set if the function picks one record, which then stands for all those of its accumulator. The
    /// first of equals wins, so even [`any_order`](Self::any_order) needs to know which that was.
    const WINNER: Option<fn(Self::Acc) -> T> = None;

    /// An accumulator of a record that other windows need too.
    fn start_ref(&mut self, record: &T) -> Self::Acc;

    /// Adds a record that other windows need too.
    fn add_ref(&mut self, acc: &mut Self::Acc, record: &T);

    /// An accumulator of one record.
    #[inline(always)]
    fn start(&mut self, record: T) -> Self::Acc {
        self.start_ref(&record)
    }

    /// Adds a record.
    #[inline(always)]
    fn add(&mut self, acc: &mut Self::Acc, record: T) {
        self.add_ref(acc, &record);
    }

    /// Like [`add`](Self::add), but if the record does not fit, `acc` starts again from it. Both the
    /// record and the old accumulator are then returned.
    #[inline(always)]
    fn add_or_restart(&mut self, acc: &mut Self::Acc, record: T) -> Option<(T, Self::Acc)> {
        self.add(acc, record);
        None
    }

    /// Starts loading the memory that `acc` owns, which will soon be added to or emitted.
    #[inline(always)]
    fn prefetch(_acc: &Self::Acc) {}

    /// Adds the records of `other`.
    fn merge(&mut self, acc: &mut Self::Acc, other: Self::Acc);

    /// Emits a window's result, or leaves that to [`resume`](Self::resume).
    ///
    /// # Errors
    /// If there is no right result. That fails the job.
    fn emit(
        &mut self,
        result: Windowed<K, Self::Acc>,
        out: &mut Output<'_, Self::Out>,
    ) -> Result<(), BoxError>;

    /// Like [`emit`](Self::emit), for a window that fires early or late, and lives on.
    ///
    /// # Errors
    /// As for `emit`.
    fn emit_again(
        &mut self,
        result: Windowed<K, &mut Self::Acc>,
        out: &mut Output<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        let Windowed { key, window, value } = result;
        let value = self.copy(value);
        self.emit(Windowed { key, window, value }, out)
    }

    /// Emits what is left of the last result. No other is emitted until this is `Done`.
    #[inline(always)]
    fn resume(&mut self, _: &mut Outlet<Self::Out>, _: &mut TimeLimit<'_>) -> Progress {
        Progress::Done
    }

    /// Whether records may be folded in any order and grouping, given whether the user said so.
    fn any_order(&self, declared: bool) -> bool {
        declared
    }

    /// A copy to emit while the window lives on.
    fn copy(&mut self, acc: &Self::Acc) -> Self::Acc {
        acc.clone()
    }

    /// Takes back an accumulator that will not be emitted.
    fn discard(&mut self, _: Self::Acc) {}

    /// Frees the room that it keeps for later accumulators.
    fn shrink(&mut self) {}

    /// How many records the accumulators hold.
    fn buffered(&self) -> usize {
        0
    }

    /// Its word in the [kind](crate::plumbing::Stateful::kind) of its operator.
    fn name(&self) -> &'static str;

    /// Writes an accumulator to a checkpoint.
    ///
    /// # Errors
    /// If `to` fails, or the accumulator is known to be wrong.
    fn save(
        &self,
        acc: &Self::Acc,
        to: &mut impl Saver<K, Self::Value, Self::Other>,
    ) -> Result<(), BoxError>;

    /// Reads what [`save`](Self::save) wrote, which may have been on another subtask.
    ///
    /// # Errors
    /// If that is not what it finds.
    fn load(
        &mut self,
        from: &mut impl Loader<K, Self::Value, Self::Other>,
    ) -> Result<Self::Acc, BoxError>;

    /// Writes a record to a checkpoint.
    ///
    /// # Errors
    /// If `to` fails, or the function [keeps no records](Self::KEEPS_RECORDS).
    fn save_record(
        _: &T,
        _to: &mut impl Saver<K, Self::Value, Self::Other>,
    ) -> Result<(), BoxError> {
        Err(Malformed.into())
    }

    /// Reads what [`save_record`](Self::save_record) wrote.
    ///
    /// # Errors
    /// If that is not what it finds.
    fn load_record(_from: &mut impl Loader<K, Self::Value, Self::Other>) -> Result<T, BoxError> {
        Err(Malformed.into())
    }
}
