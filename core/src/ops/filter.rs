use crate::BoxError;
use crate::plumbing::{Batch, Context, Operator, Outlet, Progress, Stretch};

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
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        // A filter makes no memory, so it runs to the end unless that is of no more use.
        let stretch = Stretch { must_pause: cx.is_halted, ..cx.stretch };
        out.batch.append_filtered(input, stretch, &mut self.0);
        Ok(Progress::Done)
    }
}
