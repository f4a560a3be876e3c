use alloc::vec::Vec;
use core::{mem, slice};

use crate::BoxError;
use crate::plumbing::{Batch, Context, Operator, Outlet, Progress};

/// Keeps the records that `keep` approves of.
pub fn filter<T, F: FnMut(&T) -> bool>(keep: F) -> impl Operator<T, T> {
    Filter(keep)
}

struct Filter<F>(F);

impl<T, F: FnMut(&T) -> bool> Operator<T, T> for Filter<F> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<T>,
        _: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let (mut next, old_marks) = (out.batch.records.len(), out.batch.marks.len());
        out.batch.append(input);
        let Batch { records, times, marks } = &mut out.batch;
        let mut last = records.len();
        let mut kept = Kept { len: next, records };
        let ends = marks[old_marks..].iter_mut().map(|(at, _)| at);
        for end in ends.chain(slice::from_mut(&mut last)) {
            let records = &mut kept.records[..*end];
            for index in next..records.len() {
                let keep = (self.0)(&records[index]);
                // Moving a small record whether or not it is kept costs less than a wrong guess.
                if mem::size_of::<T>() <= 32 || keep {
                    records.swap(kept.len, index);
                    if let Some(&time) = times.get(index) {
                        times[kept.len] = time;
                    }
                }
                kept.len += usize::from(keep);
            }
            next = mem::replace(end, kept.len);
        }
        times.truncate(kept.len);
        Ok(Progress::Done)
    }
}

/// Drops the records past `len`, also when the predicate panics.
struct Kept<'a, T> {
    records: &'a mut Vec<T>,
    len: usize,
}

impl<T> Drop for Kept<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.records.truncate(self.len);
    }
}
