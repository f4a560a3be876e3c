use core::marker::PhantomData;

use crate::plumbing::{
    Batch, Context, Gauges, Mark, Operator, Outlet, Progress, Resolution, Run, Tail,
};
use crate::state::KeyedState;
use crate::time::Clock;
use crate::{BoxError, KeySelector};

/// Turns each record into any number of others, even endlessly many: it pauses in the middle of
/// an iterator when the outlet is full.
pub fn flat_map<T, I, F>(function: F) -> impl Operator<T, I::Item>
where
    F: FnMut(T) -> I,
    I: IntoIterator,
{
    expanding(Stateless(function))
}

/// Like [`flat_map`], and the function also gets the state of the record's key.
pub fn flat_map_with_state<T, K, S, I, F>(selector: K, function: F) -> impl Operator<T, I::Item>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    expanding(Stateful { selector, state: KeyedState::new(), function, records: PhantomData })
}

pub(super) fn expanding<T, E: Expand<T>>(
    expand: E,
) -> impl Operator<T, <E::Iter as Iterator>::Item> {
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

/// The part that differs between the forms.
pub(super) trait Expand<T> {
    type Iter: Iterator;

    fn expand(&mut self, record: T, timestamp: Option<i64>) -> Self::Iter;

    /// Gets ready for these records.
    fn prepare(&mut self, _records: &[T]) {}

    fn see_clock(&mut self, _: &dyn Clock) {}

    #[inline(always)]
    fn see_watermark(&mut self, _: i64) {}

    fn resolve(&self, downstream: Resolution) -> Resolution {
        downstream
    }

    fn wake_at(&self) -> Option<i64> {
        None
    }

    fn keys(&self) -> usize {
        0
    }
}

struct Stateless<F>(F);

impl<T, I: IntoIterator, F: FnMut(T) -> I> Expand<T> for Stateless<F> {
    type Iter = I::IntoIter;

    #[inline(always)]
    fn expand(&mut self, record: T, _: Option<i64>) -> I::IntoIter {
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
    fn expand(&mut self, record: T, _: Option<i64>) -> I::IntoIter {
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
            let records = self.expand.expand(record, run.time());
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
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        self.expand.see_clock(cx.clock);
        if !input.is_resumed() {
            self.expand.prepare(input.records());
        }
        let mut elements = input.drain();
        loop {
            // The buffer grows only when it is full, as it would by pushing.
            let room = out.room().min(out.batch.spare_capacity()).max(1);
            let is_timed = elements.is_timed() || matches!(self.unfinished, Some((_, Some(_))));
            let tail = out.batch.tail(room, is_timed && out.needs_timestamps);
            if self.expand_run(elements.run(elements.records_before_mark()), tail) {
                let Some(mark) = elements.next_mark() else { return Ok(Progress::Done) };
                if let Mark::Watermark(watermark) = mark {
                    self.expand.see_watermark(watermark);
                }
                out.mark(mark);
            } else if out.is_full() {
                return Ok(Progress::Paused);
            }
        }
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        self.expand.resolve(downstream.clone())
    }

    fn wake_at(&self) -> Option<i64> {
        self.expand.wake_at()
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.expand.keys(), ..Gauges::default() }
    }
}
