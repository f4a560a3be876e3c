use core::marker::PhantomData;

use crate::plumbing::{Batch, Context, Gauges, Operator, Outlet, Progress, Run, Tail};
use crate::state::KeyedState;
use crate::{BoxError, KeySelector};

/// Turns each record into any number of others, even endlessly many: it pauses in the middle of
/// an iterator when the outlet is full.
pub fn flat_map<T, I, F>(function: F) -> impl Operator<T, I::Item>
where
    F: FnMut(T) -> I,
    I: IntoIterator,
{
    FlatMap { expand: Stateless(function), unfinished: None }
}

/// Like [`flat_map`], and the function also gets the state of the record's key.
pub fn flat_map_with_state<T, K, S, I, F>(selector: K, function: F) -> impl Operator<T, I::Item>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    let expand = Stateful { selector, state: KeyedState::new(), function, records: PhantomData };
    FlatMap { expand, unfinished: None }
}

/// Folds `record` into a key's `total`, and returns a copy of that. It makes a keyed `reduce` of
/// [`flat_map_with_state`].
#[inline(always)]
pub fn fold<T: Clone>(
    total: &mut Option<T>,
    record: T,
    function: impl FnOnce(T, T) -> T,
) -> Option<T> {
    let next = match total.take() {
        Some(total) => function(total, record),
        None => record,
    };
    Some(total.insert(next).clone())
}

/// The part that differs between the two forms.
trait Expand<T> {
    type Iter: Iterator;

    fn expand(&mut self, record: T) -> Self::Iter;

    /// Gets ready for these records.
    fn prepare(&mut self, _records: &[T]) {}

    fn keys(&self) -> usize {
        0
    }
}

struct Stateless<F>(F);

impl<T, I: IntoIterator, F: FnMut(T) -> I> Expand<T> for Stateless<F> {
    type Iter = I::IntoIter;

    #[inline(always)]
    fn expand(&mut self, record: T) -> I::IntoIter {
        (self.0)(record).into_iter()
    }
}

struct Stateful<T, K: KeySelector<T>, S, F> {
    selector: K,
    state: KeyedState<K::Key, S>,
    function: F,
    records: PhantomData<fn(T)>,
}

impl<T, K, S, I, F> Expand<T> for Stateful<T, K, S, F>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    type Iter = I::IntoIter;

    #[inline(always)]
    fn expand(&mut self, record: T) -> I::IntoIter {
        let state = self.state.get_or_default(self.selector.key(&record));
        (self.function)(state, record).into_iter()
    }

    fn prepare(&mut self, records: &[T]) {
        self.state.prefetch(records, &mut self.selector);
    }

    fn keys(&self) -> usize {
        self.state.len()
    }
}

struct FlatMap<E, I> {
    expand: E,
    /// The iterator that filled the outlet, and the timestamp of its records.
    unfinished: Option<(I, Option<i64>)>,
}

impl<E, I: Iterator> FlatMap<E, I> {
    /// Emits `records`, and says whether there is still room.
    #[inline(always)]
    fn emit(&mut self, mut records: I, time: Option<i64>, tail: &mut Tail<'_, I::Item>) -> bool {
        while let Some(record) = records.next() {
            tail.push(record, time);
            if tail.is_full() {
                self.unfinished = Some((records, time));
                return false;
            }
        }
        true
    }

    /// Goes on up to the next mark, and says whether there was room for that.
    #[inline(always)]
    fn expand_run<T>(&mut self, mut run: Run<'_, T>, mut tail: Tail<'_, I::Item>) -> bool
    where
        E: Expand<T, Iter = I>,
    {
        if let Some((records, time)) = self.unfinished.take()
            && !self.emit(records, time, &mut tail)
        {
            return false;
        }
        while let Some(record) = run.next() {
            let records = self.expand.expand(record);
            if !self.emit(records, run.time(), &mut tail) {
                return false;
            }
        }
        true
    }
}

impl<T, I: Iterator, E: Expand<T, Iter = I>> Operator<T, I::Item> for FlatMap<E, I> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<I::Item>,
        _: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        if !input.is_resumed() {
            self.expand.prepare(input.records());
        }
        let mut elements = input.drain();
        loop {
            // The buffer grows only when it is full, as it would by pushing.
            let room = out.room().min(out.batch.spare_capacity()).max(1);
            if self.expand_run(elements.run(elements.records_before_mark()), out.batch.tail(room)) {
                let Some(mark) = elements.next_mark() else { return Ok(Progress::Done) };
                out.mark(mark);
            } else if out.is_full() {
                return Ok(Progress::Paused);
            }
        }
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.expand.keys(), ..Gauges::default() }
    }
}
