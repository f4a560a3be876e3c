use alloc::string::String;

use crate::BoxError;
use crate::plumbing::{
    Batch, Context, Gauges, LegalMarks, Loader, Mark, Operator, Outlet, Progress, Resolution, Run,
    Saver, Stateful, Tail,
};
use crate::time::Clock;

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
    FlatMap { expand, unfinished: None }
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

pub(super) struct FlatMap<E, I> {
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
