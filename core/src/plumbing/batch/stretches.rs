//! Reading a batch in [stretches](Stretch).

use super::Batch;
use crate::plumbing::Stretch;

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
}
