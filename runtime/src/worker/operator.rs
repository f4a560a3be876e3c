//! Driving one subtask of an operator.

use std::mem;
use std::sync::Arc;
use std::time::Instant;

use catchment_core::plumbing::{Batch, Context, Mark, Operator, Outlet, Progress};
use catchment_core::{BoxError, OutputTag};

use super::alignment::{Permit, STEP};
use super::link::Link;
use super::pace::Pace;
use super::task::{Pass, Step, Task};
use super::{LinkId, Links, TimeLinks};
use crate::graph::Role;
use crate::metrics::{Probe, Reading};
use crate::util::{Apart, trace};

pub(crate) type BoxedOperator<In, Out> = Box<Apart<dyn Operator<In, Out> + Send>>;

/// A subtask's place in the job.
pub(crate) struct Wiring {
    pub(crate) node: usize,
    #[cfg(feature = "tracing")]
    pub(crate) origin: catchment_collect::Origin,
    pub(crate) role: Role,
    pub(crate) subtask: usize,
    pub(crate) subtasks: usize,
    pub(crate) input: LinkId,
    /// `None` if nothing reads the main output.
    pub(crate) output: Option<LinkId>,
    pub(crate) batch_size: usize,
    pub(crate) probe: Arc<Probe>,
    /// For a watermark generator, the source subtasks that feed it.
    pub(crate) sources: Vec<Arc<Probe>>,
}

type Deliver<Out> = dyn Fn(&mut Outlet<Out>, Option<&mut Link>) -> usize + Send;

/// Carries one side output from an outlet to its link.
pub(crate) struct SideLink<Out> {
    link: LinkId,
    /// Returns the number of records. With no link, it only opens the side output.
    deliver: Box<Deliver<Out>>,
}

impl<Out> SideLink<Out> {
    pub(crate) fn new<S: Send + 'static>(tag: OutputTag<S>, link: LinkId) -> Self {
        let deliver = move |outlet: &mut Outlet<Out>, link: Option<&mut Link>| {
            let batch = outlet.side(tag);
            let records = batch.records().len();
            link.into_iter().for_each(|link| link.put(batch));
            records
        };
        Self { link, deliver: Box::new(deliver) }
    }
}

pub(crate) struct OperatorTask<In, Out> {
    operator: BoxedOperator<In, Out>,
    wiring: Wiring,
    sides: Vec<SideLink<Out>>,
    time: TimeLinks,
    /// The front of an input batch that is too long to take at once.
    part: Batch<In>,
    outlet: Outlet<Out>,
    pace: Pace,
    progress: Progress,
    unflushed: bool,
    /// Whether the input is used up, and the operator is emitting what is pending.
    ending: bool,
    /// How often the sources had been held back when the operator last ran.
    holds_seen: u64,
    reading: Reading,
}

impl<In: Send + 'static, Out: Send + 'static> OperatorTask<In, Out> {
    pub(crate) fn new(
        operator: BoxedOperator<In, Out>,
        wiring: Wiring,
        sides: Vec<SideLink<Out>>,
    ) -> Self {
        let mut outlet = Outlet::new(1);
        for side in &sides {
            (side.deliver)(&mut outlet, None);
        }
        Self {
            operator,
            pace: Pace::new(wiring.batch_size),
            wiring,
            sides,
            time: TimeLinks::default(),
            part: Batch::new(),
            outlet,
            // Every operator is called once, even with no input, so that it can open itself.
            progress: Progress::Paused,
            unflushed: false,
            ending: false,
            holds_seen: 0,
            reading: Reading::default(),
        }
    }

    fn outputs(&self) -> impl Iterator<Item = LinkId> {
        self.wiring.output.into_iter().chain(self.sides.iter().map(|side| side.link))
    }

    fn is_drained(&self, links: &Links) -> bool {
        self.progress == Progress::Done
            && self.part.is_empty()
            && links[self.wiring.input].is_empty()
    }

    /// Whether the operator has something to do. If it only waits for a timer, notes that.
    fn is_due(&self, links: &Links, pass: &mut Pass<'_>) -> bool {
        !self.is_drained(links)
            || self.reading.wake_at.is_some_and(|time| {
                let due = time <= pass.shared.clock.now();
                if !due {
                    pass.wake_at(time);
                }
                due
            })
    }

    /// Whether the outputs have room, and a source is not too far ahead of its peers.
    fn may_run(&self, links: &Links, pass: &mut Pass<'_>) -> bool {
        if !self.outputs().all(|output| links[output].is_empty()) {
            return false;
        }
        let source = self.time.source.as_ref().filter(|_| self.time.unreported == 0);
        let Some((alignment, index)) = source else { return true };
        let Permit::Refused(retry) = alignment.permit(*index, pass.waker) else { return true };
        retry.into_iter().for_each(|retry| pass.retry_in(retry));
        false
    }

    /// Calls the operator once, and says whether that changed anything.
    fn run(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<bool, BoxError> {
        let Wiring { role, subtask, subtasks, input, output, .. } = self.wiring;
        let may_time_out = self.reading.wake_at.is_some() || self.reading.idle;
        let held_back = may_time_out && self.sources_were_held();
        let cx = Context {
            subtask,
            subtasks,
            clock: &*pass.shared.clock,
            waker: pass.waker,
            held_back,
            ..Context::default()
        };
        let limit = self.pace.limit(pass.rng.as_deref_mut());
        self.outlet.set_limit(limit);
        if let Some(output) = output {
            // Both are empty, and the link's buffer is the one that is still in the cache.
            mem::swap(self.outlet.batch(), links[output].batch());
        }
        let whole = links[input].batch::<In>();
        if self.part.is_empty() && self.pace.must_split(whole.records().len()) {
            whole.move_front(limit, &mut self.part);
        }
        let input = if self.part.is_empty() { whole } else { &mut self.part };
        if role == Role::Sink {
            self.reading.see(input);
        }

        let (elements, records, start) = (input.len(), input.records().len(), Instant::now());
        let progress = match self.ending {
            false => self.operator.process(input, &mut self.outlet, &cx)?,
            true => self.operator.end(&mut self.outlet, &cx)?,
        };
        let taken = records - input.records().len();
        let moved = elements != input.len() || !self.outlet.batch().is_empty();
        if !moved && progress == Progress::Waiting && self.progress == progress {
            if role == Role::Source && self.reading.held_since.is_some() {
                self.reading.release(start);
                self.wiring.probe.publish(&self.reading);
            }
            return Ok(false);
        }
        let took = start.elapsed();

        (self.progress, self.unflushed) = (progress, true);
        let emitted = self.deliver(links);
        self.pace.adapt(taken.max(emitted), took);
        self.reading.records_in += taken as u64;
        self.reading.records_out += emitted as u64;
        self.reading.busy += took;
        self.reading.release(start);
        self.report(emitted);
        Ok(true)
    }

    /// Moves the outlet's batches to their links, and counts the records.
    fn deliver(&mut self, links: &mut Links) -> usize {
        self.reading.see(self.outlet.batch());
        if self.wiring.role == Role::Source && self.progress == Progress::Done {
            let marks = [
                self.reading.idle.then_some(Mark::Active),
                (self.reading.watermark < i64::MAX).then_some(Mark::Watermark(i64::MAX)),
            ];
            marks.into_iter().flatten().for_each(|mark| self.outlet.mark(mark));
            self.reading.see(self.outlet.batch());
        }
        let batch = self.outlet.batch();
        let records = batch.records().len();
        match self.wiring.output {
            Some(output) => links[output].put(batch),
            None => batch.clear(),
        }
        let deliver =
            |side: &SideLink<Out>| (side.deliver)(&mut self.outlet, Some(&mut links[side.link]));
        records + self.sides.iter().map(deliver).sum::<usize>()
    }

    /// Tells the job's handle, and the sources that keep pace with this one, where it stands.
    fn report(&mut self, emitted: usize) {
        (self.reading.gauges, self.reading.wake_at) =
            (self.operator.gauges(), self.operator.wake_at());
        self.wiring.probe.publish(&self.reading);
        if let Some((alignment, index)) = &self.time.generator {
            let holds_back = !self.reading.idle && !self.reading.finished;
            alignment.report_generator(*index, holds_back.then_some(self.reading.watermark));
        }
        match &self.time.source {
            Some((alignment, index)) if self.reading.finished => alignment.source_finished(*index),
            Some((alignment, index)) => {
                // A source in full flow reports, and asks to go on, only once per step.
                let starved = self.progress == Progress::Waiting;
                self.time.unreported += emitted;
                if mem::replace(&mut self.time.starved, starved)
                    || starved
                    || self.time.unreported >= STEP
                {
                    alignment.report_source(*index, mem::take(&mut self.time.unreported), starved);
                }
            }
            None => {}
        }
    }

    fn sources_were_held(&mut self) -> bool {
        let readings = self.wiring.sources.iter().map(|probe| probe.read());
        let (holds, held) = readings.fold((0, false), |(holds, held), reading| {
            (holds + reading.holds, held || reading.held_since.is_some())
        });
        mem::replace(&mut self.holds_seen, holds) != holds || held
    }

    fn hold(&mut self) -> Step {
        if self.reading.hold() {
            self.wiring.probe.publish(&self.reading);
        }
        Step::Held
    }

    fn finish(&mut self, links: &mut Links, complete: bool) -> Result<Step, BoxError> {
        self.operator.finish()?;
        links[self.wiring.input].close();
        self.outputs().for_each(|output| links[output].ended = true);
        self.reading.finished = true;
        self.reading.unfired_timers = if complete { self.reading.gauges.timers } else { 0 };
        self.reading.release(Instant::now());
        self.report(0);
        trace!(debug, operator = %self.wiring.origin, subtask = self.wiring.subtask, records_in = self.reading.records_in, records_out = self.reading.records_out, "subtask finished");
        Ok(Step::Finished)
    }
}

impl<In: Send + 'static, Out: Send + 'static> Task for OperatorTask<In, Out> {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<Step, BoxError> {
        let role = self.wiring.role;
        let unwanted = match role {
            Role::Sink => self.operator.is_closed(),
            _ => self.outputs().all(|output| links[output].closed),
        };
        if unwanted {
            return self.finish(links, false);
        }
        if role == Role::Source && pass.shared.lifecycle.is_halted() {
            return Ok(Step::Idle);
        }
        if role == Role::Source && pass.shared.stopping.load() {
            self.operator.stop();
        }

        let step = if !self.is_due(links, pass) {
            Step::Idle
        } else if !self.may_run(links, pass) {
            self.hold()
        } else if self.run(links, pass)? {
            Step::Worked
        } else if role == Role::Source {
            Step::Idle
        } else {
            pass.output_full = true;
            self.hold()
        };

        if links[self.wiring.input].ended && self.is_drained(links) {
            if role != Role::Operator || mem::replace(&mut self.ending, true) {
                return self.finish(links, true);
            }
            self.progress = Progress::Paused;
            return Ok(Step::Worked);
        }
        if pass.flush && mem::take(&mut self.unflushed) {
            self.operator.flush()?;
        }
        Ok(step)
    }

    fn salvage(&mut self, links: &mut Links) {
        // Whatever state it failed in, the stream has not ended.
        self.progress = Progress::Paused;
        self.outlet.batch().trim();
        self.deliver(links);
    }

    fn time_links(&mut self, node: usize) -> Option<&mut TimeLinks> {
        (node == self.wiring.node).then_some(&mut self.time)
    }
}
