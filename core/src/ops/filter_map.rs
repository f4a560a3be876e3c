use crate::BoxError;
use crate::plumbing::{Batch, Context, Element, Operator, Outlet, Progress};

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
        let consumed = input.consume_stretch::<E>(
            cx.stretch,
            #[inline(always)]
            |element| {
                match element {
                    Element::Record(record, time) => out.at(time).extend((self.0)(record)?),
                    Element::Mark(mark) => out.mark(mark),
                }
                Ok(())
            },
        );
        consumed.map_err(Into::into)?;
        Ok(if input.is_empty() { Progress::Done } else { Progress::Paused })
    }
}
