//! What a source does besides, in a job with checkpoints.

use std::mem;

use catchment_core::BoxError;
use catchment_core::plumbing::{Frontier, LegalMarks};

use super::source::AnySource;
use super::{Read, Seat, SourceContext};
use crate::checkpoint::{Orders, Part};
use crate::worker::{AnyBatch, TaskStep};

pub(crate) struct Resuming {
    seat: Seat,
    /// Whether a side input may wait for it: it feeds one, or has senders, who may feed one afterwards.
    may_hold_up_a_side: bool,
    /// How many records it has read, in all its runs.
    records: u64,
    /// Where its stream was in the checkpoint, until that has been said again.
    restored_marks: Option<LegalMarks>,
    has_finished: bool,
    /// Keeps the stream legal, since the source itself begins with no watermark and not idle.
    filter: Option<Frontier>,
    is_left_idle: bool,
    /// Whether the last read found anything, so that a pause is holding it back.
    is_flowing: bool,
    /// The last request for a checkpoint, and how many batches that still has to include.
    request: Option<u64>,
    batches_owed: usize,
}

impl Resuming {
    pub(crate) fn new(seat: Seat, restored: Option<&Part>, may_hold_up_a_side: bool) -> Self {
        let marks = restored.map(Part::marks).filter(|&marks| marks != LegalMarks::new());
        Self {
            seat,
            may_hold_up_a_side,
            records: restored.map_or(0, |part| part.records),
            restored_marks: marks,
            has_finished: restored.is_some_and(|part| part.finished),
            filter: marks.map(|_| Frontier::new(1)),
            is_left_idle: marks.is_some_and(|marks| marks.is_idle()),
            is_flowing: false,
            request: None,
            batches_owed: 0,
        }
    }

    /// The step of a source that must not read now, and whether it is being held back. A silence does
    /// not end because of a pause, or frequent checkpoints would keep an input from ever going idle.
    pub(super) fn pause(
        &mut self,
        logic: &dyn AnySource,
        orders: &Orders,
    ) -> Option<(TaskStep, bool)> {
        if mem::replace(&mut self.request, orders.request) != orders.request {
            self.batches_owed = orders.request.map_or(0, |_| logic.unread_batches());
        }
        if !self.is_drained(logic) || self.restored_marks.is_some() || self.has_finished {
            None
        } else if orders.is_paused {
            Some((TaskStep::Idle, self.is_flowing || orders.is_throttled))
        } else {
            let must_go_on = orders.is_barred && self.may_hold_up_a_side;
            (orders.is_throttled && !must_go_on).then_some((TaskStep::Held, true))
        }
    }

    pub(super) fn is_drained(&self, logic: &dyn AnySource) -> bool {
        self.batches_owed == 0 && !logic.is_past_its_position()
    }

    pub(super) fn read(
        &mut self,
        logic: &mut dyn AnySource,
        out: &mut dyn AnyBatch,
        cx: &SourceContext<'_>,
    ) -> Result<Read, BoxError> {
        if self.has_finished {
            logic.stop();
            return Ok(Read::Finished);
        }
        let read = match self.restored_marks.take() {
            Some(marks) => {
                out.catch_up(&mut LegalMarks::new(), marks.watermark(), marks.is_idle());
                Read::More
            }
            None => self.read_on(logic, out, cx)?,
        };
        self.filter.iter_mut().for_each(|filter| out.merge_marks(filter, 0));
        Ok(read)
    }

    fn read_on(
        &mut self,
        logic: &mut dyn AnySource,
        out: &mut dyn AnyBatch,
        cx: &SourceContext<'_>,
    ) -> Result<Read, BoxError> {
        let read = logic.read(out, cx)?;
        self.records += out.record_count() as u64;
        self.is_flowing = !matches!(read, Read::Pending(_));
        if !out.is_empty() {
            self.batches_owed = self.batches_owed.saturating_sub(1);
        }
        if out.record_count() > 0 && mem::take(&mut self.is_left_idle) {
            let mut active = out.new_empty();
            let idle = Part { watermark: i64::MIN, idle: true, ..Part::default() };
            active.catch_up(&mut idle.marks(), i64::MIN, false);
            active.append(out);
            out.swap(&mut *active);
        }
        Ok(read)
    }

    pub(super) fn save(
        &mut self,
        logic: &mut dyn AnySource,
        marks: LegalMarks,
        id: u64,
    ) -> Result<(), BoxError> {
        let common = logic.save(id)?;
        self.seat.put(Part { records: self.records, common, ..Part::at(marks) });
        Ok(())
    }

    pub(super) fn finish(&self, marks: LegalMarks) {
        self.seat.put(Part { records: self.records, finished: true, ..Part::at(marks) });
    }
}
