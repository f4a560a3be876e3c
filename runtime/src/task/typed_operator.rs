//! An operator and its outlet, whatever their record types.

use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use catchment_core::plumbing::{
    Batch, Context, Gauges, Operator, Outlet, Progress, Resolution, Wait,
};
use catchment_core::{BoxError, OutputTag};

use crate::util::Padded;
use crate::worker::AnyBatch;

pub(crate) type BoxedOperator = Box<dyn AnyOperator>;

pub(crate) fn box_operator<In: Send + 'static, Out: Send + 'static>(
    operator: impl Operator<In, Out> + Send + 'static,
) -> BoxedOperator {
    Box::new(Padded::new(Typed { operator, outlet: Outlet::new(1), input: PhantomData }))
}

/// The methods of [`Operator`] and of its [`Outlet`].
pub(crate) trait AnyOperator: Send {
    fn process(&mut self, input: &mut dyn AnyBatch, cx: &Context<'_>)
    -> Result<Progress, BoxError>;
    fn end(&mut self, cx: &Context<'_>) -> Result<Progress, BoxError>;
    fn flush(&mut self) -> bool;
    fn learn_cost(&mut self, records: usize, took: Duration);
    fn resolve(&mut self, downstream: &Resolution) -> Resolution;
    fn timestamp_resolution(&self) -> Option<Resolution>;
    fn wake_at(&self) -> Option<i64>;
    fn wait(&self) -> Wait;
    fn gauges(&self) -> Gauges;
    fn set_limit(&mut self, limit: usize);
    fn take_unread(&mut self) -> u64;
    /// The batch of a side output, or of the main one.
    fn output(&mut self, side: Option<&SideBatch>) -> &mut dyn AnyBatch;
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
    input: PhantomData<fn(In)>,
}

impl<O, In, Out> AnyOperator for Padded<Typed<O, In, Out>>
where
    O: Operator<In, Out> + Send,
    In: Send + 'static,
    Out: Send + 'static,
{
    fn process(
        &mut self,
        input: &mut dyn AnyBatch,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        let Typed { operator, outlet, .. } = &mut **self;
        let process = |input: &mut _, out: &mut _| operator.process(input, out, cx);
        let progress = outlet.fill_in_stretches(input.typed(), cx.stretch, process);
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

    fn wake_at(&self) -> Option<i64> {
        self.operator.wake_at()
    }

    fn wait(&self) -> Wait {
        self.operator.wait()
    }

    fn gauges(&self) -> Gauges {
        self.operator.gauges()
    }

    fn set_limit(&mut self, limit: usize) {
        self.outlet.set_limit(limit);
    }

    fn take_unread(&mut self) -> u64 {
        self.outlet.take_unread()
    }

    fn output(&mut self, side: Option<&SideBatch>) -> &mut dyn AnyBatch {
        match side {
            Some(side) => side(&mut self.outlet),
            None => self.outlet.batch(),
        }
    }
}
