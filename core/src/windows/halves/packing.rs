//! The forms in which an early half sends records and partial results.

use super::Part;
use crate::plumbing::Batch;
use crate::windows::function::WindowFunction;

/// How the early half of a window with keys `K` and function `F` packs what it sends.
pub trait Packing<T, K, F: WindowFunction<T, K>> {
    /// What travels to the window.
    type Packed;

    /// Packs a record as it came.
    fn record(record: T) -> Self::Packed;

    /// Moves all of `input` to the end of `out`, likewise.
    fn batch(input: &mut Batch<T>, out: &mut Batch<Self::Packed>);

    /// Packs the accumulator of some records of one key and pane.
    fn partial(key: K, acc: F::Acc) -> Self::Packed;
}

/// As [`Part`]s, for a merging half. The function must have no [winner](WindowFunction::WINNER), whose
/// ties would be settled by numbers from different subtasks.
#[derive(Clone, Copy, Debug)]
pub struct InParts;

impl<T, K, F: WindowFunction<T, K>> Packing<T, K, F> for InParts {
    type Packed = Part<T, K, F::Acc>;

    #[inline(always)]
    fn record(record: T) -> Self::Packed {
        Part::Record(record)
    }

    #[inline(always)]
    fn batch(input: &mut Batch<T>, out: &mut Batch<Self::Packed>) {
        out.append_mapped(input, Part::Record);
    }

    #[inline(always)]
    fn partial(key: K, acc: F::Acc) -> Self::Packed {
        Part::Partial(key, acc)
    }
}

/// As plain records, for the ordinary window: a partial result is its
/// [winner](WindowFunction::WINNER). Records that are not folded then cost nothing extra.
#[derive(Clone, Copy, Debug)]
pub struct AsRecords;

impl<T, K, F: WindowFunction<T, K>> Packing<T, K, F> for AsRecords {
    type Packed = T;

    #[inline(always)]
    fn record(record: T) -> T {
        record
    }

    #[inline(always)]
    fn batch(input: &mut Batch<T>, out: &mut Batch<T>) {
        out.append(input);
    }

    #[inline(always)]
    fn partial(_: K, acc: F::Acc) -> T {
        F::WINNER.expect("only a function with a winner sends plain records")(acc)
    }
}
