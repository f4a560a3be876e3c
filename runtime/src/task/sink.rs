//! Driving one subtask of a sink.

use std::mem;
use std::time::Duration;

use catchment_collect::engine::Cost;
use catchment_core::BoxError;
use catchment_core::plumbing::{LegalMarks, Stretch};

use super::pace::{Call, RecentWork};
use super::{Meter, PacedInput, Place};
use crate::driver::{Arrival, Race};
use crate::job::Control;
use crate::util::Padded;
use crate::worker::{AnyBatch, Links, Pass, Task, TaskStep};

/// One subtask of a sink.
pub(crate) trait SinkLogic: Send + 'static {
    type Record: Send + 'static;

    /// Takes the records. It is called once at the start, even with none.
    ///
    /// If it leaves some, it must see to it that its worker is woken when it has room, or set
    /// `cx.retry`.
    fn write(
        &mut self,
        records: &mut Vec<Self::Record>,
        cx: &mut SinkContext<'_>,
    ) -> Result<(), BoxError>;

    /// Writes out what it buffers. It is called after a write, when the worker runs out of work and
    /// at intervals while it does not.
    fn flush(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Whether it wants no more, ever.
    fn is_closed(&self) -> bool {
        false
    }

    /// The stream has ended and is all written. It is not called if the attempt fails.
    fn finish(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Has a two-phase sink prepare a transaction, and gives that as it is to be saved.
    fn prepare(&mut self) -> Result<Vec<u8>, BoxError> {
        Ok(Vec::new())
    }

    /// Has it commit the one that it has prepared, if any.
    fn commit(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Gives it a saved one, to commit when it opens.
    fn resume(&mut self, _transaction: &[u8]) -> Result<(), BoxError> {
        Ok(())
    }
}

/// What a sink may know during one write, and what it may say.
pub(crate) struct SinkContext<'a> {
    pub(crate) place: Place,
    pub(crate) control: &'a Control,
    /// How a sink that calls user code for each record learns that it should leave the rest.
    pub(crate) stretch: Stretch<'a>,
    /// What each of the records has cost so far.
    pub(crate) cost_behind: Cost,
    /// For the sink to set: what a record costs whoever it is handed to.
    pub(crate) cost_ahead: Cost,
    /// For the sink to set: when to offer it again what it has left.
    pub(crate) retry: Option<Duration>,
}

pub(crate) type BoxedSink = Box<dyn AnySink>;

pub(crate) fn box_sink(logic: impl SinkLogic) -> BoxedSink {
    Box::new(Padded::new(logic))
}

/// A [`SinkLogic`], whatever its record type.
pub(crate) trait AnySink: Send {
    fn write(&mut self, batch: &mut dyn AnyBatch, cx: &mut SinkContext<'_>)
    -> Result<(), BoxError>;
    fn flush(&mut self) -> Result<(), BoxError>;
    fn is_closed(&self) -> bool;
    fn finish(&mut self) -> Result<(), BoxError>;
    fn prepare(&mut self) -> Result<Vec<u8>, BoxError>;
    fn commit(&mut self) -> Result<(), BoxError>;
    fn resume(&mut self, transaction: &[u8]) -> Result<(), BoxError>;
}

impl<S: SinkLogic> AnySink for Padded<S> {
    fn write(
        &mut self,
        batch: &mut dyn AnyBatch,
        cx: &mut SinkContext<'_>,
    ) -> Result<(), BoxError> {
        let batch = batch.typed();
        S::write(self, batch.untimed(), cx)?;
        batch.free_excess();
        Ok(())
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        S::flush(self)
    }

    fn is_closed(&self) -> bool {
        S::is_closed(self)
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        S::finish(self)
    }

    fn prepare(&mut self) -> Result<Vec<u8>, BoxError> {
        S::prepare(self)
    }

    fn commit(&mut self) -> Result<(), BoxError> {
        S::commit(self)
    }

    fn resume(&mut self, transaction: &[u8]) -> Result<(), BoxError> {
        S::resume(self, transaction)
    }
}

pub(crate) struct SinkTask {
    pub(super) logic: BoxedSink,
    place: Place,
    pub(super) input: PacedInput,
    pub(super) meter: Meter,
    /// How many records it has written since this was last cleared.
    pub(super) written: usize,
    marks: LegalMarks,
    work: RecentWork,
    cost_ahead: Cost,
    is_opened: bool,
    is_unflushed: bool,
    pub(super) is_aborted: bool,
    /// Set if a simulation's director watches in which order the sink's subtasks write.
    pub(crate) race: Option<Box<Race>>,
}

impl SinkTask {
    pub(crate) fn new(logic: BoxedSink, place: Place, input: PacedInput, meter: Meter) -> Self {
        Self {
            logic,
            place,
            input,
            meter,
            written: 0,
            marks: LegalMarks::new(),
            work: RecentWork::default(),
            cost_ahead: Cost::ZERO,
            is_opened: false,
            is_unflushed: false,
            is_aborted: false,
            race: None,
        }
    }

    fn write(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        let control = pass.control;
        let is_halted = &|| control.is_halted();
        let mut cx = SinkContext {
            stretch: self.input.pace.stretch(self.place, is_halted, is_halted),
            place: self.place,
            control,
            cost_behind: links[self.input.link].history.cost,
            cost_ahead: self.cost_ahead,
            retry: None,
        };
        let limit = self.input.pace.next_limit(pass.choices);
        let batch = self.input.front(links, limit);
        batch.show_marks(&mut self.marks);
        self.meter.set(|r| &mut r.marks, self.marks);
        let offered = batch.record_count();
        let start = pass.begin_call();
        self.logic.write(batch, &mut cx)?;
        self.is_opened = true;
        let taken = offered - batch.record_count();
        if taken == 0 && offered > 0 {
            pass.retry_in(cx.retry);
            return Ok(self.meter.hold());
        }

        let took = self.meter.record_call(start, pass);
        self.is_unflushed = true;
        self.cost_ahead = cx.cost_ahead;
        if let Some(took) = took.filter(|_| taken > 0) {
            let cost_ahead = self.cost_ahead;
            let took = Cost::of(1, took);
            let call = Call { took, taken, emitted: taken, cost_ahead, ..Call::default() };
            if self.work.learn(&call, &self.input.pace) {
                self.input.pace.adapt(taken, took * (taken as f32).recip());
            }
        }
        self.written = self.written.wrapping_add(taken);
        self.race.iter().for_each(|race| race.record(0, Arrival::Records(taken)));
        self.meter.count(taken, 0);
        self.meter.publish();
        Ok(TaskStep::Worked)
    }

    /// Opens the sink, or writes some of its input.
    #[inline]
    pub(super) fn take_input(
        &mut self,
        links: &mut Links,
        pass: &mut Pass<'_>,
    ) -> Result<TaskStep, BoxError> {
        let step = if self.is_drained(links) { TaskStep::Idle } else { self.write(links, pass)? };
        // Turns mean nothing here, and a writer may be waiting for the link.
        Ok(if mem::take(&mut links[self.input.link].turn_ended) { TaskStep::Worked } else { step })
    }

    pub(super) fn has_ended(&self, links: &Links) -> bool {
        links[self.input.link].ended && self.input.is_empty(links)
    }

    pub(super) fn flush_if(&mut self, is_due: bool, pass: &mut Pass<'_>) -> Result<(), BoxError> {
        if is_due && mem::take(&mut self.is_unflushed) {
            pass.forget_the_time();
            self.logic.flush()?;
        }
        Ok(())
    }
}

impl Task for SinkTask {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        if self.is_aborted || self.logic.is_closed() {
            links[self.input.link].close();
            return Ok(self.meter.finish());
        }
        let step = self.take_input(links, pass)?;
        let has_ended = self.has_ended(links);
        if has_ended && !pass.control.is_cut_short() {
            self.logic.finish()?;
            pass.control.coordinator().inspect(|coordinator| coordinator.sink_is_done(false));
        } else {
            self.flush_if(has_ended || pass.flush, pass)?;
        }
        Ok(if has_ended { self.meter.finish() } else { step })
    }

    fn is_drained(&self, links: &Links) -> bool {
        self.is_opened && self.input.is_empty(links)
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        if let Some(cost) = self.work.cost(self.cost_ahead) {
            links[self.input.link].cost_ahead = cost;
        }
    }

    fn abort(&mut self, _: &mut Links) {
        self.is_aborted = true;
    }
}
