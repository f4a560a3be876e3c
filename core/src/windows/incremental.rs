//! Window functions that fold each record in as it arrives.

use core::cmp::Ordering;
use core::ops::AddAssign;

use super::function::WindowFunction;
use super::{Aggregate, Windowed};
use crate::Output;

/// Combines the records two at a time, and emits what `shape` makes of the result.
pub fn reduce<T, K, U, F, G>(function: F, shape: G) -> impl WindowFunction<T, K, Out = U>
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
    fn emit(&mut self, result: Windowed<K, Option<T>>, out: &mut Output<'_, U>) {
        if let Windowed { key, window, value: Some(value) } = result {
            out.push((self.shape)(Windowed { key, window, value }));
        }
    }
}

/// Runs an [`Aggregate`].
pub fn aggregate<T, K, A: Aggregate<T>>(
    aggregate: A,
) -> impl WindowFunction<T, K, Out = Windowed<K, A::Output>> {
    Aggregated { aggregate, any_order: false }
}

/// Adds up what `term` gives for each record.
pub fn sum<T, K, N, F>(term: F) -> impl WindowFunction<T, K, Out = Windowed<K, N>>
where
    N: AddAssign + Default + Clone + Send + 'static,
    F: FnMut(&T) -> N + Clone + Send + 'static,
{
    Aggregated { aggregate: Sum(term), any_order: true }
}

#[derive(Clone)]
struct Sum<F>(F);

impl<T, N, F> Aggregate<T> for Sum<F>
where
    N: AddAssign + Default + Clone + Send + 'static,
    F: FnMut(&T) -> N + Clone + Send + 'static,
{
    type Accumulator = N;
    type Output = N;

    fn create_accumulator(&mut self) -> N {
        N::default()
    }

    #[inline(always)]
    fn add(&mut self, sum: &mut N, record: &T) {
        *sum += (self.0)(record);
    }

    fn merge(&mut self, sum: &mut N, other: N) {
        *sum += other;
    }

    fn result(&mut self, sum: N) -> N {
        sum
    }
}

struct Aggregated<A> {
    aggregate: A,
    any_order: bool,
}

impl<T, K, A: Aggregate<T>> WindowFunction<T, K> for Aggregated<A> {
    type Acc = A::Accumulator;
    type Out = Windowed<K, A::Output>;

    #[inline(always)]
    fn start_ref(&mut self, record: &T) -> Self::Acc {
        let mut acc = self.aggregate.create_accumulator();
        self.aggregate.add(&mut acc, record);
        acc
    }

    #[inline(always)]
    fn add_ref(&mut self, acc: &mut Self::Acc, record: &T) {
        self.aggregate.add(acc, record);
    }

    #[inline]
    fn merge(&mut self, acc: &mut Self::Acc, other: Self::Acc) {
        self.aggregate.merge(acc, other);
    }

    #[inline(always)]
    fn emit(&mut self, result: Windowed<K, Self::Acc>, out: &mut Output<'_, Self::Out>) {
        let Windowed { key, window, value } = result;
        out.push(Windowed { key, window, value: self.aggregate.result(value) });
    }

    fn any_order(&self, declared: bool) -> bool {
        declared || self.any_order
    }
}

/// Emits the record whose `measure` compares to every other's as `wanted`. Of equals the first to
/// arrive wins, and a measure that is not even equal to itself, such as NaN, loses to all others.
pub fn extreme<T, K, M, F>(wanted: Ordering, measure: F) -> impl WindowFunction<T, K, Out = T>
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

impl<F> Extreme<F> {
    #[inline(always)]
    fn beats<T, M: PartialOrd>(&mut self, challenger: &T, holder: &T) -> bool
    where
        F: FnMut(&T) -> M,
    {
        let (challenger, holder) = ((self.measure)(challenger), (self.measure)(holder));
        let is_ordered = |measure: &M| measure.partial_cmp(measure).is_some();
        match challenger.partial_cmp(&holder) {
            Some(order) => order == self.wanted,
            None => is_ordered(&challenger) && !is_ordered(&holder),
        }
    }

    #[inline(always)]
    fn numbered<T>(&mut self, record: T) -> (u64, T) {
        self.arrivals += 1;
        (self.arrivals, record)
    }
}

impl<T, K, M, F> WindowFunction<T, K> for Extreme<F>
where
    T: Clone + Send + 'static,
    M: PartialOrd,
    F: FnMut(&T) -> M + Send + 'static,
{
    /// The record has its number of arrival, so that ties end the same in any order of merging.
    type Acc = (u64, T);
    type Out = T;

    #[inline(always)]
    fn start_ref(&mut self, record: &T) -> (u64, T) {
        self.numbered(record.clone())
    }

    #[inline(always)]
    fn add_ref(&mut self, acc: &mut (u64, T), record: &T) {
        if self.beats(record, &acc.1) {
            *acc = self.numbered(record.clone());
        }
    }

    #[inline(always)]
    fn start(&mut self, record: T) -> (u64, T) {
        self.numbered(record)
    }

    #[inline(always)]
    fn add(&mut self, acc: &mut (u64, T), record: T) {
        if self.beats(&record, &acc.1) {
            *acc = self.numbered(record);
        }
    }

    fn merge(&mut self, acc: &mut (u64, T), other: (u64, T)) {
        let wins = match other.0 < acc.0 {
            true => !self.beats(&acc.1, &other.1),
            false => self.beats(&other.1, &acc.1),
        };
        if wins {
            *acc = other;
        }
    }

    #[inline]
    fn emit(&mut self, result: Windowed<K, (u64, T)>, out: &mut Output<'_, T>) {
        out.push(result.value.1);
    }

    fn any_order(&self, _: bool) -> bool {
        true
    }
}
