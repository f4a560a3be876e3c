use crate::BoxError;
use crate::plumbing::{Batch, Context, Operator, Outlet, Progress};

/// Turns each record into one other or none, or fails the job.
pub fn try_filter_map<T, U, E, F>(function: F) -> impl Operator<T, U>
where
    F: FnMut(T) -> Result<Option<U>, E>,
    E: Into<BoxError>,
{
    TryFilterMap(function)
}

struct TryFilterMap<F>(F);

impl<T, U, E, F> Operator<T, U> for TryFilterMap<F>
where
    F: FnMut(T) -> Result<Option<U>, E>,
    E: Into<BoxError>,
{
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let mut elements = input.drain();
        let mut left = cx.stretch.len;
        loop {
            let count = elements.records_before_mark().min(left);
            left -= count;
            let mut tail = out.batch.tail(count, elements.is_timed() && out.needs_timestamps);
            let visited = elements.run(count).try_visit::<E>(
                #[inline(always)]
                |record, time| {
                    if let Some(record) = (self.0)(record)? {
                        tail.push(record, time);
                    }
                    Ok(())
                },
            );
            drop(tail);
            visited.map_err(Into::into)?;
            let Some(mark) = elements.next_mark() else { break };
            out.mark(mark);
        }
        drop(elements);
        Ok(if input.is_empty() { Progress::Done } else { Progress::Paused })
    }
}
