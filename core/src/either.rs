//! Two streams as one.

use alloc::borrow::Cow;

use crate::KeySelector;

/// A record of one of two connected streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Either<L, R> {
    /// From the stream that `connect` was called on.
    Left(L),
    /// From the stream that was passed to it.
    Right(R),
}

/// A pair of selectors finds the keys of two connected streams.
impl<L, R, A, B> KeySelector<Either<L, R>> for (A, B)
where
    A: KeySelector<L>,
    B: KeySelector<R, Key = A::Key, Borrowed = A::Borrowed>,
{
    type Key = A::Key;
    type Borrowed = A::Borrowed;

    #[inline(always)]
    fn key<'a>(&mut self, record: &'a Either<L, R>) -> Cow<'a, A::Borrowed> {
        match record {
            Either::Left(left) => self.0.key(left),
            Either::Right(right) => self.1.key(right),
        }
    }
}
