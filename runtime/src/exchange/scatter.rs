//! The sending side of an exchange that routes record by record.

use std::mem;

use catchment_core::BoxError;
use catchment_core::plumbing::{LegalMarks, Resolution, Spread};

use super::way::Label;
use super::{BoxedRouter, Outbox};
use crate::worker::{
    AnyBatch, BoxedBatch, History, Link, LinkId, Links, Pass, SkipLog, Task, TaskStep,
};

/// How many marks all the buffers hold together, if each gets a copy of every one.
const MAX_COPIED_MARKS: usize = 8192;

/// After how many batches with skipped watermarks all the buffers are sent, so that the log of those
/// can start again.
const MAX_LOGGED_BATCHES: usize = 32;

/// How many receivers' buffers a busy worker flushes each time that they are overdue, on average.
const RECEIVERS_PER_FLUSH: usize = 4;

/// Routes batches into a buffer per receiver, and sends each when it is full or a flush is due.
pub(crate) struct Scatter {
    input: LinkId,
    router: BoxedRouter,
    outbox: Outbox,
    /// The length at which a buffer is full.
    full_len: usize,
    /// The number of marks at which it is full too.
    full_marks: usize,
    /// How many records the buffers hold.
    buffered: usize,
    /// Whether they are known to hold no marks either.
    is_flushed: bool,
    /// The front of an input batch that has too many marks to route at once.
    part: Option<BoxedBatch>,
    /// How often the buffers have been overdue since they were last flushed.
    times_overdue: usize,
    /// How many receivers have been told that the current turn has ended.
    told_of_turn: usize,
    /// That of the latest input batch.
    history: History,
    /// The timestamp of the records that are buffered without one.
    shared_time: Option<i64>,
    spread: Spread,
    skip_log: SkipLog,
    /// Which timestamps the receivers can tell apart, if not all.
    resolution: Option<Resolution>,
    marks: LegalMarks,
}

/// What came of sending some buffers.
#[derive(Clone, Copy, Default)]
struct Sent {
    any: bool,
    /// Whether a way was full.
    blocked: bool,
}

impl Scatter {
    pub(crate) fn new(
        input: LinkId,
        router: BoxedRouter,
        outbox: Outbox,
        batch_size: usize,
        resolution: Option<Resolution>,
        watermarks: Resolution,
    ) -> Self {
        // Together the buffers hold a few batches, however many receivers there are.
        let share = (batch_size / outbox.receivers()).saturating_mul(8);
        let full_len = (batch_size / 2 + batch_size / 8).min(share).max(1);
        // Otherwise a buffer gets about one mark for each of its records at most.
        let full_marks = match watermarks.is_all() {
            true => (MAX_COPIED_MARKS / outbox.receivers()).max(1),
            false => batch_size.saturating_mul(2),
        };
        Self {
            input,
            router,
            full_marks,
            outbox,
            full_len,
            buffered: 0,
            is_flushed: true,
            part: None,
            times_overdue: 0,
            told_of_turn: 0,
            history: History::default(),
            shared_time: None,
            spread: Spread::new(watermarks),
            skip_log: SkipLog::new(),
            resolution,
            marks: LegalMarks::new(),
        }
    }

    /// The receivers begin at this watermark, so a record before it may be late wherever the sender is.
    pub(crate) fn note_floor(&mut self, floor: i64) {
        self.marks.catch_up(floor, false, &mut |_| ());
    }

    /// Routes the input's batch, or the front of it. Each mark may go to every buffer, so only a
    /// buffer's worth of them is taken.
    fn route(&mut self, input: &mut Link) {
        self.is_flushed = false;
        self.history = input.history.clone();
        let whole = &mut *input.batch;
        if whole.mark_count() <= self.full_marks {
            return self.route_batch(whole);
        }
        let mut part = self.part.take().unwrap_or_else(|| whole.new_empty());
        whole.move_front(whole.records_before_mark(self.full_marks), &mut *part);
        self.route_batch(&mut *part);
        self.part = Some(part);
    }

    fn route_batch(&mut self, batch: &mut dyn AnyBatch) {
        batch.show_marks(&mut self.marks);
        self.share_time(batch);
        self.router.route(batch, &mut self.spread);
        self.log_skipped();
        self.buffered = self.router.record_count();
    }

    /// Notes what has been skipped in the batch that was routed last.
    fn log_skipped(&mut self) {
        if self.spread.resolution().has_lookups() {
            let upstream = self.history.skipped.as_ref();
            self.skip_log.add(self.marks.watermark(), self.spread.skipped(), upstream);
        }
    }

    /// Lets one timestamp stand for all of `batch`'s if the receivers cannot tell them apart, as
    /// when they lie in one window. That spares routing them and moving them between cores.
    fn share_time(&mut self, batch: &mut dyn AnyBatch) {
        let Some(resolution) = &self.resolution else { return };
        let Some(first) = batch.first_timestamp() else { return };
        let span = resolution.span(first);
        // A record that may be late keeps its own timestamp, for the error that names it. Only the
        // receivers of a sender that has been idle can be past its watermark.
        let may_be_late = *span.end() <= self.marks.watermark();
        let time = (!may_be_late && batch.lies_within(span.clone())).then_some(*span.start());
        self.set_shared_time(time);
        if time.is_some() {
            batch.strip_timestamps();
        }
    }

    fn set_shared_time(&mut self, time: Option<i64>) {
        let earlier = mem::replace(&mut self.shared_time, time);
        if let Some(earlier) = earlier.filter(|&earlier| Some(earlier) != time) {
            for receiver in 0..self.outbox.receivers() {
                self.router.buffer(receiver).stamp_rest(earlier);
            }
        }
    }

    fn send(&mut self, receiver: usize, ends_turn: bool, links: &mut Links) -> bool {
        let buffer = self.router.buffer(receiver);
        let records = buffer.record_count();
        let history = History { skipped: self.skip_log.latest(), ..self.history };
        let is_last = links[self.input].is_exhausted();
        let label = Label { history, shared_time: self.shared_time, ends_turn, is_last };
        let sent = self.outbox.send(receiver, buffer, label, links);
        if sent {
            self.buffered -= records;
        }
        sent
    }

    /// Whether partial buffers go out in this pass. That costs a parcel and a wake-up for each
    /// receiver, so a busy worker with many does it less often.
    fn must_flush(&mut self, pass: &Pass<'_>) -> bool {
        self.times_overdue += usize::from(pass.flush);
        // Slow records are few, and so never wait for more passes.
        let parcels = self.outbox.receivers().min(self.buffered);
        let flushes = pass.flush && self.times_overdue * RECEIVERS_PER_FLUSH >= parcels;
        if flushes || pass.is_thorough {
            self.times_overdue = 0;
        }
        flushes || pass.is_thorough
    }

    /// Sends the buffers that hold `len` records, or too many marks.
    fn send_full(&mut self, len: usize, links: &mut Links) -> Sent {
        if self.skip_log.batches() >= MAX_LOGGED_BATCHES {
            return self.send_all(links);
        }
        self.send_at_least(len, self.full_marks, links)
    }

    fn send_all(&mut self, links: &mut Links) -> Sent {
        let sent = self.send_at_least(1, 1, links);
        if !sent.blocked {
            self.is_flushed = true;
            self.skip_log.restart();
        }
        sent
    }

    fn send_at_least(&mut self, len: usize, marks: usize, links: &mut Links) -> Sent {
        let mut sent = Sent::default();
        let mut next = 0;
        while let Some(receiver) = self.router.find_filled(next, len, marks) {
            let went = self.send(receiver, false, links);
            sent.any |= went;
            sent.blocked |= !went;
            next = receiver + 1;
        }
        sent
    }

    /// Sends every receiver the rest of the turn, even if that is nothing.
    fn end_turn(&mut self, links: &mut Links) -> Sent {
        let told_before = self.told_of_turn;
        while self.told_of_turn < self.outbox.receivers()
            && self.send(self.told_of_turn, true, links)
        {
            self.told_of_turn += 1;
        }
        let any = self.told_of_turn > told_before;
        let blocked = self.told_of_turn < self.outbox.receivers();
        if !blocked {
            self.told_of_turn = 0;
            links[self.input].turn_ended = false;
        }
        Sent { any, blocked }
    }
}

impl Task for Scatter {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        if self.outbox.is_closed(links) {
            links[self.input].close();
            return Ok(TaskStep::Finished);
        }
        if self.is_flushed && !links[self.input].ended && links[self.input].is_vacant() {
            return Ok(TaskStep::Idle);
        }
        self.router.open(self.outbox.receivers());

        // Where records are costly, buffers go out early enough to leave room for the next.
        let budget = self.outbox.budget(&links[self.input].history);
        let full_len = self.full_len.min(budget / (2 * self.outbox.receivers())).max(1);
        let mut worked = false;
        if !links[self.input].batch.is_empty() {
            let sent = self.send_full(full_len, links);
            let has_room = !sent.blocked
                && self.outbox.has_fewer_in_flight(budget.saturating_sub(self.buffered));
            if has_room {
                self.route(&mut links[self.input]);
            }
            worked = sent.any || has_room;
        }
        if self.marks.is_idle() && self.resolution.take().is_some() {
            self.set_shared_time(None);
        }

        let input = &links[self.input];
        let is_ending = input.is_exhausted();
        let sent = if input.turn_ended && input.batch.is_empty() {
            self.end_turn(links)
        } else if self.must_flush(pass) || is_ending {
            self.send_all(links)
        } else {
            self.send_full(full_len, links)
        };
        if is_ending && !sent.blocked {
            self.outbox.end(links);
            return Ok(TaskStep::Finished);
        }
        Ok(if worked || sent.any {
            TaskStep::Worked
        } else if sent.blocked || !links[self.input].is_vacant() {
            TaskStep::Held
        } else {
            TaskStep::Idle
        })
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        links[self.input].cost_ahead = self.outbox.cost_ahead();
    }

    fn abort(&mut self, links: &mut Links) {
        self.log_skipped();
        for receiver in 0..self.outbox.receivers() {
            self.router.buffer(receiver).trim();
        }
        self.buffered = self.router.record_count();
        links[self.input].ended = true;
        links[self.input].close();
    }
}
