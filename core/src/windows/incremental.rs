//! Window functions that fold each record in as it arrives.

use core::cmp::Ordering;

use super::function::WindowFunction;
use super::{Aggregate, Windowed};
use crate::plumbing::{Loader, Malformed, Saver};
use crate::{BoxError, Output};

/// Combines the records two at a time, and emits what `shape` makes of the result.
pub fn reduce<T, K, U, F, G>(
    function: F,
    shape: G,
) -> impl WindowFunction<T, K, Out = U, Value = T, Other = ()>
where
    T: Clone + Send + 'static,
    F: FnMut(T, T) -> T + Send + 'static,
    G: FnMut(Windowed<K, T>) -> U + Send + 'static,
{
    Reduce { function, shape }
}

struct Reduce<F, G> {
    function: F,
    shape: G,
}

impl<T, K, U, F, G> WindowFunction<T, K> for Reduce<F, G>
where
    T: Clone + Send + 'static,
    F: FnMut(T, T) -> T + Send + 'static,
    G: FnMut(Windowed<K, T>) -> U + Send + 'static,
{
    /// `None` only while the function has the value.
    type Acc = Option<T>;
    type Out = U;
    type Value = T;
    type Other = ();

    #[inline(always)]
    fn start_ref(&mut self, record: &T) -> Option<T> {
        Some(record.clone())
    }

    #[inline(always)]
    fn add_ref(&mut self, acc: &mut Option<T>, record: &T) {
        self.add(acc, record.clone());
    }

    #[inline(always)]
    fn start(&mut self, record: T) -> Option<T> {
        Some(record)
    }

    #[inline(always)]
    fn add(&mut self, acc: &mut Option<T>, record: T) {
        if let Some(so_far) = acc.take() {
            *acc = Some((self.function)(so_far, record));
        }
    }

    #[inline]
    fn merge(&mut self, acc: &mut Option<T>, other: Option<T>) {
        other.into_iter().for_each(|other| self.add(acc, other));
    }

    #[inline(always)]
    fn emit(
        &mut self,
        result: Windowed<K, Option<T>>,
        out: &mut Output<'_, U>,
    ) -> Result<(), BoxError> {
        if let Windowed { key, window, value: Some(value) } = result {
            out.push((self.shape)(Windowed { key, window, value }));
        }
        Ok(())
    }

    fn name(&self) -> &'static str {
        "reduce"
    }

    fn save(&self, acc: &Option<T>, to: &mut impl Saver<K, T, ()>) -> Result<(), BoxError> {
        to.value(acc.as_ref().ok_or(Malformed)?)
    }

    fn load(&mut self, from: &mut impl Loader<K, T, ()>) -> Result<Option<T>, BoxError> {
        from.value().map(Some)
    }
}

/// Runs an [`Aggregate`].
pub fn aggregate<T, K, A: Aggregate<T>>(
    aggregate: A,
) -> impl WindowFunction<T, K, Out = Windowed<K, A::Output>, Value = A::Accumulator, Other = ()> {
    Aggregated(aggregate)
}

struct Aggregated<A>(A);

impl<T, K, A: Aggregate<T>> WindowFunction<T, K> for Aggregated<A> {
    type Acc = A::Accumulator;
    type Out = Windowed<K, A::Output>;
    type Value = A::Accumulator;
    type Other = ();

    #[inline(always)]
    fn start_ref(&mut self, record: &T) -> Self::Acc {
        let mut acc = self.0.create_accumulator();
        self.0.add(&mut acc, record);
        acc
    }

    #[inline(always)]
    fn add_ref(&mut self, acc: &mut Self::Acc, record: &T) {
        self.0.add(acc, record);
    }

    #[inline]
    fn merge(&mut self, acc: &mut Self::Acc, other: Self::Acc) {
        self.0.merge(acc, other);
    }

    #[inline(always)]
    fn emit(
        &mut self,
        result: Windowed<K, Self::Acc>,
        out: &mut Output<'_, Self::Out>,
    ) -> Result<(), BoxError> {
        let Windowed { key, window, value } = result;
        out.push(Windowed { key, window, value: self.0.result(value) });
        Ok(())
    }

    fn name(&self) -> &'static str {
        "aggregate"
    }

    fn save(&self, acc: &Self::Acc, to: &mut impl Saver<K, Self::Acc, ()>) -> Result<(), BoxError> {
        to.value(acc)
    }

    fn load(&mut self, from: &mut impl Loader<K, Self::Acc, ()>) -> Result<Self::Acc, BoxError> {
        from.value()
    }
}

/// Emits the record whose `measure` compares to every other's as `wanted`. Of equals the first to
/// arrive wins, and a measure that is not even equal to itself, such as NaN, loses to all others.
pub fn extreme<T, K, M, F>(
    wanted: Ordering,
    measure: F,
) -> impl WindowFunction<T, K, Out = T, Value = T, Other = ()>
where
    T: Clone + Send + 'static,
    M: PartialOrd,
    F: FnMut(&T) -> M + Send + 'static,
{
    Extreme { wanted, measure, arrivals: 0 }
}

struct Extreme<F> {
    wanted: Ordering,
    measure: F,
    arrivals: u64,
}

/// The record that leads so far.
#[derive(Clone)]
struct Best<T> {
    /// Its number of arrival, so that ties end the same in any order of merging.
    arrival: u64,
    record: T,
}

impl<F> Extreme<F> {
    #[inline(always)]
    fn beats<T, M: PartialOrd>(&mut self, challenger: &T, holder: &T) -> bool
    where
        F: FnMut(&T) -> M,
    {
        let challenger = (self.measure)(challenger);
        let holder = (self.measure)(holder);
        let is_ordered = |measure: &M| measure.partial_cmp(measure).is_some();
        match challenger.partial_cmp(&holder) {
            Some(order) => order == self.wanted,
            None => is_ordered(&challenger) && !is_ordered(&holder),
        }
    }

    #[inline(always)]
    fn numbered<T>(&mut self, record: T) -> Best<T> {
        self.arrivals += 1;
        Best { arrival: self.arrivals, record }
    }
}

impl<T, K, M, F> WindowFunction<T, K> for Extreme<F>
where
    T: Clone + Send + 'static,
    M: PartialOrd,
    F: FnMut(&T) -> M + Send + 'static,
{
    type Acc = Best<T>;
    type Out = T;
    type Value = T;
    type Other = ();

    const WINNER: Option<fn(Best<T>) -> T> = Some(|best| best.record);

    #[inline(always)]
    fn start_ref(&mut self, record: &T) -> Best<T> {
        self.numbered(record.clone())
    }

    #[inline(always)]
    fn add_ref(&mut self, acc: &mut Best<T>, record: &T) {
        if self.beats(record, &acc.record) {
            *acc = self.numbered(record.clone());
        }
    }

    #[inline(always)]
    fn start(&mut self, record: T) -> Best<T> {
        self.numbered(record)
    }

    #[inline(always)]
    fn add(&mut self, acc: &mut Best<T>, record: T) {
        if self.beats(&record, &acc.record) {
            *acc = self.numbered(record);
        }
    }

    fn merge(&mut self, acc: &mut Best<T>, other: Best<T>) {
        let wins = match other.arrival < acc.arrival {
            true => !self.beats(&acc.record, &other.record),
            false => self.beats(&other.record, &acc.record),
        };
        if wins {
            *acc = other;
        }
    }

    #[inline]
    fn emit(
        &mut self,
        result: Windowed<K, Best<T>>,
        out: &mut Output<'_, T>,
    ) -> Result<(), BoxError> {
        out.push(result.value.record);
        Ok(())
    }

    fn any_order(&self, _: bool) -> bool {
        true
    }

    fn name(&self) -> &'static str {
        if self.wanted == Ordering::Less { "min_by" } else { "max_by" }
    }

    fn save(&self, acc: &Best<T>, to: &mut impl Saver<K, T, ()>) -> Result<(), BoxError> {
        to.count(acc.arrival);
        to.value(&acc.record)
    }

    fn load(&mut self, from: &mut impl Loader<K, T, ()>) -> Result<Best<T>, BoxError> {
        let arrival = from.count()?;
        // That leaves room to count on.
        Malformed::unless(arrival <= u64::MAX / 2)?;
        self.arrivals = self.arrivals.max(arrival);
        Ok(Best { arrival, record: from.value()? })
    }
}
