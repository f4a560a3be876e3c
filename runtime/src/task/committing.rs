//! Driving the sinks that show each record exactly once, by committing after each checkpoint.

use std::mem;
use std::sync::Arc;

use catchment_collect::engine::Cost;
use catchment_collect::engine::sync::Mutex;
use catchment_core::BoxError;
use catchment_core::plumbing::{LegalMarks, Stretch};

use super::{BoxedSink, Kept, Meter, Place, Seat, SinkContext, SinkTask};
use crate::checkpoint::Part;
use crate::worker::{LinkId, Links, Pass, Task, TaskStep};

/// Which checkpoints a sink has saved for and committed, and when it may finish.
pub(crate) struct Committer {
    seat: Seat,
    /// Its number among the job's committers.
    index: usize,
    saved: u64,
    committed: Option<u64>,
    /// The checkpoint that includes the end of its stream. Until that is published, a restart could
    /// bring more records.
    last: Option<u64>,
    is_done: bool,
}

impl Committer {
    /// For an attempt that begins from the checkpoint of the id `restored`.
    pub(crate) fn new(seat: Seat, index: usize, restored: u64) -> Self {
        Self { seat, index, saved: restored, committed: None, last: None, is_done: false }
    }

    fn see_end(&mut self, pass: &Pass<'_>) {
        if self.last.is_none() && !pass.control.is_cut_short() {
            self.seat.coordinator.need(*self.last.insert(self.saved + 1));
        }
    }

    fn is_due(&self, pass: &Pass<'_>) -> bool {
        pass.orders.wave.is_none() && self.committed != Some(pass.orders.published)
    }

    fn note_committed(&mut self, pass: &Pass<'_>) {
        let id = *self.committed.insert(pass.orders.published);
        self.seat.coordinator.committed(self.index, id);
    }

    /// Whether it has committed the whole of its stream.
    fn is_complete(&self) -> bool {
        self.last.is_some() && self.committed >= self.last
    }

    /// Whether it will commit no more in this attempt.
    fn is_over(&self, pass: &Pass<'_>) -> bool {
        self.is_complete() || pass.control.is_failing() || pass.orders.is_suspended
    }

    fn note_done(&mut self, is_closed: bool) {
        if !mem::replace(&mut self.is_done, true) {
            self.seat.coordinator.sink_is_done(is_closed);
        }
    }

    fn retire(&mut self) {
        self.note_done(false);
        if self.is_complete() {
            self.seat.coordinator.committed(self.index, u64::MAX);
        }
    }
}

/// Keeps records from a sink until a checkpoint includes them. It always takes more, so that it never
/// holds a drain up: the coordinator pauses the sources instead.
pub(crate) struct StagingTask {
    logic: BoxedSink,
    place: Place,
    input: LinkId,
    meter: Meter,
    marks: LegalMarks,
    committer: Committer,
    /// The job's, since what a checkpoint has included is never made again.
    staged: Arc<Mutex<Kept>>,
    is_aborted: bool,
}

impl StagingTask {
    pub(crate) fn new(
        logic: BoxedSink,
        place: Place,
        input: LinkId,
        meter: Meter,
        committer: Committer,
        staged: Arc<Mutex<Kept>>,
    ) -> Self {
        let marks = LegalMarks::new();
        Self { logic, place, input, meter, marks, committer, staged, is_aborted: false }
    }

    /// Takes what is in the input, and says whether there was anything.
    fn stage(&mut self, links: &mut Links) -> bool {
        let link = &mut links[self.input];
        if link.is_vacant() {
            return false;
        }
        link.turn_ended = false;
        let (records, batch) = (link.batch.record_count(), &mut *link.batch);
        batch.show_marks(&mut self.marks);
        if records > 0 && !self.logic.is_closed() {
            let load = self.committer.seat.keep(records, link.history.cost, true);
            batch.strip_timestamps();
            self.staged.lock().room_for(batch, self.committer.saved + 1, load).append(batch);
        }
        batch.clear();
        self.meter.set(|r| &mut r.marks, self.marks);
        self.meter.count(records, 0);
        self.meter.publish();
        true
    }

    /// Gives the sink all that is committed, if it will take it.
    fn release(&mut self, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        let mut staged = self.staged.lock();
        let mut step = TaskStep::Idle;
        let published = pass.orders.published;
        while let Some(first) = staged.0.front_mut().filter(|kept| kept.checkpoint <= published) {
            let offered = first.batch.record_count();
            let mut cx = SinkContext {
                place: self.place,
                control: pass.control,
                stretch: Stretch { len: usize::MAX, must_pause: &|| false },
                cost_behind: first.load.cost_each(offered),
                cost_ahead: Cost::ZERO,
                retry: None,
            };
            self.logic.write(&mut *first.batch, &mut cx)?;
            pass.forget_the_time();
            if first.batch.record_count() == offered {
                pass.retry_in(cx.retry);
                return Ok(if step == TaskStep::Worked { step } else { self.meter.hold() });
            }
            step = TaskStep::Worked;
            if first.batch.record_count() == 0 {
                self.committer.seat.coordinator.released(first.load);
                staged.0.pop_front();
            }
        }
        self.meter.record_idle(None);
        Ok(step)
    }
}

impl Task for StagingTask {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        if self.is_aborted {
            links[self.input].close();
            return Ok(self.meter.finish());
        }
        let mut has_worked = self.stage(links);
        if links[self.input].ended {
            self.committer.see_end(pass);
        }
        if pass.orders.wave.is_some() {
            return Ok(if has_worked { TaskStep::Worked } else { TaskStep::Idle });
        }
        let released = self.release(pass)?;
        if self.committer.is_due(pass) {
            self.committer.note_committed(pass);
            has_worked = true;
        }
        if self.logic.is_closed() && !self.committer.is_done && !self.committer.is_complete() {
            self.committer.note_done(true);
            has_worked = true;
        }
        if released == TaskStep::Idle && links[self.input].ended && self.committer.is_over(pass) {
            if !pass.control.is_failing() {
                self.logic.finish()?;
            }
            self.committer.retire();
            return Ok(self.meter.finish());
        }
        Ok(if has_worked { TaskStep::Worked } else { released })
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        links[self.input].cost_ahead = Cost::ZERO;
    }

    fn abort(&mut self, _: &mut Links) {
        self.is_aborted = true;
    }

    fn save(&mut self, id: u64) -> Result<(), BoxError> {
        self.committer.saved = id;
        Ok(())
    }
}

/// Has a sink prepare a transaction for each checkpoint, and commit it when that is published.
pub(crate) struct TwoPhaseTask {
    sink: SinkTask,
    committer: Committer,
    /// The last that was prepared. It stays in the checkpoints after the sink has finished.
    transaction: Vec<u8>,
}

impl TwoPhaseTask {
    pub(crate) fn new(sink: SinkTask, committer: Committer) -> Self {
        Self { sink, committer, transaction: Vec::new() }
    }
}

impl Task for TwoPhaseTask {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        if self.sink.is_aborted {
            return self.sink.step(links, pass);
        }
        let mut step = self.sink.take_input(links, pass)?;
        self.sink.flush_if(pass.flush, pass)?;
        if let records @ 1.. = mem::take(&mut self.sink.written) {
            self.committer.seat.keep(records, links[self.sink.input.link].history.cost, false);
        }
        let has_ended = self.sink.has_ended(links);
        if has_ended {
            self.committer.see_end(pass);
        }
        if self.committer.is_due(pass) && pass.orders.published == self.committer.saved {
            pass.forget_the_time();
            self.sink.logic.commit()?;
            self.committer.note_committed(pass);
            step = TaskStep::Worked;
        }
        if !has_ended || pass.orders.wave.is_some() || !self.committer.is_over(pass) {
            return Ok(step);
        }
        if self.committer.is_complete() && !pass.control.is_failing() {
            self.sink.logic.finish()?;
        }
        let common = mem::take(&mut self.transaction);
        self.committer.seat.put(Part { finished: true, common, ..Part::default() });
        self.committer.retire();
        Ok(self.sink.meter.finish())
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        self.sink.pass_cost_back(links);
    }

    fn abort(&mut self, links: &mut Links) {
        self.sink.abort(links);
    }

    fn is_drained(&self, links: &Links) -> bool {
        self.sink.is_drained(links)
    }

    fn save(&mut self, id: u64) -> Result<(), BoxError> {
        self.committer.saved = id;
        self.transaction = self.sink.logic.prepare()?;
        self.committer.seat.put(Part { common: self.transaction.clone(), ..Part::default() });
        Ok(())
    }
}
