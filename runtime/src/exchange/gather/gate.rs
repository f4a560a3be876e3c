//! A gather's part in a race that a director watches or decides.

use std::collections::VecDeque;

use catchment_core::plumbing::LegalMarks;

use super::{Gather, Label, Parcel, Precedence, Received, split_first, unpack};
use crate::driver::{Arrival, Gap, Head, Race};
use crate::worker::{AnyBatch, Links, Pass, Task, TaskStep};

/// The most records and marks that a lane holds. A source may be endless.
const MOST_HELD: usize = 4096;

pub(crate) struct Gate {
    race: Race,
    /// By inflow.
    lanes: Vec<Lane>,
    /// A sink cannot tell where marks come.
    heeds_marks: bool,
    /// Whether any mark has come but last watermarks. Until then, only the last of those has an effect.
    has_marks: bool,
}

struct Lane {
    /// One record or mark each, or just the end of a turn.
    held: VecDeque<(Parcel, Held)>,
    /// Where the inflow is, after what is held.
    marks: LegalMarks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Held {
    Record,
    Mark,
    LastMark,
    Nothing,
}

impl Gate {
    pub(crate) fn new(race: Race, lanes: usize, heeds_marks: bool) -> Box<Self> {
        let lane = |_| Lane { held: VecDeque::new(), marks: LegalMarks::new() };
        Box::new(Self {
            race,
            lanes: (0..lanes).map(lane).collect(),
            heeds_marks,
            has_marks: false,
        })
    }

    pub(super) fn holds(&self) -> bool {
        self.race.director().holds
    }

    /// Tells the director of a batch that is being passed on. `marks` are those of its inflow before.
    #[cold]
    pub(super) fn record(&self, lane: usize, batch: &dyn AnyBatch, mut marks: LegalMarks) {
        let mut records = batch.record_count();
        if let Some(last) = batch.mark_count().checked_sub(1).filter(|_| self.heeds_marks) {
            let before = batch.records_before_mark(last);
            self.race.record(lane, Arrival::Records(before));
            records -= before;
            batch.show_marks(&mut marks);
            let watermark = Arrival::Watermark(marks.watermark());
            self.race.record(lane, if marks.is_idle() { Arrival::Idleness } else { watermark });
        }
        self.race.record(lane, Arrival::Records(records));
    }

    /// Empties a batch into a lane.
    fn hold(&mut self, lane: usize, batch: &mut dyn AnyBatch, mut label: Label) {
        loop {
            let mut first = batch.new_empty();
            let mut first_label = split_first(batch, &mut label, &mut *first);
            first_label.ends_turn = label.ends_turn && batch.is_empty();
            let marks = &mut self.lanes[lane].marks;
            first.show_marks(marks);
            let held = match (first.record_count(), first.mark_count()) {
                (1.., _) => Held::Record,
                (_, 1..) if self.heeds_marks && marks.watermark() == i64::MAX => Held::LastMark,
                (_, 1..) if self.heeds_marks => Held::Mark,
                _ => Held::Nothing,
            };
            self.has_marks |= held == Held::Mark;
            if self.head(held) != Head::Formality {
                self.race.note_waiting(lane);
            }
            self.lanes[lane].held.push_back((Parcel { batch: first, label: first_label }, held));
            if batch.is_empty() {
                return;
            }
        }
    }

    fn head(&self, held: Held) -> Head {
        match held {
            Held::Record => Head::Record,
            Held::Mark | Held::LastMark if self.has_marks => Head::Mark,
            _ => Head::Formality,
        }
    }
}

impl Gather {
    fn gate(&mut self) -> &mut Gate {
        self.gate.as_mut().expect("the gather has a gate")
    }

    /// Takes in all that has come, and passes on what the director lets through. The output is vacant.
    #[cold]
    pub(super) fn step_held(&mut self, links: &mut Links, pass: &Pass<'_>) -> TaskStep {
        let mut has_worked = false;
        for position in (0..self.open.len()).rev() {
            let index = self.open[position];
            let (has_received, has_ended) = self.take_in(index, links);
            has_worked |= has_received;
            let is_side = self.inflows[index].precedence == Precedence::First;
            if !has_ended || (self.open_sides > 0 && !is_side) {
                continue;
            }
            // As in `step`, a side input that was cut short must not let the others in.
            if is_side && pass.control.is_cut_short() {
                self.abort(links);
                return TaskStep::Worked;
            }
            self.forget(position, links);
            has_worked = true;
            if is_side && self.open_sides == 0 {
                self.gate().race.settle();
            }
        }
        if self.open.is_empty() {
            links[self.output].ended = true;
            return TaskStep::Finished;
        }
        has_worked |= self.let_through(links, pass);
        if has_worked { TaskStep::Worked } else { TaskStep::Idle }
    }

    /// Holds all that an inflow has. Says whether it had any, and whether it is over and done with.
    fn take_in(&mut self, index: usize, links: &mut Links) -> (bool, bool) {
        let output = self.output;
        let mut has_received = self.inflows[index].read_ahead(output, links);
        while self.gate().lanes[index].held.len() < MOST_HELD {
            let mut label = Label::default();
            match self.inflows[index].receive(output, &mut label, links) {
                Received::Parcel => self.gate().hold(index, &mut *links[output].batch, label),
                Received::Nothing => return (has_received, false),
                Received::End => return (has_received, self.gate().lanes[index].held.is_empty()),
            }
            has_received = true;
        }
        self.gate().race.director().note(Gap::Large);
        (has_received, false)
    }

    /// Says whether a record or a mark went on.
    fn let_through(&mut self, links: &mut Links, pass: &Pass<'_>) -> bool {
        let gate = self.gate.as_mut().expect("the gather has a gate");
        let may_go = |&&index: &&usize| {
            self.open_sides == 0 || self.inflows[index].precedence == Precedence::First
        };
        let head = |&index: &usize| Some((index, gate.head(gate.lanes[index].held.front()?.1)));
        let heads = Vec::from_iter(self.open.iter().filter(may_go).filter_map(head));
        // A drain, for a checkpoint or after a failure, cannot wait for the job to come to rest.
        let is_failing = pass.control.is_failing();
        if is_failing {
            gate.race.director().note(Gap::Failure);
        }
        let is_urgent = is_failing || pass.orders.is_paused || pass.orders.wave.is_some();
        let Some(index) = gate.race.admit(&heads, is_urgent) else { return false };
        let (parcel, held) = gate.lanes[index].held.pop_front().expect("the lane has a head");
        if held == Held::LastMark && self.timed {
            gate.race.note_gone(index);
        }
        let mut label = Label::default();
        unpack(parcel, self.output, &mut label, links);
        self.pass_on(index, label, &mut links[self.output]);
        true
    }
}
