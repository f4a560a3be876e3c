use crate::BoxError;
use crate::plumbing::{Batch, Context, Operator, Outlet, Progress};

/// Turns each record into one other.
pub fn map<T, U, F: FnMut(T) -> U>(function: F) -> impl Operator<T, U> {
    Map(function)
}

struct Map<F>(F);

impl<T, U, F: FnMut(T) -> U> Operator<T, U> for Map<F> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        out.batch.append_mapped_in_stretches(input, cx.stretch, &mut self.0);
        Ok(if input.is_empty() { Progress::Done } else { Progress::Paused })
    }
}
