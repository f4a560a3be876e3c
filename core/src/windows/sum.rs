//! The window function that adds up, and never wraps round.

use core::any::{Any, type_name};
use core::ops::AddAssign;
use core::{fmt, mem};

use super::Windowed;
use super::function::WindowFunction;
use crate::plumbing::{Loader, Saver};
use crate::{BoxError, Output};

/// Adds up what `term` gives for each record. If a primitive integer overflows, it emits nothing
/// more, and fails with [`SumOverflow`] where it would have.
pub fn sum<T, K, N, F>(
    term: F,
) -> impl WindowFunction<T, K, Out = Windowed<K, N>, Value = N, Other = ()>
where
    N: AddAssign + Default + Clone + Send + 'static,
    F: FnMut(&T) -> N + Clone + Send + 'static,
{
    Sum { name: "sum", term, has_overflowed: false }
}

/// Counts the records.
pub fn count<T: 'static, K>()
-> impl WindowFunction<T, K, Out = Windowed<K, u64>, Value = u64, Other = ()> {
    Sum { name: "count", term: one::<T>, has_overflowed: false }
}

#[inline(always)]
fn one<T>(_: &T) -> u64 {
    1
}

/// The sum of a window, or of a part of one, did not fit in its integer type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SumOverflow {
    /// The name of that type, such as `u8`.
    pub type_name: &'static str,
}

impl fmt::Display for SumOverflow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a window's sum does not fit in {}: sum in a wider type", self.type_name)
    }
}

impl core::error::Error for SumOverflow {}

struct Sum<F> {
    name: &'static str,
    term: F,
    /// It is reported by the next result or checkpoint, so that adding stays a loop that cannot fail.
    has_overflowed: bool,
}

impl<F> Sum<F> {
    #[inline(always)]
    fn check<N>(&self) -> Result<(), BoxError> {
        if self.has_overflowed { Err(overflow(type_name::<N>())) } else { Ok(()) }
    }

    #[inline(always)]
    fn accumulate<N: AddAssign + 'static>(&mut self, sum: &mut N, term: N) {
        if try_add(sum, term).is_err() {
            self.has_overflowed = true;
        }
    }
}

/// Adds `term` to `sum`, or gives it back if they are integers and that would overflow.
///
/// No trait tells integers from other types that have `+=`, so this asks for each by name. The
/// compiler knows the answers, and keeps one branch.
#[inline(always)]
fn try_add<N: AddAssign + 'static>(sum: &mut N, term: N) -> Result<(), N> {
    macro_rules! checked {
        ($($integer:ty),*) => {$(
            if const { size_of::<N>() == size_of::<$integer>() }
                && let Some(sum) = <dyn Any>::downcast_mut::<$integer>(sum)
                && let Some(&integer) = <dyn Any>::downcast_ref::<$integer>(&term)
            {
                *sum = sum.checked_add(integer).ok_or(term)?;
                return Ok(());
            }
        )*};
    }
    checked!(u64, i64, u32, i32, usize, isize, u16, i16, u8, i8, u128, i128);
    *sum += term;
    Ok(())
}

impl<T, K, N, F> WindowFunction<T, K> for Sum<F>
where
    N: AddAssign + Default + Clone + Send + 'static,
    F: FnMut(&T) -> N + Clone + Send + 'static,
{
    type Acc = N;
    type Out = Windowed<K, N>;
    type Value = N;
    type Other = ();

    #[inline(always)]
    fn start_ref(&mut self, record: &T) -> N {
        let mut sum = N::default();
        let term = (self.term)(record);
        self.accumulate(&mut sum, term);
        sum
    }

    #[inline(always)]
    fn add_ref(&mut self, sum: &mut N, record: &T) {
        let term = (self.term)(record);
        self.accumulate(sum, term);
    }

    #[inline(always)]
    fn add_or_restart(&mut self, sum: &mut N, record: T) -> Option<(T, N)> {
        let term = try_add(sum, (self.term)(&record)).err()?;
        Some((record, mem::replace(sum, term)))
    }

    #[inline]
    fn merge(&mut self, sum: &mut N, other: N) {
        self.accumulate(sum, other);
    }

    #[inline(always)]
    fn emit(
        &mut self,
        sum: Windowed<K, N>,
        out: &mut Output<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        self.check::<N>()?;
        out.push(sum);
        Ok(())
    }

    fn any_order(&self, _: bool) -> bool {
        true
    }

    fn name(&self) -> &'static str {
        self.name
    }

    fn save(&self, acc: &N, to: &mut impl Saver<K, N, ()>) -> Result<(), BoxError> {
        self.check::<N>()?;
        to.value(acc)
    }

    fn load(&mut self, from: &mut impl Loader<K, N, ()>) -> Result<N, BoxError> {
        from.value()
    }
}

#[cold]
fn overflow(type_name: &'static str) -> BoxError {
    SumOverflow { type_name }.into()
}
