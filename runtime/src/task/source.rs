//! Driving one subtask of a source.

use std::iter;
use std::task::Waker;
use std::time::Duration;

use catchment_collect::engine::Cost;
use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, LegalMarks, Stretch};

use super::{GeneratorRole, Meter, Pace, Place, Resuming};
use crate::checkpoint::{CutShort, Part};
use crate::time::HoldSignal;
use crate::util::Padded;
use crate::worker::{AnyBatch, History, Link, LinkId, Links, Pass, Task, TaskStep};

/// One subtask of a source. It is dropped when it has finished, or the job wants no more of it.
pub(crate) trait SourceLogic: Send + 'static {
    type Record: Send + 'static;

    /// Puts about `cx.limit` records at most into the empty `out`, and never blocks. What it has put
    /// there still counts if it fails. The last watermark is added for it.
    fn read(
        &mut self,
        out: &mut Batch<Self::Record>,
        cx: &SourceContext<'_>,
    ) -> Result<Read, BoxError>;

    /// Reads no more from outside, and finishes once it has handed over what it has read.
    fn stop(&mut self);

    /// What kind of source it is, in words that are part of the checkpoints' format.
    fn kind(&self) -> String {
        String::new()
    }

    /// Its position, if the number of records that it has read does not say that.
    fn save(&mut self) -> Result<Vec<u8>, BoxError> {
        Ok(Vec::new())
    }

    /// Has it go on from where it was saved. It is called before the first read.
    fn resume(&mut self, _: &Part) -> Result<(), BoxError> {
        Ok(())
    }

    /// A published checkpoint includes so many of its records.
    fn commit(&mut self, _records: u64) {}

    /// How many reads it would take to hand over all that it has accepted from its senders.
    fn unread_batches(&self) -> usize {
        0
    }

    /// How to have it accept no more, if it has senders.
    fn cut_short(&self) -> Option<CutShort> {
        None
    }

    /// Whether it has handed over records that its position does not count, so that it cannot be saved.
    fn is_past_its_position(&self) -> bool {
        false
    }
}

/// What a source may know during one read.
pub(crate) struct SourceContext<'a> {
    pub(crate) place: Place,
    pub(crate) limit: usize,
    /// What a record will cost from here to the sinks.
    pub(crate) cost_ahead: Cost,
    pub(crate) waker: &'a Waker,
    stretch: Stretch<'a>,
}

impl SourceContext<'_> {
    /// How many records a read may have by the end of each stretch. It ends at the limit, or when the
    /// read must pause.
    #[inline]
    pub(crate) fn stretch_ends(&self) -> impl Iterator<Item = usize> {
        let (limit, Stretch { len, must_pause }) = (self.limit, self.stretch);
        let mut end = 0;
        iter::from_fn(move || {
            let goes_on = end == 0 || (end < limit && !must_pause());
            end = limit.min(end + len);
            goes_on.then_some(end)
        })
    }
}

/// What came of [`SourceLogic::read`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Read {
    /// Read again.
    More,
    /// Read again. The records were made on another thread, at this cost.
    MoreMadeElsewhere(Cost),
    /// Read again when the waker is woken, or after this time.
    Pending(Option<Duration>),
    Finished,
    /// It was stopped, and has finished without a read that is still blocked.
    LeftBlocked,
}

pub(crate) type BoxedSource = Box<dyn AnySource>;

pub(crate) fn box_source(logic: impl SourceLogic) -> BoxedSource {
    Box::new(Padded::new(logic))
}

/// A [`SourceLogic`], whatever its record type.
pub(crate) trait AnySource: Send {
    fn read(&mut self, out: &mut dyn AnyBatch, cx: &SourceContext<'_>) -> Result<Read, BoxError>;
    fn stop(&mut self);
    fn kind(&self) -> String;
    /// `id` is that of the checkpoint.
    fn save(&mut self, id: u64) -> Result<Vec<u8>, BoxError>;
    fn resume(&mut self, part: &Part) -> Result<(), BoxError>;
    fn commit(&mut self, records: u64);
    fn unread_batches(&self) -> usize;
    fn cut_short(&self) -> Option<CutShort>;
    fn is_past_its_position(&self) -> bool;
}

impl<S: SourceLogic> AnySource for Padded<S> {
    fn read(&mut self, out: &mut dyn AnyBatch, cx: &SourceContext<'_>) -> Result<Read, BoxError> {
        S::read(self, out.typed(), cx)
    }

    fn stop(&mut self) {
        S::stop(self);
    }

    fn kind(&self) -> String {
        S::kind(self)
    }

    fn save(&mut self, _: u64) -> Result<Vec<u8>, BoxError> {
        S::save(self)
    }

    fn resume(&mut self, part: &Part) -> Result<(), BoxError> {
        S::resume(self, part)
    }

    fn commit(&mut self, records: u64) {
        S::commit(self, records);
    }

    fn unread_batches(&self) -> usize {
        S::unread_batches(self)
    }

    fn cut_short(&self) -> Option<CutShort> {
        S::cut_short(self)
    }

    fn is_past_its_position(&self) -> bool {
        S::is_past_its_position(self)
    }
}

pub(crate) struct SourceTask {
    logic: BoxedSource,
    place: Place,
    output: LinkId,
    pace: Pace,
    meter: Meter,
    marks: LegalMarks,
    generator: Option<GeneratorRole>,
    /// Set if a watermark generator downstream may go idle.
    hold_signal: Option<HoldSignal>,
    resuming: Option<Box<Resuming>>,
}

impl SourceTask {
    pub(crate) fn new(
        logic: BoxedSource,
        place: Place,
        output: LinkId,
        pace: Pace,
        meter: Meter,
        generator: Option<GeneratorRole>,
        hold_signal: Option<HoldSignal>,
    ) -> Self {
        let (marks, resuming) = (LegalMarks::new(), None);
        Self { logic, place, output, pace, meter, marks, generator, hold_signal, resuming }
    }

    /// Gives it a part in the job's checkpoints.
    pub(crate) fn resume(&mut self, resuming: Box<Resuming>) {
        self.resuming = Some(resuming);
    }

    fn signal_hold(&self, is_held: bool) {
        self.hold_signal.iter().for_each(|signal| signal.set(is_held));
    }

    fn read(&mut self, output: &mut Link, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        let start = pass.begin_call();
        let control = pass.control;
        let out_of_time = &pass.time_limit(start);
        let is_halted = &|| control.is_halted();
        self.pace.heed(output.cost_ahead);
        let cx = SourceContext {
            place: self.place,
            limit: self.pace.next_limit(pass.choices),
            cost_ahead: output.cost_ahead,
            waker: pass.waker,
            stretch: self.pace.stretch(self.place, out_of_time, is_halted),
        };
        let read = match &mut self.resuming {
            Some(resuming) => resuming.read(&mut *self.logic, &mut *output.batch, &cx)?,
            None => self.logic.read(&mut *output.batch, &cx)?,
        };
        if let Read::Pending(retry) = read {
            pass.retry_in(retry);
            if output.batch.is_empty() {
                self.meter.record_idle(start);
                return Ok(TaskStep::Idle);
            }
        }
        let took = self.meter.record_call(start, pass).unwrap_or_default();

        pass.has_changed = true;
        let records = output.batch.record_count();
        let own_cost = Cost::of(records.max(1), took);
        if records > 0 {
            self.pace.adapt(records, own_cost + output.cost_ahead);
        }
        let cost = if let Read::MoreMadeElsewhere(cost) = read { cost } else { own_cost };
        let generator = self.generator.as_ref().map(|role| role.id);
        output.history = History { cost, generator, skipped: None };
        output.batch.show_marks(&mut self.marks);
        output.ended = matches!(read, Read::Finished | Read::LeftBlocked);
        if output.ended {
            output.batch.catch_up(&mut self.marks, i64::MAX, false);
        }
        if let Some(generator) = &mut self.generator {
            generator.report(&*output.batch, self.marks, cost + output.cost_ahead);
        }

        self.meter.count(0, records);
        self.meter.set(|r| &mut r.marks, self.marks);
        self.meter.set(|r| &mut r.left_blocked, read == Read::LeftBlocked);
        if output.ended {
            self.resuming.iter().for_each(|resuming| resuming.finish(self.marks));
            return Ok(self.meter.finish());
        }
        self.meter.publish();
        Ok(TaskStep::Worked)
    }
}

impl Task for SourceTask {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        let output = &mut links[self.output];
        if output.is_closed() || pass.control.is_cut_short() {
            output.ended = true;
            self.signal_hold(false);
            return Ok(self.meter.finish());
        }
        if let Some(resuming) = &mut self.resuming
            && let Some((step, is_held)) = resuming.pause(&*self.logic, pass.orders)
        {
            self.signal_hold(is_held);
            return Ok(if step == TaskStep::Held { self.meter.hold() } else { step });
        }
        if pass.control.is_stopping() {
            self.logic.stop();
        }
        let wait = match &mut self.generator {
            _ if !output.is_vacant() => Some(TaskStep::Held),
            Some(generator) => generator.pause(pass),
            None => None,
        };
        self.signal_hold(wait.is_some());
        if let Some(step) = wait {
            self.meter.hold();
            return Ok(step);
        }
        self.read(output, pass)
    }

    fn pass_cost_back(&mut self, _: &mut Links) {}

    fn is_drained(&self, _: &Links) -> bool {
        self.resuming.as_ref().is_none_or(|resuming| resuming.is_drained(&*self.logic))
    }

    fn save(&mut self, id: u64) -> Result<(), BoxError> {
        let Some(resuming) = &mut self.resuming else { return Ok(()) };
        resuming.save(&mut *self.logic, self.marks, id)
    }

    fn abort(&mut self, links: &mut Links) {
        let output = &mut links[self.output];
        output.batch.trim();
        output.history.generator = self.generator.as_ref().map(|role| role.id);
    }
}
