//! What an interval join makes of its records.

use core::cell::Cell;

use crate::Either;

/// The function of an inner or an outer join.
pub(super) trait JoinFunction<L, R> {
    type Out;

    /// What a buffered record knows of its partners.
    type Met: Met;

    /// Whether records without a partner may be emitted.
    const IS_OUTER: bool;

    fn pair(&mut self, left: &L, right: &R) -> Option<Self::Out>;

    /// The result for a record that has had no partner, and can get none any more.
    fn single(&mut self, record: Either<&L, &R>) -> Option<Self::Out>;
}

/// Whether a record has met a partner. For an inner join it takes no room.
pub(super) trait Met: Default {
    fn set(&self);

    fn is_single(&self) -> bool;
}

impl Met for () {
    #[inline(always)]
    fn set(&self) {}

    #[inline(always)]
    fn is_single(&self) -> bool {
        false
    }
}

impl Met for Cell<bool> {
    #[inline(always)]
    fn set(&self) {
        self.set(true);
    }

    #[inline(always)]
    fn is_single(&self) -> bool {
        !self.get()
    }
}

pub(super) struct Inner<F>(pub(super) F);

impl<L, R, U, F: FnMut(&L, &R) -> U> JoinFunction<L, R> for Inner<F> {
    type Out = U;
    type Met = ();

    const IS_OUTER: bool = false;

    #[inline(always)]
    fn pair(&mut self, left: &L, right: &R) -> Option<U> {
        Some((self.0)(left, right))
    }

    #[inline(always)]
    fn single(&mut self, _: Either<&L, &R>) -> Option<U> {
        None
    }
}

pub(super) struct Outer<F>(pub(super) F);

impl<L, R, U, F: FnMut(Option<&L>, Option<&R>) -> Option<U>> JoinFunction<L, R> for Outer<F> {
    type Out = U;
    type Met = Cell<bool>;

    const IS_OUTER: bool = true;

    #[inline(always)]
    fn pair(&mut self, left: &L, right: &R) -> Option<U> {
        (self.0)(Some(left), Some(right))
    }

    #[inline(always)]
    fn single(&mut self, record: Either<&L, &R>) -> Option<U> {
        match record {
            Either::Left(left) => (self.0)(Some(left), None),
            Either::Right(right) => (self.0)(None, Some(right)),
        }
    }
}
