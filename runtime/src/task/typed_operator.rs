//! An operator and its outlet, whatever their record types.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use catchment_core::plumbing::{
    Batch, Context, Gauges, LegalMarks, Operator, Outlet, Progress, Resolution, Wait,
};
use catchment_core::{BoxError, OutputTag};

use super::StateAccess;
use crate::util::Padded;
use crate::worker::AnyBatch;

pub(crate) type BoxedOperator = Box<dyn AnyOperator>;

pub(crate) fn box_operator<In: Send + 'static, Out: Send + 'static>(
    operator: impl Operator<In, Out> + Send + 'static,
) -> BoxedOperator {
    Box::new(Padded::new(Typed::new(operator, None)))
}

/// The same for an operator whose state goes into checkpoints.
#[cfg(feature = "checkpoints")]
pub(crate) fn box_saved_operator<In: Send + 'static, Out: Send + 'static, O>(
    operator: O,
) -> BoxedOperator
where
    O: Operator<In, Out> + super::state_access::encoded::Encodable + Send,
{
    Box::new(Padded::new(Typed::new(operator, Some(StateAccess::of::<O>()))))
}

/// The methods of [`Operator`] and of its [`Outlet`].
pub(crate) trait AnyOperator: Send {
    /// Gets the outlet ready for a call. It trades its buffers for those of `spare`, the empty batch of
    /// its link, which are the ones that are still in the cache.
    fn prepare(&mut self, limit: usize, spare: Option<&mut dyn AnyBatch>);
    fn process(
        &mut self,
        input: &mut dyn AnyBatch,
        cx: &Context<'_>,
        taken: &mut Taken,
    ) -> Result<Progress, BoxError>;
    fn end(&mut self, cx: &Context<'_>) -> Result<Progress, BoxError>;
    fn flush(&mut self) -> bool;
    fn learn_cost(&mut self, records: usize, took: Duration);
    fn resolve(&mut self, downstream: &Resolution) -> Resolution;
    fn timestamp_resolution(&self) -> Option<Resolution>;
    fn allow_untimed(&mut self);
    fn wait(&self) -> Wait;
    /// `marks` are those of the main output before the last call.
    fn status(&self, marks: LegalMarks) -> Status;
    /// The batch of a side output, or of the main one.
    fn output(&mut self, side: Option<&SideBatch>) -> &mut dyn AnyBatch;
    /// The operator and how to save it, if it is persisted.
    fn state(&mut self) -> Option<(&mut dyn Any, StateAccess)>;
}

/// How much of its input a call took.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Taken {
    pub(super) records: usize,
    marks: usize,
}

/// Where an operator stands after a call.
pub(crate) struct Status {
    pub(super) gauges: Gauges,
    pub(super) wake_at: Option<i64>,
    /// Those of the main output.
    pub(super) marks: LegalMarks,
    /// As [`Outlet::unread`].
    pub(super) unread: u64,
}

/// Finds one side output's batch in an outlet, and opens that output if need be.
pub(crate) type SideBatch = Arc<dyn Send + Sync + Fn(&mut dyn Any) -> &mut dyn AnyBatch>;

/// The [`SideBatch`] for `tag`, of an operator whose main output is `Out`.
pub(crate) fn side_batch<Out: 'static, S: Send + 'static>(tag: OutputTag<S>) -> SideBatch {
    Arc::new(move |outlet| {
        outlet.downcast_mut::<Outlet<Out>>().expect("an outlet has its stream's type").side(tag)
    })
}

struct Typed<O, In, Out> {
    operator: O,
    outlet: Outlet<Out>,
    state: Option<StateAccess>,
    input: PhantomData<fn(In)>,
}

impl<O, In, Out> Typed<O, In, Out> {
    fn new(operator: O, state: Option<StateAccess>) -> Self {
        Self { operator, outlet: Outlet::new(1), state, input: PhantomData }
    }
}

impl<O, In, Out> AnyOperator for Padded<Typed<O, In, Out>>
where
    O: Operator<In, Out> + Send + 'static,
    In: Send + 'static,
    Out: Send + 'static,
{
    fn prepare(&mut self, limit: usize, spare: Option<&mut dyn AnyBatch>) {
        self.outlet.set_limit(limit);
        spare.into_iter().for_each(|spare| spare.swap(self.outlet.batch()));
    }

    fn process(
        &mut self,
        input: &mut dyn AnyBatch,
        cx: &Context<'_>,
        taken: &mut Taken,
    ) -> Result<Progress, BoxError> {
        let Typed { operator, outlet, .. } = &mut **self;
        let process = |input: &mut _, out: &mut _| operator.process(input, out, cx);
        let input = input.typed::<In>();
        let (records, marks) = (input.records().len(), input.marks_len());
        let progress = outlet.fill_in_stretches(input, cx.stretch, process);
        *taken = Taken {
            records: records - input.records().len(),
            marks: marks.saturating_sub(input.marks_len()),
        };
        outlet.catch_up();
        progress
    }

    fn end(&mut self, cx: &Context<'_>) -> Result<Progress, BoxError> {
        let Typed { operator, outlet, .. } = &mut **self;
        let end = |_: &mut Batch<In>, out: &mut _| operator.end(out, cx);
        let progress = outlet.fill_in_stretches(&mut Batch::new(), cx.stretch, end);
        outlet.catch_up();
        progress
    }

    fn flush(&mut self) -> bool {
        self.operator.flush()
    }

    fn learn_cost(&mut self, records: usize, took: Duration) {
        self.operator.learn_cost(records, took);
    }

    fn resolve(&mut self, downstream: &Resolution) -> Resolution {
        self.outlet.skip_watermarks(downstream);
        self.operator.resolve(downstream)
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        self.operator.timestamp_resolution()
    }

    fn allow_untimed(&mut self) {
        self.outlet.allow_untimed();
    }

    fn wait(&self) -> Wait {
        self.operator.wait()
    }

    fn status(&self, marks: LegalMarks) -> Status {
        Status {
            gauges: self.operator.gauges(),
            wake_at: self.operator.wake_at(),
            marks: self.outlet.marks_after(marks),
            unread: self.outlet.unread(),
        }
    }

    fn output(&mut self, side: Option<&SideBatch>) -> &mut dyn AnyBatch {
        match side {
            Some(side) => side(&mut self.outlet),
            None => self.outlet.batch(),
        }
    }

    fn state(&mut self) -> Option<(&mut dyn Any, StateAccess)> {
        if !cfg!(feature = "checkpoints") {
            return None;
        }
        let access = self.state?;
        Some((&mut self.operator, access))
    }
}
