use alloc::string::String;

use crate::BoxError;
use crate::plumbing::{
    Batch, Context, Drain, Gauges, LegalMarks, Loader, Mark, Operator, Outlet, Progress,
    Resolution, Run, Saver, Stateful, Tail,
};
use crate::time::Clock;

/// State that is too large for the cache is loaded for so many records, while as many others are
/// expanded. A whole batch at once made `jobs/rolling_sum/keys=1m` a tenth slower.
const AHEAD: usize = 64;

/// Turns each record into any number of others, even endlessly many: it pauses in the middle of
/// an iterator when the outlet is full.
pub fn flat_map<T, I, F>(function: F) -> impl Operator<T, I::Item>
where
    F: FnMut(T) -> I,
    I: IntoIterator,
{
    expanding(Stateless(function))
}

pub(super) fn expanding<T, E: Expand<T>>(expand: E) -> FlatMap<E, E::Iter> {
    FlatMap { expand, unfinished: None, unprepared: 0 }
}

/// The part that differs between the forms.
pub(super) trait Expand<T> {
    type Iter: Iterator;

    fn expand(&mut self, record: T, timestamp: Option<i64>) -> Self::Iter;

    /// Whether it pays to [`prepare`](Self::prepare).
    #[inline(always)]
    fn looks_ahead(&self) -> bool {
        false
    }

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

pub(super) struct FlatMap<E, I> {
    expand: E,
    /// The iterator that filled the outlet, and the timestamp of its records.
    unfinished: Option<(I, Option<i64>)>,
    /// How many records at the end of the input `expand` has not got ready for.
    unprepared: usize,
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

    /// Gets ready for the next run and for the one after it, and says how long the next is.
    #[inline(always)]
    fn prepare_run<T>(&mut self, elements: &Drain<'_, T>) -> usize
    where
        E: Expand<T>,
    {
        if !self.expand.looks_ahead() {
            return elements.records_before_mark();
        }
        let records = elements.records();
        let prepared = records.len().saturating_sub(self.unprepared);
        if prepared <= AHEAD {
            let end = records.len().min(2 * AHEAD);
            self.expand.prepare(&records[prepared..end]);
            self.unprepared = records.len() - end;
        }
        elements.records_before_mark().min(AHEAD)
    }

    /// Goes on to the end of `run`, and says whether there was room for that.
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
            self.unprepared = input.records().len();
        }
        let mut elements = input.drain();
        loop {
            // The buffer grows only when it is full, as it would by pushing.
            let room = out.room().min(out.batch.spare_capacity()).max(1);
            let is_timed = elements.is_timed() || matches!(self.unfinished, Some((_, Some(_))));
            let tail = out.batch.tail(room, is_timed && out.needs_timestamps);
            let count = self.prepare_run(&elements);
            if !self.expand_run(elements.run(count), tail) {
                if out.is_full() {
                    return Ok(Progress::Paused);
                }
            } else if let Some(mark) = elements.next_mark() {
                if let Mark::Watermark(watermark) = mark {
                    self.expand.see_watermark(watermark);
                }
                out.mark(mark);
            } else if elements.records().is_empty() {
                return Ok(Progress::Done);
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

/// No iterator is unfinished at a checkpoint, and no form has a common part.
impl<E: Stateful, I> Stateful for FlatMap<E, I> {
    type Key = E::Key;
    type Value = E::Value;
    type Other = E::Other;

    fn kind(&self) -> String {
        self.expand.kind()
    }

    fn save_entries(
        &mut self,
        to: &mut impl Saver<E::Key, E::Value, E::Other>,
    ) -> Result<(), BoxError> {
        self.expand.save_entries(to)
    }

    fn resume_at(&mut self, marks: LegalMarks) {
        self.expand.resume_at(marks);
    }

    fn restore_entry(
        &mut self,
        key: E::Key,
        from: &mut impl Loader<E::Key, E::Value, E::Other>,
    ) -> Result<(), BoxError> {
        self.expand.restore_entry(key, from)
    }
}
