use super::{admit_all, process};
use crate::BoxError;
use crate::plumbing::{Batch, Context, Operator, Outlet, Progress, Resolution};
use crate::process::{AnyProcessResult, ProcessContext};

/// Like `process`, and `function` also gets what `open` gave for the subtask in the first call.
pub fn process_with<T, U, Resource, E, R>(
    open: impl FnOnce(usize, usize) -> Result<Resource, E>,
    mut function: impl FnMut(&mut Resource, T, &mut ProcessContext<'_, U>) -> R,
) -> impl Operator<T, U>
where
    E: Into<BoxError>,
    R: AnyProcessResult,
{
    let open = move |subtask, subtasks| -> Result<_, BoxError> {
        let mut resource = open(subtask, subtasks).map_err(Into::into)?;
        Ok(process(admit_all(), move |record, cx| function(&mut resource, record, cx).into_boxed()))
    };
    ProcessWith { open: Some(open), opened: None }
}

struct ProcessWith<F, O> {
    open: Option<F>,
    opened: Option<O>,
}

impl<T, U, F, O> Operator<T, U> for ProcessWith<F, O>
where
    F: FnOnce(usize, usize) -> Result<O, BoxError>,
    O: Operator<T, U>,
{
    fn process(
        &mut self,
        input: &mut Batch<T>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        if let Some(open) = self.open.take() {
            self.opened = Some(open(cx.subtask, cx.subtasks)?);
        }
        self.opened.as_mut().expect("one that failed is not called again").process(input, out, cx)
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        downstream.clone().at_records()
    }
}
