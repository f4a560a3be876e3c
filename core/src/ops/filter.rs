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
        out.batch.append_filtered(input, &mut self.0);
        Ok(Progress::Done)
    }
}
