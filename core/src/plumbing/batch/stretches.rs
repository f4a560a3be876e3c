//! Reading a batch in [stretches](Stretch).

use super::{Batch, Element};
use crate::plumbing::Stretch;
use crate::plumbing::stretch::next;

impl<T> Batch<T> {
    /// Like [`append_mapped`](Self::append_mapped), but after a pause the rest stays in `other`.
    #[inline(always)]
    pub(crate) fn append_mapped_in_stretches<U>(
        &mut self,
        other: &mut Batch<U>,
        stretch: Stretch<'_>,
        function: impl FnMut(U) -> T,
    ) {
        self.adopt_time(other);
        stretch.map(&mut other.records, &mut self.records, function);
        if other.records.is_empty() {
            other.free_excess();
        } else {
            self.return_time(other);
        }
    }

    /// Gives back the timestamps and marks of the records that are still in `to`.
    #[cold]
    fn return_time<U>(&mut self, to: &mut Batch<U>) {
        let records = self.records.len();
        to.timing().adopt(self.timing(), 0);
        let marks = self.timing().copy_front((&to.times, &to.marks), 0, records, 0);
        to.timing().forget(records, marks);
    }

    /// Passes one stretch of the elements to `visit`, in loops that are tighter than
    /// [`drain`](Self::drain)'s. After an error the batch is of no more use.
    #[inline(always)]
    pub(crate) fn consume_stretch<E>(
        &mut self,
        stretch: Stretch<'_>,
        mut visit: impl FnMut(Element<T>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut drain = self.drain();
        let end = drain.records_read + stretch.len.min(drain.records().len());
        loop {
            let run = drain.records_read..end.min(drain.next_mark_at).max(drain.records_read);
            drain.records_read = run.end;
            let mut record = |time| visit(Element::Record(next(&mut drain.unread), time));
            match drain.batch.times.get(run.clone()) {
                Some(times) => times.iter().try_for_each(|&time| record(Some(time)))?,
                None => run.into_iter().try_for_each(|_| record(None))?,
            }
            let Some(mark) = drain.next_mark() else { return Ok(()) };
            visit(Element::Mark(mark))?;
        }
    }
}
