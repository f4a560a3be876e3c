//! A tumbling, sliding or global window in two halves, with an exchange between them.
//!
//! Each sender runs the *early* half, which folds its records into a partial result per key and
//! pane. The *merging* half is the ordinary window, and adds those to its own accumulators. Together
//! they emit what the window would alone, if its function may fold records in any grouping.
//! Where a partial result is itself a record, the ordinary window needs no change to take it.

mod early;
mod gate;
mod global;
mod merging;
mod packing;
mod payoff;

use alloc::borrow::{Borrow, Cow};

pub use self::early::early_half;
pub use self::global::{global_early_half, global_merging_half};
pub use self::merging::merging_half;
pub use self::packing::{AsRecords, InParts, Packing};
use super::function::WindowFunction;
use crate::KeySelector;

/// What the early half sends to the merging one.
///
/// After a narrower tag, wrapping a record took two misaligned copies, which stalled.
#[derive(Debug)]
#[repr(usize)]
pub enum Part<T, K, A> {
    /// A record as it came, with its own timestamp.
    Record(T),
    /// The accumulator of some records of one key and pane, with a timestamp in that pane. None of
    /// the pane's windows can have fired.
    Partial(K, A),
}

/// The parts of a window over `T` with this key selector and function.
pub type PartOf<T, S, F> =
    Part<T, <S as KeySelector<T>>::Key, <F as WindowFunction<T, <S as KeySelector<T>>::Key>>::Acc>;

/// Finds the key of a [`Part`], given the selector for its records.
#[derive(Clone, Copy, Debug)]
pub struct PartKey<S>(pub S);

impl<T, A, S: KeySelector<T>> KeySelector<Part<T, S::Key, A>> for PartKey<S> {
    type Key = S::Key;
    type Borrowed = S::Borrowed;

    #[inline(always)]
    fn key<'a>(&mut self, part: &'a Part<T, S::Key, A>) -> Cow<'a, S::Borrowed> {
        match part {
            Part::Record(record) => self.0.key(record),
            Part::Partial(key, _) => Cow::Borrowed(key.borrow()),
        }
    }
}
