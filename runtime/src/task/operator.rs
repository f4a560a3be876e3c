//! Driving one subtask of an operator.

use std::time::Duration;

use catchment_collect::engine::Cost;
use catchment_core::BoxError;
use catchment_core::plumbing::{Context, Gauges, LegalMarks, Progress};

use super::pace::{Call, RecentWork};
use super::typed_operator::{Status, Taken};
use super::{BoxedOperator, GeneratorRole, Meter, PacedInput, Place, Saving, SideBatch};
use crate::job::{GeneratorId, LateDrops};
use crate::time::{HeldEntries, HoldWatch};
use crate::worker::{LinkId, Links, Pass, Task, TaskStep};

/// An output that something reads.
pub(crate) struct OperatorOutput {
    pub(crate) link: LinkId,
    /// `None` for the main output.
    pub(crate) side: Option<SideBatch>,
}

/// How many of an operator's entries wait for a watermark.
pub(crate) type CountHeld = fn(&Gauges) -> usize;

/// An operator's ties to event time, each set only if it has that part to play.
#[derive(Default)]
pub(crate) struct OperatorTime {
    pub(crate) generator: Option<GeneratorRole>,
    /// The sources behind a generator that may go idle.
    pub(crate) sources: Option<HoldWatch>,
    /// Where it reports what waits for a watermark.
    pub(crate) held_entries: Option<(HeldEntries, CountHeld)>,
    /// Where it reports the late records that it drops without leave.
    pub(crate) late_drops: Option<LateDrops>,
}

pub(crate) struct OperatorTask {
    operator: BoxedOperator,
    place: Place,
    input: PacedInput,
    /// At least one. The main output comes first, if it is read.
    outputs: Vec<OperatorOutput>,
    time: OperatorTime,
    meter: Meter,
    work: RecentWork,
    /// What waiting for something outside the job adds to the cost of a record.
    wait: Cost,
    /// What the last call said.
    progress: Progress,
    next_timer: Option<i64>,
    /// The least watermark that it waits for.
    next_due: Option<i64>,
    /// The marks of its output.
    marks: LegalMarks,
    /// Whose watermark that is.
    generator: Option<GeneratorId>,
    ending: Ending,
    is_aborted: bool,
    /// Set if its state is in checkpoints.
    pub(crate) saving: Option<Box<Saving>>,
}

/// How far `Operator::end` has come.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ending {
    NotBegun,
    Begun,
    Done,
}

impl OperatorTask {
    pub(crate) fn new(
        mut operator: BoxedOperator,
        place: Place,
        input: PacedInput,
        outputs: Vec<OperatorOutput>,
        time: OperatorTime,
        meter: Meter,
    ) -> Self {
        for output in &outputs {
            // Looking at a side output opens it.
            operator.output(output.side.as_ref());
        }
        Self {
            operator,
            place,
            input,
            time,
            meter,
            work: RecentWork::default(),
            wait: Cost::ZERO,
            outputs,
            // Every operator is called once, even with no input, so that it can open itself.
            progress: Progress::Paused,
            next_timer: None,
            next_due: None,
            marks: LegalMarks::new(),
            generator: None,
            ending: Ending::NotBegun,
            is_aborted: false,
            saving: None,
        }
    }

    /// Whether the input is over, and not just cut short, and `end` is still to do.
    fn must_end(&self, links: &Links, pass: &Pass<'_>) -> bool {
        links[self.input.link].ended && self.ending != Ending::Done && !pass.control.is_cut_short()
    }

    /// Whether the operator has something to do. If it only waits for a timer, notes that.
    fn is_due(&self, links: &Links, pass: &mut Pass<'_>) -> bool {
        if !self.is_drained(links) || self.must_end(links, pass) {
            return true;
        }
        let Some(time) = self.next_timer.filter(|_| !pass.orders.is_paused) else { return false };
        let is_due = time <= pass.control.clock().now();
        if !is_due {
            pass.wake_at(time);
        }
        is_due
    }

    /// Calls the operator once.
    fn run(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        let limit = self.input.pace.next_limit(pass.choices);
        let main = &self.outputs[0];
        self.operator.prepare(limit, main.side.is_none().then(|| &mut *links[main.link].batch));
        let start = pass.begin_call();
        let skipped = links[self.input.link].history.skipped.clone();
        let control = pass.control;
        let out_of_time = &pass.time_limit(start);
        let is_halted = &|| control.is_halted();
        let cx = Context {
            subtask: self.place.subtask,
            subtasks: self.place.subtasks,
            clock: control.clock(),
            held_back: self.time.sources.as_mut().is_some_and(HoldWatch::any_was_held),
            skipped: &|time| skipped.as_ref()?.reaching(time),
            out_of_time,
            stretch: self.input.pace.stretch(self.place, out_of_time, is_halted),
            is_halted,
        };

        let input = self.input.front(links, limit);
        let mut taken = Taken::default();
        if self.ending == Ending::NotBegun {
            self.progress = self.operator.process(input, &cx, &mut taken)?;
        }
        if self.ending == Ending::Begun || (self.must_end(links, pass) && self.is_drained(links)) {
            self.progress = self.operator.end(&cx)?;
            self.ending =
                if self.progress == Progress::Done { Ending::Done } else { Ending::Begun };
        }
        // Timers may go on firing after the last mark has been taken.
        links[self.input.link].is_in_use = skipped.is_some() && self.progress != Progress::Done;
        let mut status = self.operator.status(self.marks);
        self.saving.iter().for_each(|saving| saving.add_earlier_losses(&mut status.gauges));
        self.next_timer = status.wake_at;
        self.next_due = status.gauges.next_due;
        self.meter.set(|r| &mut r.unread_side_records, status.unread);
        if (self.progress == Progress::Waiting || self.wait > Cost::ZERO)
            && let Some(step) = self.note_wait(taken != Taken::default(), pass)
        {
            return Ok(step);
        }

        let took = self.meter.record_call(start, pass);
        pass.has_changed = true;
        self.report_time(&status, links);
        self.deliver(links, taken.records, took);
        self.meter.set(|r| &mut r.gauges, status.gauges);
        self.meter.set(|r| &mut r.marks, status.marks);
        self.meter.set(|r| &mut r.next_timer, status.wake_at);
        self.meter.publish();
        Ok(TaskStep::Worked)
    }

    /// Learns what the operator's waits cost. Gives the task's step if the last call did nothing but
    /// wait for something outside the job, which will wake the worker.
    #[cold]
    fn note_wait(&mut self, took_any: bool, pass: &mut Pass<'_>) -> Option<TaskStep> {
        let wait = self.operator.wait();
        self.wait = Cost::from_nanos(wait.nanos_per_record);
        if self.progress != Progress::Waiting || took_any || !self.operator.output(None).is_empty()
        {
            return None;
        }
        if let Some(time) = self.next_timer {
            pass.wake_at(time);
        }
        Some(if wait.is_settled { TaskStep::Idle } else { TaskStep::Held })
    }

    /// Tells the rest of the job what the last call has done to event time.
    fn report_time(&mut self, Status { gauges, marks, .. }: &Status, links: &Links) {
        let latest_generator = links[self.input.link].history.generator;
        if let Some(drops) = &mut self.time.late_drops
            && let Some(first) = gauges.first_late
        {
            let met_earlier_watermark = first.watermark <= self.marks.watermark();
            let earlier_generator = self.generator.filter(|_| met_earlier_watermark);
            drops.report(gauges.late, first, earlier_generator.or(latest_generator));
        }
        if let Some((held, count)) = &mut self.time.held_entries {
            held.report(count(gauges), links[self.input.link].history.cost);
        }
        self.marks = *marks;
        self.generator = latest_generator;
        if let Some(generator) = &mut self.time.generator {
            let cost = links[self.input.link].history.cost + links[self.outputs[0].link].cost_ahead;
            generator.report(self.operator.output(None), self.marks, cost);
        }
    }

    /// Moves the outlet's batches to their links. `took` is how long the call that made them did.
    #[inline(always)]
    fn deliver(&mut self, links: &mut Links, taken: usize, took: Option<Duration>) {
        let mut call = Call { taken, ..Call::default() };
        let mut emitted = 0;
        for (index, output) in self.outputs.iter().enumerate() {
            let link = &mut links[output.link];
            let batch = self.operator.output(output.side.as_ref());
            let records = batch.record_count();
            emitted += records;
            if index == 0 {
                call.emitted = records;
                call.cost_ahead = link.cost_ahead;
            } else {
                call.work_aside = call.work_aside + link.cost_ahead * records as f32;
            }
            link.put(batch);
        }
        if self.outputs[0].side.is_some() {
            let unread_main = self.operator.output(None);
            emitted += unread_main.record_count();
            unread_main.clear();
        }
        self.meter.count(taken, emitted);

        let mut cost = links[self.input.link].history.cost;
        if let Some(took) = took {
            self.operator.learn_cost(taken, took);
            call.took = Cost::of(1, took);
            self.learn(&call, emitted);
            cost = (call.took + cost * taken as f32) * (emitted.max(1) as f32).recip();
        }
        for output in &self.outputs {
            let [input, output] = links.pair(self.input.link, output.link);
            output.history.cost = cost;
            if let Some(role) = &self.time.generator {
                output.history.generator = Some(role.id);
            } else {
                output.history.generator = input.history.generator;
                output.history.skipped.clone_from(&input.history.skipped);
            }
        }
    }

    /// Learns from a call that emitted so many records in all.
    #[inline]
    fn learn(&mut self, call: &Call, emitted: usize) {
        if self.work.learn(call, &self.input.pace)
            && let records @ 1.. = call.taken.max(emitted)
        {
            let work = call.took + call.work_after();
            self.input.pace.adapt(records, work * (records as f32).recip());
        }
    }

    /// Passes on the end of a turn, once the outputs' readers have seen the last one.
    fn pass_turn_on(&self, links: &mut Links) -> TaskStep {
        if self.outputs.iter().any(|output| links[output.link].turn_ended) {
            return TaskStep::Held;
        }
        self.outputs.iter().for_each(|output| links[output.link].end_turn());
        links[self.input.link].turn_ended = false;
        TaskStep::Worked
    }

    fn finish(&mut self, links: &mut Links) -> TaskStep {
        links[self.input.link].close();
        self.outputs.iter().for_each(|output| links[output.link].ended = true);
        if self.ending == Ending::Done {
            let status = self.operator.status(self.marks);
            self.meter.set(|r| &mut r.unfired_timers, status.gauges.timers);
            if let Some(saving) = &self.saving {
                saving.finish(status);
            }
        }
        self.meter.finish()
    }
}

impl Task for OperatorTask {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        if self.is_aborted || self.outputs.iter().all(|output| links[output.link].is_closed()) {
            return Ok(self.finish(links));
        }
        if pass.is_thorough {
            pass.await_watermark(self.next_due);
        }
        let mut step = if !self.is_due(links, pass) {
            TaskStep::Idle
        } else if !self.outputs.iter().all(|output| links[output.link].is_vacant()) {
            self.meter.hold()
        } else if let Some(pause) = self.time.generator.as_mut().and_then(|role| role.pause(pass)) {
            self.meter.hold();
            pause
        } else {
            self.run(links, pass)?
        };

        // All that follows is for the end of the input, of a turn, or of the worker's work.
        let input = &links[self.input.link];
        if !(input.ended || input.turn_ended || pass.is_thorough) || !self.is_drained(links) {
            return Ok(step);
        }
        // What it holds belongs to the turn, and is part of all that a settled worker has dealt with.
        let is_lull = pass.is_thorough && step == TaskStep::Idle;
        if (is_lull || links[self.input.link].turn_ended) && self.operator.flush() {
            self.progress = Progress::Paused;
            return Ok(TaskStep::Worked);
        }
        if links[self.input.link].turn_ended {
            let passed = self.pass_turn_on(links);
            if step != TaskStep::Worked {
                step = passed;
            }
        }
        if links[self.input.link].is_exhausted() && !self.must_end(links, pass) {
            return Ok(self.finish(links));
        }
        Ok(step)
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        if let Some(cost) = self.work.cost(links[self.outputs[0].link].cost_ahead) {
            links[self.input.link].cost_ahead = cost + self.wait;
        }
    }

    fn is_drained(&self, links: &Links) -> bool {
        self.progress == Progress::Done && self.input.is_empty(links)
    }

    fn save(&mut self, _: u64) -> Result<(), BoxError> {
        let Some(saving) = &self.saving else { return Ok(()) };
        let status = self.operator.status(self.marks);
        saving.save(&mut *self.operator, status)
    }

    fn abort(&mut self, links: &mut Links) {
        self.is_aborted = true;
        // It may also fail between calls, in a `Drop`, with nothing to hand on.
        if !self.outputs.iter().all(|output| links[output.link].batch.is_empty()) {
            return;
        }
        for output in &self.outputs {
            self.operator.output(output.side.as_ref()).trim();
        }
        self.deliver(links, 0, None);
    }
}
