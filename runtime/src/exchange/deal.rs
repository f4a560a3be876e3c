//! The sending side of an exchange that widens a stream and keeps its order.

use catchment_core::BoxError;
use catchment_core::plumbing::LegalMarks;

use super::Outbox;
use super::way::Label;
use crate::worker::{BATCH_TIME, BoxedBatch, Link, LinkId, Links, Pass, Task, TaskStep};

/// Deals a stream to its receivers in *turns*: a stretch of records to each, round and round.
///
/// The end of a turn travels through the stateless operators that follow, and a [`Gather`] that
/// reads the turns in the same order gets the stream back as it was. Each turn begins with the marks
/// that its receiver has missed, so an operator sees the watermark that it would see alone.
///
/// [`Gather`]: super::Gather
pub(crate) struct Deal {
    input: LinkId,
    outbox: Outbox,
    batch_size: usize,
    /// What is being sent to the receiver whose turn it is.
    outgoing: BoxedBatch,
    turn: usize,
    /// The marks of the stream so far, and those that each receiver has had.
    marks: LegalMarks,
    marks_sent: Vec<LegalMarks>,
    /// How many receivers have had the last marks.
    concluded: usize,
}

impl Deal {
    /// `empty` is a batch of the stream's type.
    pub(crate) fn new(input: LinkId, outbox: Outbox, batch_size: usize, empty: BoxedBatch) -> Self {
        let marks = LegalMarks::new();
        let marks_sent = vec![marks; outbox.receivers()];
        Self {
            input,
            outbox,
            batch_size,
            outgoing: empty,
            turn: 0,
            marks,
            marks_sent,
            concluded: 0,
        }
    }

    /// Puts the marks that the current receiver has missed into `outgoing`.
    fn catch_up(&mut self) {
        let sent = &mut self.marks_sent[self.turn];
        self.outgoing.catch_up(sent, self.marks.watermark(), self.marks.is_idle());
    }

    /// Moves the next turn from `input` to `outgoing`.
    fn take_turn(&mut self, input: &mut Link, pass: &mut Pass<'_>) {
        self.catch_up();
        // Turns are short where records are slow, so that even a handful is shared out.
        let paced = self.outbox.cost_at_receiver().records_in(BATCH_TIME);
        let paced = paced.min(self.outbox.budget(&input.history));
        let records = pass.choices.batch_size(paced, self.batch_size);
        if records < input.batch.record_count() {
            input.batch.move_front(records, &mut *self.outgoing);
        } else {
            self.outgoing.append(&mut *input.batch);
        }
        self.outgoing.show_marks(&mut self.marks);
        self.marks_sent[self.turn] = self.marks;
    }

    /// Sends what is in `outgoing`, and says whether it went. Marks alone do not end a turn.
    fn send(&mut self, links: &mut Links) -> bool {
        let ends_turn = self.outgoing.record_count() > 0;
        let history = links[self.input].history.clone();
        let label = Label { history, ends_turn, ..Label::default() };
        let sent = self.outbox.send(self.turn, &mut *self.outgoing, label, links);
        if sent && ends_turn {
            self.pass_turn();
        }
        sent
    }

    fn pass_turn(&mut self) {
        self.turn = (self.turn + 1) % self.outbox.receivers();
    }
}

impl Task for Deal {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        if self.outbox.is_closed(links) {
            links[self.input].close();
            return Ok(TaskStep::Finished);
        }
        let mut worked = false;
        let held = |worked| if worked { TaskStep::Worked } else { TaskStep::Held };
        loop {
            if !self.outgoing.is_empty() {
                if !self.send(links) {
                    return Ok(held(worked));
                }
                worked = true;
            }
            let input = &mut links[self.input];
            if !input.batch.is_empty() {
                if !self.outbox.has_fewer_in_flight(self.outbox.budget(&input.history)) {
                    return Ok(held(worked));
                }
                self.take_turn(input, pass);
                worked = true;
            } else if self.marks_sent[self.turn] != self.marks && (pass.flush || input.ended) {
                // The next receiver is the one that is being read, and a second input of its
                // operator may move its watermark on.
                self.catch_up();
                self.marks_sent[self.turn] = self.marks;
            } else if !input.ended {
                return Ok(if worked { TaskStep::Worked } else { TaskStep::Idle });
            } else if self.concluded + 1 < self.outbox.receivers() {
                self.concluded += 1;
                self.pass_turn();
            } else {
                self.outbox.end(links);
                return Ok(TaskStep::Finished);
            }
        }
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        links[self.input].cost_ahead = self.outbox.cost_ahead();
    }

    fn abort(&mut self, links: &mut Links) {
        self.outgoing.clear();
        links[self.input].ended = true;
        links[self.input].close();
    }
}
