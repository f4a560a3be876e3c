//! A worker: one parallel slot of a job, as a step function.
//!
//! A worker owns a list of [`Task`]s in stream order, joined by [`Links`] that hold one batch
//! each. A step gives every task one chance to move a batch along. No task ever waits: one whose
//! output is occupied just does nothing, and the others go on.

mod any_batch;
mod choices;
mod duties;
mod link;
mod skipped;
mod task;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;

use catchment_collect::{Failure, JobError, Origin};
use catchment_core::BoxError;

pub(crate) use self::any_batch::{AnyBatch, BoxedBatch, new_batch};
pub(crate) use self::choices::{Choices, Chooser, RealTime};
use self::duties::Duties;
pub(crate) use self::link::{BATCH_TIME, History, Link, LinkId, Links, UNTRIED_COST};
pub(crate) use self::skipped::{SkipLog, Skipped};
pub(crate) use self::task::{Pass, Task, TaskStep};
use crate::checkpoint::Orders;
use crate::job::{Awaited, Control};
use crate::util::{Padded, earlier, ignoring_panic};

/// How long the records from before a failure may take to reach the sinks.
const DRAIN_TIME: Duration = Duration::from_millis(250);

/// The longest sleep before a timer. Sleep does not count the time that the machine is suspended.
const MAX_TIMER_SLEEP: Duration = Duration::from_secs(1);

/// The tasks and links of a worker that is being built.
pub(crate) struct WorkerParts {
    /// Whether other workers run at the same time.
    is_threaded: bool,
    slots: Vec<Slot>,
    pub(crate) links: Links,
}

/// A task, and who is to blame if it fails.
struct Slot {
    /// `None` once it has finished.
    task: Option<Box<dyn Task>>,
    origin: Origin,
    subtask: usize,
}

impl WorkerParts {
    /// For a job of so many stages, most of which add a task or two and as many links.
    pub(crate) fn new(is_threaded: bool, stages: usize) -> Self {
        let room = 2 * stages;
        Self { is_threaded, slots: Vec::with_capacity(room), links: Links::with_capacity(room) }
    }

    /// Adds a task downstream of those so far.
    pub(crate) fn push(&mut self, origin: &Origin, subtask: usize, task: impl Task + 'static) {
        let task: Box<dyn Task> =
            if self.is_threaded { Box::new(Padded::new(task)) } else { Box::new(task) };
        self.slots.push(Slot { task: Some(task), origin: origin.clone(), subtask });
    }

    pub(crate) fn task_count(&self) -> usize {
        self.slots.len()
    }
}

/// What came of [`Worker::step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WorkerStep {
    Worked,
    /// Nothing can move until the worker is woken, or `timeout` has passed.
    Idle {
        timeout: Option<Duration>,
        /// Whether all that it was given has been dealt with.
        settled: bool,
    },
    /// All its tasks have finished, or the attempt was halted. Drop the worker.
    Done,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum PassKind {
    /// It may leave out tasks, and leave records in partial buffers.
    Ordinary,
    /// It does all that can be done, so the worker may sleep if that is nothing.
    Thorough,
}

pub(crate) struct Worker {
    index: usize,
    slots: Vec<Slot>,
    links: Links,
    control: Arc<Control>,
    choices: Box<dyn Choices>,
    /// As `choices` says.
    is_real_time: bool,
    /// The index of the task that is running.
    current: usize,
    /// What `control` was last told that it waits for.
    awaited: Awaited,
    /// Set in the worker that failed first: the uptime at which it halts the others.
    drain_deadline: Option<Duration>,
    /// Set in a job with checkpoints, until the attempt fails.
    duties: Option<Duties>,
    orders: Orders,
}

impl Worker {
    pub(crate) fn new(
        index: usize,
        parts: WorkerParts,
        control: Arc<Control>,
        choices: Box<dyn Choices>,
    ) -> Self {
        let WorkerParts { slots, mut links, .. } = parts;
        let is_real_time = choices.is_real_time();
        if !is_real_time {
            links.make_records_free();
        }
        let (awaited, drain_deadline) = (Awaited::default(), None);
        let mut worker = Self {
            index,
            slots,
            links,
            control,
            choices,
            is_real_time,
            current: 0,
            awaited,
            drain_deadline,
            duties: None,
            orders: Orders::default(),
        };
        if let Some(coordinator) = worker.control.coordinator().cloned() {
            worker.enlist(coordinator);
        }
        worker
    }

    /// The calling thread is the one that will step the worker.
    pub(crate) fn move_to_this_thread(&mut self) {
        self.links.relocate();
    }

    /// Moves whatever can move by one batch.
    pub(crate) fn step(&mut self) -> WorkerStep {
        let is_on_duty = cfg!(feature = "checkpoints") && self.duties.is_some();
        if is_on_duty { self.step_on_duty() } else { self.work() }
    }

    #[inline]
    fn work(&mut self) -> WorkerStep {
        let step = self.guarded(|worker| {
            if !worker.control.is_failing() {
                match worker.pass(PassKind::Ordinary)? {
                    WorkerStep::Idle { .. } => {}
                    step => return Ok(step),
                }
            }
            worker.pass(PassKind::Thorough)
        });
        let step = step.unwrap_or_else(|failure| self.fail(failure));
        self.drain_deadline.map_or(step, |deadline| self.watch_drain(step, deadline))
    }

    /// Steps each task once.
    fn pass(&mut self, kind: PassKind) -> Result<WorkerStep, BoxError> {
        let mut now = None;
        let is_overdue = kind == PassKind::Ordinary && self.choices.is_flush_due(&mut now);
        let mut pass = Pass {
            control: &self.control,
            waker: self.control.waker(self.index),
            is_real_time: self.is_real_time,
            choices: &mut *self.choices,
            flush: kind == PassKind::Thorough || is_overdue,
            is_thorough: kind == PassKind::Thorough,
            orders: &self.orders,
            has_changed: false,
            awaited: Awaited::default(),
            retry: None,
            previous_call_ended: None,
            // The first task shares this reading.
            call_ended: now,
        };
        let may_skip = kind == PassKind::Ordinary && !pass.is_real_time;
        let mut worked = false;
        let mut settled = true;
        let mut alive = false;
        for (index, slot) in self.slots.iter_mut().enumerate() {
            let Some(task) = &mut slot.task else { continue };
            if self.control.is_halted() {
                return Ok(WorkerStep::Done);
            }
            self.current = index;
            self.duties.iter().for_each(|duties| duties.whereabouts.set(index));
            pass.previous_call_ended = pass.call_ended.take();
            let is_skipped = may_skip && pass.choices.skips(index);
            match if is_skipped { TaskStep::Idle } else { task.step(&mut self.links, &mut pass)? } {
                TaskStep::Worked => worked = true,
                TaskStep::Idle => pass.call_ended = pass.call_ended.or(pass.previous_call_ended),
                TaskStep::Held => settled = false,
                TaskStep::Finished => {
                    worked = true;
                    pass.call_ended = None;
                    drop(slot.task.take());
                }
            }
            alive |= slot.task.is_some();
        }
        let Pass { awaited, retry, is_real_time, has_changed, .. } = pass;
        self.duties.iter_mut().for_each(|duties| duties.news.has_changed |= has_changed);
        // A simulation's driver reports after each step.
        if is_overdue && is_real_time {
            self.control.report_progress();
        }
        if !alive {
            return Ok(WorkerStep::Done);
        }
        if worked {
            self.pass_costs_back();
            return Ok(WorkerStep::Worked);
        }
        let timeout = match kind {
            PassKind::Ordinary => None,
            PassKind::Thorough => earlier(retry, self.time_until(awaited)),
        };
        Ok(WorkerStep::Idle { timeout, settled })
    }

    fn pass_costs_back(&mut self) {
        if self.is_real_time {
            let tasks = self.slots.iter_mut().rev().filter_map(|slot| slot.task.as_mut());
            tasks.for_each(|task| task.pass_cost_back(&mut self.links));
        }
    }

    /// How long the worker may sleep before the job's clock reaches the time that is `awaited`.
    fn time_until(&mut self, awaited: Awaited) -> Option<Duration> {
        if std::mem::replace(&mut self.awaited, awaited) != awaited {
            self.control.set_awaited(self.index, awaited);
        }
        let timer = awaited.processing_time?;
        let clock = self.control.clock();
        clock.wake_on_jump(self.control.waker(self.index));
        let left = timer.saturating_sub(clock.now());
        Some(Duration::from_millis(left.try_into().unwrap_or(0)).min(MAX_TIMER_SLEEP))
    }

    /// Runs user code, and turns its panic or error into a failure of the task that was running.
    fn guarded<R>(
        &mut self,
        run: impl FnOnce(&mut Self) -> Result<R, BoxError>,
    ) -> Result<R, Failure> {
        // The error's `Display` is user code too.
        let attempt = || run(self).map_err(|error| self.blame(error, Failure::from_error));
        catch_unwind(AssertUnwindSafe(attempt))
            .unwrap_or_else(|panic| Err(self.blame(&*panic, Failure::from_panic)))
    }

    fn blame<C>(&self, cause: C, failure: fn(Origin, usize, C) -> Failure) -> Failure {
        let slot = &self.slots[self.current];
        failure(slot.origin.clone(), slot.subtask, cause)
    }

    /// Stops the task that failed, and the sources. The other tasks run until their inputs end, so
    /// that a reader gets the records before the failure, whatever the batch size or parallelism.
    fn fail(&mut self, failure: Failure) -> WorkerStep {
        if self.control.begin_to_fail(failure.into()) {
            self.drain_deadline = Some(self.choices.uptime() + DRAIN_TIME);
        }
        let aborted = self.guarded(|worker| {
            if let Some(task) = &mut worker.slots[worker.current].task {
                task.abort(&mut worker.links);
            }
            Ok(())
        });
        if let Err(second_failure) = aborted {
            self.control.halt(second_failure.into());
        }
        WorkerStep::Worked
    }

    /// Keeps the worker that failed first alive until the others have drained, or halts them at the
    /// deadline. They may all be blocked in user code, and the readers must hear of the failure.
    fn watch_drain(&mut self, step: WorkerStep, deadline: Duration) -> WorkerStep {
        let left = deadline.saturating_sub(self.choices.uptime());
        if left.is_zero() {
            self.control.halt(JobError::Cancelled);
        }
        let is_last = step == WorkerStep::Done && self.control.workers_left() == 1;
        if is_last || self.control.is_halted() {
            WorkerStep::Done
        } else if step == WorkerStep::Worked || !self.is_real_time {
            WorkerStep::Worked
        } else {
            WorkerStep::Idle { timeout: Some(left), settled: false }
        }
    }
}

/// Drops the tasks and their records one by one, since each may panic, and reports the worker gone.
impl Drop for Worker {
    fn drop(&mut self) {
        if self.slots.iter().any(|slot| slot.task.is_some()) {
            self.control.halt(JobError::Cancelled);
        }
        for task in self.slots.iter_mut().filter_map(|slot| slot.task.take()) {
            ignoring_panic(|| drop(task));
        }
        for link in self.links.take_all() {
            ignoring_panic(|| drop(link));
        }
        self.control.worker_stopped(self.index);
    }
}
