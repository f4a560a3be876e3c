use alloc::string::String;

use super::Admit;
use crate::BoxError;
use crate::plumbing::{
    Batch, Context, LegalMarks, Loader, Mark, Operator, Outlet, Progress, Resolution, Saver,
    Stateful,
};
use crate::process::{ProcessContext, ProcessResult};

/// Calls `function` with each record and a [`ProcessContext`].
pub fn process<In, T, U, B, A, F, R>(
    admit: A,
    function: F,
) -> impl Operator<In, U> + Stateful<Key = (), Value = (), Other = B>
where
    B: Default,
    A: Admit<In, Record = T, State = B>,
    F: FnMut(T, &mut ProcessContext<'_, U, B>) -> R,
    R: ProcessResult,
{
    Process { admit, function, broadcast: B::default(), watermark: i64::MIN }
}

struct Process<B, A, F> {
    admit: A,
    function: F,
    broadcast: B,
    watermark: i64,
}

impl<In, T, U, B, A, F, R> Operator<In, U> for Process<B, A, F>
where
    A: Admit<In, Record = T, State = B>,
    F: FnMut(T, &mut ProcessContext<'_, U, B>) -> R,
    R: ProcessResult,
{
    fn process(
        &mut self,
        input: &mut Batch<In>,
        out: &mut Outlet<U>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let mut elements = input.drain();
        loop {
            let Self { admit, function, broadcast, watermark } = self;
            let progress = out.fill_from(&mut elements, |input, output| {
                let Some(record) = admit.admit(broadcast, input) else { return Ok(()) };
                let mut context = ProcessContext::new(output, *watermark, broadcast, cx);
                function(record, &mut context).into_result()
            })?;
            if progress == Progress::Paused {
                return Ok(progress);
            }
            let Some(mark) = elements.next_mark() else { return Ok(Progress::Done) };
            if let Mark::Watermark(watermark) = mark {
                self.watermark = watermark;
            }
            out.mark(mark);
        }
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        downstream.clone().at_records()
    }
}

impl<B, A, F> Stateful for Process<B, A, F> {
    type Key = ();
    type Value = ();
    type Other = B;

    fn kind(&self) -> String {
        "process with broadcast state".into()
    }

    fn save_common(&mut self, to: &mut impl Saver<(), (), B>) -> Result<(), BoxError> {
        to.other(&self.broadcast)
    }

    fn resume_at(&mut self, marks: LegalMarks) {
        self.watermark = marks.watermark();
    }

    fn restore_common(&mut self, from: &mut impl Loader<(), (), B>) -> Result<(), BoxError> {
        from.other().map(|broadcast| self.broadcast = broadcast)
    }
}
