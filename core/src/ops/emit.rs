use crate::plumbing::{Batch, Context, Operator, Outlet, Progress};
use crate::{BoxError, Output};

/// Calls `function` with each record and an [`Output`] to emit through. It may fail the job.
pub fn emit<T, U, F>(function: F) -> impl Operator<T, U>
where
    F: FnMut(T, &mut Output<'_, U>) -> Result<(), BoxError>,
{
    Emit(function)
}

struct Emit<F>(F);

impl<T, U, F> Operator<T, U> for Emit<F>
where
    F: FnMut(T, &mut Output<'_, U>) -> Result<(), BoxError>,
{
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        _: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let mut elements = input.drain();
        loop {
            let visit = |record, mut out: Output<'_, U>| (self.0)(record, &mut out);
            if out.fill_from(&mut elements, visit)? == Progress::Paused {
                drop(elements);
                return Ok(if input.is_empty() { Progress::Done } else { Progress::Paused });
            }
            let Some(mark) = elements.next_mark() else { return Ok(Progress::Done) };
            out.mark(mark);
        }
    }
}
