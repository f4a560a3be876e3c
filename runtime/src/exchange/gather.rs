//! The receiving side of an exchange or a union.

mod gate;

use std::collections::VecDeque;
use std::mem;

use catchment_core::BoxError;
use catchment_core::plumbing::{Frontier, LegalMarks};

pub(crate) use self::gate::Gate;
use super::way::{Label, Parcel};
use super::{Received, Way};
use crate::checkpoint::Floor;
use crate::job::GeneratorId;
use crate::worker::{AnyBatch, Link, LinkId, Links, Pass, Task, TaskStep, UNTRIED_COST};

/// How many batches in a row may be taken out of turn, from inflows that lag.
const MOST_OUT_OF_TURN: u8 = 3;

/// One ordered stream that reaches a [`Gather`].
pub(crate) struct Inflow {
    /// Several if the stream was dealt: those of the subtasks that take turns, in their order.
    ways: Vec<Way>,
    turn: usize,
    /// By way, what has been read before its turn. Empty unless marks can come out of turn.
    ahead: Vec<Option<Parcel>>,
    /// Whether the receiver is itself one of those that take turns at this stream.
    passes_turns_on: bool,
    precedence: Precedence,
    /// Inflows of one lineage pass on the same inputs' marks.
    lineage: usize,
    /// What was received before it could be passed on.
    stash: VecDeque<Parcel>,
    marks: LegalMarks,
    generator: Option<GeneratorId>,
}

/// When an inflow is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Precedence {
    /// It is a side input, which is read to its end before the others.
    First,
    /// It is left on its ways until the side inputs have ended.
    Ordinary,
    /// It is stashed until they have, since pushing back on it might hold one of them up.
    Stashed,
}

impl Inflow {
    pub(crate) fn new(
        ways: Vec<Way>,
        passes_turns_on: bool,
        has_marks_out_of_turn: bool,
        precedence: Precedence,
        lineage: usize,
    ) -> Self {
        Self {
            ahead: ways.iter().filter(|_| has_marks_out_of_turn).map(|_| None).collect(),
            ways,
            turn: 0,
            passes_turns_on,
            precedence,
            lineage,
            stash: VecDeque::new(),
            marks: LegalMarks::new(),
            generator: None,
        }
    }

    /// Puts the next batch on its ways into the vacant link `to`. The oldest turn is always among
    /// those that are read, so keeping to their order cannot deadlock.
    fn receive(&mut self, to: LinkId, label: &mut Label, links: &mut Links) -> Received {
        let received = match self.ahead.get_mut(self.turn).and_then(Option::take) {
            Some(parcel) => unpack(parcel, to, label, links),
            None => self.ways[self.turn].receive(to, label, links),
        };
        if received == Received::Parcel && label.ends_turn {
            self.turn = (self.turn + 1) % self.ways.len();
        }
        received
    }

    /// Like `receive`, but the stash comes first.
    fn next(&mut self, to: LinkId, label: &mut Label, links: &mut Links) -> Received {
        match self.stash.pop_front() {
            Some(parcel) => unpack(parcel, to, label, links),
            None => self.receive(to, label, links),
        }
    }

    /// Like `next`, but gives one record or mark, and leaves the rest of its batch in the stash.
    #[cold]
    fn next_one(&mut self, to: LinkId, label: &mut Label, links: &mut Links) -> Received {
        let has_several = |batch: &dyn AnyBatch| batch.record_count() + batch.mark_count() > 1;
        if self.stash.is_empty() {
            let received = self.receive(to, label, links);
            if !has_several(&*links[to].batch) {
                return received;
            }
            self.stash_from(to, mem::take(label), links);
        }
        match self.stash.front_mut().filter(|rest| has_several(&*rest.batch)) {
            Some(rest) => {
                *label = split_first(&mut *rest.batch, &mut rest.label, &mut *links[to].batch);
                Received::Parcel
            }
            None => self.next(to, label, links),
        }
    }

    /// Takes the marks that come out of turn, through a link that stays vacant, and says whether
    /// anything came. Left on its way, they would stop their sender from taking the rules that the
    /// sender whose turn it is may be waiting for.
    fn read_ahead(&mut self, vacant: LinkId, links: &mut Links) -> bool {
        let mut is_received = false;
        for (way, ahead) in self.ways.iter().zip(&mut self.ahead) {
            let mut label = Label::default();
            if ahead.as_ref().is_some_and(|held| !is_bare(held))
                || way.receive(vacant, &mut label, links) != Received::Parcel
            {
                continue;
            }
            let came = &mut *links[vacant].batch;
            let mut batch = ahead.take().map_or_else(|| came.new_empty(), |held| held.batch);
            batch.squash_trailing_marks();
            batch.append(came);
            *ahead = Some(Parcel { batch, label });
            is_received = true;
        }
        is_received
    }

    /// Moves a batch to the stash, through a link that stays vacant. Says whether there was one.
    fn stash(&mut self, vacant: LinkId, links: &mut Links) -> bool {
        let mut label = Label::default();
        let is_received = self.receive(vacant, &mut label, links) == Received::Parcel;
        if is_received {
            self.stash_from(vacant, label, links);
        }
        is_received
    }

    fn stash_from(&mut self, link: LinkId, label: Label, links: &mut Links) {
        let empty = links[link].batch.new_empty();
        let batch = mem::replace(&mut links[link].batch, empty);
        self.stash.push_back(Parcel { batch, label });
    }

    fn close(&self, links: &mut Links) {
        self.ways.iter().for_each(|way| way.close(links));
    }
}

/// Puts a parcel that was held into the vacant link `to`.
fn unpack(parcel: Parcel, to: LinkId, label: &mut Label, links: &mut Links) -> Received {
    links[to].batch = parcel.batch;
    *label = parcel.label;
    Received::Parcel
}

/// Moves a batch's first record or mark to `first`, and gives the label of that.
fn split_first(batch: &mut dyn AnyBatch, label: &mut Label, first: &mut dyn AnyBatch) -> Label {
    label.shared_time.take().into_iter().for_each(|time| batch.stamp_rest(time));
    batch.move_first(first);
    Label { history: label.history.clone(), ..Label::default() }
}

/// Whether a parcel has nothing but marks.
fn is_bare(parcel: &Parcel) -> bool {
    parcel.batch.record_count() == 0 && !parcel.label.ends_turn
}

/// Takes batches from its inflows in turn, and merges their watermarks. Side inputs apart, it never
/// refuses an inflow, which is why diamonds and self-joins cannot deadlock.
pub(crate) struct Gather {
    inflows: Vec<Inflow>,
    /// The indices of those that have not ended.
    open: Vec<usize>,
    /// How many of these are side inputs.
    open_sides: usize,
    /// The position in `open` whose turn it is.
    next: usize,
    /// How many batches in a row were taken out of turn.
    out_of_turn: u8,
    /// The inflow and the way that last brought records, until its sender has been told what they cost.
    to_tell: Option<(usize, usize)>,
    frontier: Frontier,
    marks: LegalMarks,
    output: LinkId,
    /// Whether all the inflows carry timestamps. If only some do, the merged stream has none.
    timed: bool,
    /// Whether they feed a join or a window, where what runs ahead of the watermark only waits.
    favours_laggards: bool,
    /// Set before a keyed operator in a job with checkpoints.
    pub(crate) floor: Option<Floor>,
    /// Set in a simulation that has a director.
    pub(crate) gate: Option<Box<Gate>>,
}

impl Gather {
    pub(crate) fn new(
        inflows: Vec<Inflow>,
        output: LinkId,
        timed: bool,
        favours_laggards: bool,
    ) -> Self {
        Self {
            open: (0..inflows.len()).collect(),
            open_sides: inflows.iter().filter(|i| i.precedence == Precedence::First).count(),
            next: 0,
            out_of_turn: 0,
            to_tell: None,
            frontier: Frontier::with_siblings(inflows.iter().map(|inflow| inflow.lineage)),
            marks: LegalMarks::new(),
            inflows,
            output,
            timed,
            favours_laggards,
            floor: None,
            gate: None,
        }
    }

    /// The position in `open` to try first.
    fn first_to_try(&self) -> usize {
        let next = self.next;
        if !self.favours_laggards || self.out_of_turn >= MOST_OUT_OF_TURN {
            return next;
        }
        let in_turn = (next..self.open.len()).chain(0..next);
        let watermark = |&position: &usize| self.inflows[self.open[position]].marks.watermark();
        in_turn.min_by_key(watermark).unwrap_or(next)
    }

    /// Makes the batch that inflow `index` has put into `output` a part of the merged stream.
    fn pass_on(&mut self, index: usize, label: Label, output: &mut Link) {
        let batch = &mut *output.batch;
        let inflow = &mut self.inflows[index];
        if let Some(gate) = &self.gate {
            gate.record(index, batch, inflow.marks);
        }
        match label.shared_time {
            _ if !self.timed => batch.strip_timestamps(),
            Some(time) => batch.stamp_rest(time),
            None => {}
        }
        output.turn_ended = label.ends_turn && inflow.passes_turns_on;
        output.history.cost = label.history.cost;
        output.history.skipped = label.history.skipped;
        if batch.mark_count() == 0 {
            return;
        }
        batch.show_marks(&mut inflow.marks);
        inflow.generator = label.history.generator;
        batch.merge_marks(&mut self.frontier, index);
        let before = self.marks.watermark();
        batch.show_marks(&mut self.marks);
        if self.marks.watermark() > before {
            output.history.generator = self.leading_generator(index);
        }
    }

    /// Whose watermark the merged stream has: that of the inflow which is just there. Of equals,
    /// `latest` wins.
    fn leading_generator(&self, latest: usize) -> Option<GeneratorId> {
        let inflows = [&self.inflows[latest]].into_iter().chain(&self.inflows);
        let there = inflows.filter(|inflow| inflow.marks.watermark() >= self.marks.watermark());
        there.min_by_key(|inflow| inflow.marks.watermark())?.generator
    }

    /// Forgets the inflow at this position in `open`. The first of its ways to end ends it:
    /// the others have had no later turn, or have had one that follows a failure.
    fn forget(&mut self, position: usize, links: &mut Links) {
        let inflow = &self.inflows[self.open.remove(position)];
        self.open_sides -= usize::from(inflow.precedence == Precedence::First);
        if inflow.ways.len() > 1 {
            inflow.close(links);
        }
    }
}

impl Task for Gather {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        if links[self.output].is_closed() {
            self.abort(links);
            return Ok(TaskStep::Finished);
        }
        if !links[self.output].is_vacant() {
            return Ok(TaskStep::Idle);
        }
        if let Some(floor) = &mut self.floor
            && let Some(watermark) = floor.rise(self.marks.watermark(), pass.orders.wave.is_some())
        {
            let is_idle = self.marks.is_idle();
            self.frontier.raise(watermark);
            links[self.output].history.skipped = None;
            links[self.output].batch.catch_up(&mut self.marks, watermark, is_idle);
            return Ok(TaskStep::Worked);
        }
        if self.gate.as_ref().is_some_and(|gate| gate.holds()) {
            return Ok(self.step_held(links, pass));
        }
        if self.next >= self.open.len() {
            self.next = 0;
        }
        let first = self.first_to_try();
        let is_in_turn = first == self.next || self.out_of_turn >= MOST_OUT_OF_TURN;
        let mut position = pass.choices.first_input(first, self.open.len().max(1));

        let takes_one = !pass.is_real_time && self.open.len() > 1 && pass.choices.takes_one();
        let mut step = TaskStep::Idle;
        for _ in 0..self.open.len() {
            if position >= self.open.len() {
                position = 0;
            }
            let index = self.open[position];
            let inflow = &mut self.inflows[index];
            let way = inflow.turn;
            if self.open_sides > 0 && inflow.precedence != Precedence::First {
                if inflow.precedence == Precedence::Stashed && inflow.stash(self.output, links) {
                    step = TaskStep::Worked;
                }
                position += 1;
                continue;
            }
            let mut label = Label::default();
            let received = match takes_one {
                true => inflow.next_one(self.output, &mut label, links),
                false => inflow.next(self.output, &mut label, links),
            };
            match received {
                Received::Parcel => {
                    let output = &mut links[self.output];
                    if output.batch.record_count() > 0 {
                        self.to_tell = Some((index, way));
                    }
                    self.pass_on(index, label, output);
                    if is_in_turn {
                        (self.next, self.out_of_turn) = (position + 1, 0);
                    } else {
                        self.out_of_turn += 1;
                    }
                    // Marks alone come to nothing while another inflow holds the watermark back.
                    if !links[self.output].is_vacant() {
                        return Ok(TaskStep::Worked);
                    }
                    step = TaskStep::Worked;
                    position += 1;
                }
                Received::Nothing => position += 1,
                // A side input that a failure has cut short must not let the others in.
                Received::End if self.open_sides > 0 && pass.control.is_cut_short() => {
                    self.abort(links);
                    return Ok(TaskStep::Worked);
                }
                Received::End => {
                    self.forget(position, links);
                    step = TaskStep::Worked;
                }
            }
        }
        for &index in &self.open {
            if self.inflows[index].read_ahead(self.output, links) {
                step = TaskStep::Worked;
            }
        }
        links[self.output].ended = self.open.is_empty();
        Ok(if self.open.is_empty() { TaskStep::Finished } else { step })
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        let Some((index, way)) = self.to_tell else { return };
        let cost = links[self.output].cost_ahead;
        if cost != UNTRIED_COST {
            self.inflows[index].ways[way].report_cost(cost, links);
            self.to_tell.take_if(|_| links[self.output].is_vacant());
        }
    }

    fn reads_a_side(&self) -> bool {
        self.open_sides > 0
    }

    fn abort(&mut self, links: &mut Links) {
        mem::take(&mut self.open).into_iter().for_each(|index| self.inflows[index].close(links));
    }
}
