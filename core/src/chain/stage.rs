//! Driving the operators. Each stage owns the next, and hands it what it emits at once.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::TypeId;
use core::panic::Location;

use super::clock::RisingClock;
use super::{ChainError, Summary};
use crate::plumbing::{Batch, Context, LateRecord, Operator, Outlet, Progress, Resolution};
use crate::{BoxError, OutputTag};

/// How many records an operator emits before it pauses. A `Vec` starts with room for as many, so a
/// window of many keys or a long `flat_map` makes no buffer grow.
const OUTLET_LIMIT: usize = 4;

pub(super) type BoxedStage<'a, T> = Box<dyn Stage<T> + 'a>;
pub(super) type BoxedOperator<'a, T, U> = Box<dyn Operator<T, U> + Send + 'a>;

/// The rest of a pipeline, from one operator or the sink on. Each method covers all of that rest.
///
/// Unless a method fails, no record is left between two stages when it returns.
pub(super) trait Stage<T>: Send {
    /// Takes all of `input`.
    fn process(
        &mut self,
        input: &mut Batch<T>,
        clock: &mut RisingClock<'_>,
    ) -> Result<(), ChainError>;

    /// Fires what is due by the clock.
    fn fire_timers(&mut self, _: &mut RisingClock<'_>) -> Result<(), ChainError> {
        Ok(())
    }

    /// Emits what is still pending after the last watermark.
    fn end(&mut self, _: &mut RisingClock<'_>) -> Result<(), ChainError> {
        Ok(())
    }

    fn next_timer(&self) -> Option<i64> {
        None
    }

    /// What was dropped so far. Every timer that is pending counts as unfired.
    fn summary(&self) -> Summary {
        Summary::default()
    }

    /// The error for the first operator that has dropped late records without leave.
    fn late_error(&self) -> Option<ChainError> {
        None
    }
}

/// All that reads one operator's outputs.
pub(super) struct Readers<'a, T> {
    pub(super) main: BoxedStage<'a, T>,
    /// The watermarks that `main` can tell apart.
    pub(super) resolution: Resolution,
    pub(super) sides: Vec<SideReader<'a, T>>,
}

/// Reads one side output of an operator whose main output is `T`.
pub(super) struct SideReader<'a, T> {
    name: &'static str,
    record_type: TypeId,
    /// Empties the side output. The first call opens it.
    drain: DrainSide<'a, T>,
}

type DrainSide<'a, T> = Box<dyn FnMut(&mut Outlet<T>) + Send + 'a>;

impl<'a, T> SideReader<'a, T> {
    pub(super) fn new<S: Send + 'static>(
        tag: OutputTag<S>,
        mut function: impl FnMut(S) + Send + 'a,
    ) -> Self {
        let drain = move |outlet: &mut Outlet<T>| {
            outlet.side(tag).untimed().drain(..).for_each(&mut function);
        };
        Self { name: tag.name(), record_type: TypeId::of::<S>(), drain: Box::new(drain) }
    }

    pub(super) fn reads<S: 'static>(&self, tag: OutputTag<S>) -> bool {
        self.name == tag.name() && self.record_type == TypeId::of::<S>()
    }
}

/// What it means if an operator drops a late record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OnLate {
    /// The pipeline ends in an error.
    Fail,
    /// It is only counted.
    Count,
}

pub(super) struct OperatorStage<'a, T, U> {
    operator: BoxedOperator<'a, T, U>,
    at: &'static Location<'static>,
    on_late: OnLate,
    /// Empty between calls.
    outlet: Outlet<U>,
    sides: Vec<SideReader<'a, U>>,
    next: BoxedStage<'a, U>,
}

impl<'a, T, U> OperatorStage<'a, T, U> {
    pub(super) fn new(
        operator: BoxedOperator<'a, T, U>,
        at: &'static Location<'static>,
        on_late: OnLate,
        Readers { main, mut sides, .. }: Readers<'a, U>,
    ) -> Self {
        let mut outlet = Outlet::new(OUTLET_LIMIT);
        sides.iter_mut().for_each(|side| (side.drain)(&mut outlet));
        Self { operator, at, on_late, outlet, sides, next: main }
    }

    /// Makes `call` until the operator is done, and passes on what it emits each time.
    fn run(
        &mut self,
        clock: &mut RisingClock<'_>,
        mut call: impl FnMut(
            &mut dyn Operator<T, U>,
            &mut Outlet<U>,
            &Context<'_>,
        ) -> Result<Progress, BoxError>,
    ) -> Result<(), ChainError> {
        loop {
            let progress = clock.with_context(|cx| call(&mut *self.operator, &mut self.outlet, cx));
            // What was emitted before an error still counts.
            self.deliver(clock)?;
            let progress = progress.map_err(|error| ChainError::Failed { at: self.at, error })?;
            if progress == Progress::Done {
                return Ok(());
            }
            // A timer that sets another for the present time stops only when the clock moves.
            clock.read();
        }
    }

    fn deliver(&mut self, clock: &mut RisingClock<'_>) -> Result<(), ChainError> {
        // These come first, because they cannot fail and the next stage can.
        self.sides.iter_mut().for_each(|side| (side.drain)(&mut self.outlet));
        let batch = self.outlet.batch();
        if batch.is_empty() { Ok(()) } else { self.next.process(batch, clock) }
    }
}

impl<T, U: Send> Stage<T> for OperatorStage<'_, T, U> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        clock: &mut RisingClock<'_>,
    ) -> Result<(), ChainError> {
        self.run(clock, |operator, outlet, cx| operator.process(input, outlet, cx))
    }

    fn fire_timers(&mut self, clock: &mut RisingClock<'_>) -> Result<(), ChainError> {
        if self.operator.wake_at().is_some_and(|time| time <= clock.now()) {
            self.process(&mut Batch::new(), clock)?;
        }
        self.next.fire_timers(clock)
    }

    fn end(&mut self, clock: &mut RisingClock<'_>) -> Result<(), ChainError> {
        self.run(clock, |operator, outlet, cx| operator.end(outlet, cx))?;
        self.next.end(clock)
    }

    fn next_timer(&self) -> Option<i64> {
        self.operator.wake_at().into_iter().chain(self.next.next_timer()).min()
    }

    fn summary(&self) -> Summary {
        let gauges = self.operator.gauges();
        let mut summary = self.next.summary();
        summary.late_records += gauges.late;
        summary.unfired_timers += gauges.timers;
        summary.unread_side_records += self.outlet.unread;
        summary
    }

    fn late_error(&self) -> Option<ChainError> {
        let gauges = self.operator.gauges();
        match gauges.first_late {
            Some(LateRecord { timestamp, watermark }) if self.on_late == OnLate::Fail => {
                Some(ChainError::Late { at: self.at, count: gauges.late, timestamp, watermark })
            }
            _ => self.next.late_error(),
        }
    }
}
