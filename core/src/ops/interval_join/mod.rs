mod function;
mod pairing;
mod side;

use core::ops::Bound;

use self::function::{Inner, JoinFunction, Outer};
use self::pairing::IntervalJoin;
use super::waiting::Waiting;
use crate::plumbing::{Operator, Stateful};
use crate::time::TimeError;
use crate::{Either, KeySelector, OutputTag};

/// Calls `function` with each pair of equal key for which the right timestamp less the left one
/// lies in `between`. The result has the later of the two timestamps.
///
/// A record from before the watermark goes to `late`. One without a timestamp makes it panic.
///
/// # Errors
/// If `between` starts after it ends.
pub fn interval_join<L, R, U, S, F>(
    selector: S,
    between: (Bound<i64>, Bound<i64>),
    late: Option<OutputTag<Either<L, R>>>,
    function: F,
) -> Result<impl Operator<Either<L, R>, U> + Stateful<Key = S::Key, Value = L, Other = R>, TimeError>
where
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(&L, &R) -> U,
{
    join(selector, between, late, Inner(function))
}

/// Like [`interval_join`], and `function` also gets each record that has had no partner, when the
/// watermark reaches the last timestamp that one could have had, or else its own. That is the
/// result's timestamp. A record at the watermark itself is late too, for its partner may be gone.
///
/// # Errors
/// If `between` starts after it ends.
pub fn outer_interval_join<L, R, U, S, F>(
    selector: S,
    between: (Bound<i64>, Bound<i64>),
    late: Option<OutputTag<Either<L, R>>>,
    function: F,
) -> Result<impl Operator<Either<L, R>, U> + Stateful<Key = S::Key, Value = L, Other = R>, TimeError>
where
    L: 'static,
    R: 'static,
    S: KeySelector<Either<L, R>>,
    F: FnMut(Option<&L>, Option<&R>) -> Option<U>,
{
    join(selector, between, late, Outer(function))
}

fn join<L: 'static, R: 'static, S: KeySelector<Either<L, R>>, F: JoinFunction<L, R>>(
    selector: S,
    between: (Bound<i64>, Bound<i64>),
    late: Option<OutputTag<Either<L, R>>>,
    function: F,
) -> Result<
    impl Operator<Either<L, R>, F::Out> + Stateful<Key = S::Key, Value = L, Other = R>,
    TimeError,
> {
    use Bound::{Excluded, Included};
    if let (Included(lower) | Excluded(lower), Included(upper) | Excluded(upper)) = between
        && lower > upper
    {
        return Err(TimeError::ReversedBounds { lower, upper });
    }
    let least = last_admitted(between.0, 1);
    let most = last_admitted(between.1, -1);
    Ok(Waiting::new(IntervalJoin::new(selector, function, least, most), late))
}

/// The outermost difference that `bound` admits. The range lies in the direction `inwards`.
fn last_admitted(bound: Bound<i64>, inwards: i128) -> i128 {
    match bound {
        Bound::Included(at) => i128::from(at),
        Bound::Excluded(at) => i128::from(at) + inwards,
        Bound::Unbounded => -inwards * i128::from(u64::MAX),
    }
}
