use core::mem::needs_drop;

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
        if needs_drop::<T>() || needs_drop::<U>() {
            out.batch.append_mapped_in_stretches(input, cx.stretch, &mut self.0);
        } else {
            // Such records cannot turn large, and stretches made chains of maps a tenth slower.
            out.batch.append_mapped(input, &mut self.0);
        }
        Ok(if input.is_empty() { Progress::Done } else { Progress::Paused })
    }
}
