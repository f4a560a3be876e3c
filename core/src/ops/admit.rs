use core::marker::PhantomData;

use crate::Either;

/// Sorts the input of a process function into its records and its broadcast state.
pub trait Admit<In> {
    /// What the function is called with.
    type Record;

    /// The broadcast state.
    type State;

    /// Returns the input as a record, or takes it into the state.
    fn admit(&mut self, state: &mut Self::State, input: In) -> Option<Self::Record>;

    /// The coming records, if they can be had for nothing.
    fn preview(_: &[In]) -> &[Self::Record] {
        &[]
    }
}

/// Admits everything as a record.
pub fn admit_all<T>() -> impl Admit<T, Record = T, State = ()> {
    All
}

/// Admits left records, and has `update` take right ones into the state.
pub fn admit_left<L, R, B, F>(update: F) -> impl Admit<Either<L, R>, Record = L, State = B>
where
    F: FnMut(&mut B, R),
{
    Left(update, PhantomData)
}

struct All;

impl<T> Admit<T> for All {
    type Record = T;
    type State = ();

    #[inline(always)]
    fn admit(&mut self, (): &mut (), record: T) -> Option<T> {
        Some(record)
    }

    fn preview(records: &[T]) -> &[T] {
        records
    }
}

struct Left<F, B>(F, PhantomData<fn(B)>);

impl<L, R, B, F: FnMut(&mut B, R)> Admit<Either<L, R>> for Left<F, B> {
    type Record = L;
    type State = B;

    #[inline(always)]
    fn admit(&mut self, state: &mut B, input: Either<L, R>) -> Option<L> {
        match input {
            Either::Left(record) => return Some(record),
            Either::Right(rule) => (self.0)(state, rule),
        }
        None
    }
}
