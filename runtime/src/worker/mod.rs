//! A worker: one parallel slot of a job, as a step function.
//!
//! A worker owns a list of [`Task`]s in stream order, joined by [`Links`] that hold one batch
//! each. A step gives every task one chance to move a batch along. No task ever waits: one whose
//! output is occupied just does nothing, and the others go on.

mod alignment;
mod channel;
mod fork;
mod gather;
mod link;
mod operator;
mod pace;
mod scatter;
mod task;

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use catchment_collect::engine::Parker;
use catchment_collect::{Failure, JobError, Origin};
use catchment_core::BoxError;
use fastrand::Rng;

pub(crate) use alignment::{Alignment, TimeLinks};
pub(crate) use channel::Channel;
pub(crate) use fork::{CopyBatch, Fork};
pub(crate) use gather::Gather;
pub(crate) use link::{LinkId, Links};
pub(crate) use operator::{BoxedOperator, OperatorTask, SideLink, Wiring};
pub(crate) use scatter::{BoxedRoute, Scatter};
use task::{Pass, Step, Task};

use crate::driver::Shared;
use crate::util::Apart;

/// How long a busy worker lets records lie in partial buffers.
const FLUSH_INTERVAL: Duration = Duration::from_millis(1);
/// How long the records from before a failure may take to get through the failed worker.
const SALVAGE_TIME: Duration = Duration::from_millis(250);
/// The same for a simulation, in passes.
const SALVAGE_PASSES: usize = 10_000;

/// The parts of a worker.
#[derive(Default)]
pub(crate) struct Kit {
    slots: VecDeque<Slot>,
    pub(crate) links: Links,
    pub(crate) parker: Parker,
    /// Set if the worker is woken by other means than its parker.
    pub(crate) waker: Option<Waker>,
}

/// A task, and who is to blame if it fails.
struct Slot {
    task: Option<Box<Apart<dyn Task>>>,
    origin: Origin,
    subtask: usize,
    /// In a simulation, how many times in 8 the task is passed over.
    sloth: u8,
}

impl Kit {
    pub(crate) fn prepend(&mut self, origin: &Origin, subtask: usize, task: impl Task + 'static) {
        let task: Box<Apart<dyn Task>> = Box::new(Apart(task));
        self.slots.push_front(Slot { task: Some(task), origin: origin.clone(), subtask, sloth: 0 });
    }

    pub(crate) fn waker(&self) -> Waker {
        self.waker.as_ref().unwrap_or(self.parker.waker()).clone()
    }

    pub(crate) fn time_links(&mut self, node: usize) -> Option<&mut TimeLinks> {
        self.slots.iter_mut().find_map(|slot| slot.task.as_mut()?.time_links(node))
    }
}

/// What came of [`Worker::step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    Worked,
    /// Nothing can move until the worker is woken, or `timeout` has passed.
    Idle {
        timeout: Option<Duration>,
        /// Whether all that it was given has been dealt with.
        settled: bool,
    },
    /// All its tasks have finished, or the job was halted. Drop the worker.
    Done,
}

pub(crate) struct Worker {
    slots: Vec<Slot>,
    links: Links,
    waker: Waker,
    shared: Arc<Shared>,
    /// Makes a simulation's choices.
    rng: Option<Rng>,
    flushed_at: Instant,
    /// The task that is running.
    current: usize,
}

impl Worker {
    pub(crate) fn new(kit: Kit, shared: Arc<Shared>, mut rng: Option<Rng>) -> Self {
        let waker = kit.waker();
        let mut slots = Vec::from(kit.slots);
        if let Some(rng) = &mut rng {
            slots.iter_mut().for_each(|slot| slot.sloth = [0, 2, 4, 7][rng.usize(..4)]);
        }
        Self { slots, links: kit.links, waker, shared, rng, flushed_at: Instant::now(), current: 0 }
    }

    /// Moves whatever can move by one batch. A failure halts the job.
    pub(crate) fn step(&mut self) -> Activity {
        let attempt = self.guarded(|worker| match worker.pass(0, false)? {
            Activity::Idle { .. } => worker.pass(0, true),
            activity => Ok(activity),
        });
        attempt.unwrap_or_else(|failure| {
            if self.shared.lifecycle.halt(failure.into()) {
                self.salvage();
                self.shared.lifecycle.announce();
            }
            Activity::Done
        })
    }

    /// Steps each task from `first` on. A `thorough` pass skips none and flushes partial buffers.
    fn pass(&mut self, first: usize, thorough: bool) -> Result<Activity, BoxError> {
        let Self { slots, links, waker, shared, rng, flushed_at, current } = self;
        let overdue = !thorough && rng.as_mut().map_or_else(|| is_overdue(flushed_at), Rng::bool);
        let mut pass = Pass::new(shared, waker, rng.as_mut(), thorough, thorough || overdue);
        let (mut worked, mut settled, mut alive) = (false, true, false);
        for (index, slot) in slots.iter_mut().enumerate().skip(first) {
            let Some(task) = &mut slot.task else { continue };
            if first == 0 && shared.lifecycle.is_halted() {
                return Ok(Activity::Done);
            }
            *current = index;
            let skip = !thorough && pass.rng.as_mut().is_some_and(|rng| rng.u8(..8) < slot.sloth);
            match if skip { Step::Idle } else { task.step(links, &mut pass)? } {
                Step::Worked => worked = true,
                Step::Idle => {}
                Step::Held => settled = false,
                Step::Finished => {
                    worked = true;
                    drop(slot.task.take());
                }
            }
            alive |= slot.task.is_some();
        }
        if overdue {
            shared.lifecycle.report_progress();
        }
        Ok(match (alive, worked) {
            (false, _) => Activity::Done,
            (true, true) => Activity::Worked,
            (true, false) => Activity::Idle { timeout: pass.timeout(), settled },
        })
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

    /// Lets what the failed task had emitted run through the tasks behind it, so that a reader
    /// gets the records before the failure whatever the batch size was.
    fn salvage(&mut self) {
        let (failed, start) = (self.current, Instant::now());
        let _later_failure = self.guarded(|worker| {
            if let Some(task) = &mut worker.slots[failed].task {
                task.salvage(&mut worker.links);
            }
            for passes in 1.. {
                let worked = worker.pass(failed + 1, true)? == Activity::Worked;
                let spent = match worker.rng {
                    Some(_) => passes >= SALVAGE_PASSES,
                    None => start.elapsed() >= SALVAGE_TIME,
                };
                if !worked || spent {
                    break;
                }
            }
            Ok(())
        });
    }
}

/// Drops the tasks and their records one by one, since each may panic, and reports the worker gone.
impl Drop for Worker {
    fn drop(&mut self) {
        if self.slots.iter().any(|slot| slot.task.is_some()) {
            self.shared.lifecycle.fail(JobError::Cancelled);
        }
        let tasks = self.slots.iter_mut().filter_map(|slot| slot.task.take());
        tasks.for_each(discard);
        self.links.take_all().for_each(discard);
        self.shared.worker_stopped();
    }
}

/// Whether a flush is due, in which case the next interval begins.
fn is_overdue(flushed_at: &mut Instant) -> bool {
    let now = Instant::now();
    let overdue = now - *flushed_at >= FLUSH_INTERVAL;
    if overdue {
        *flushed_at = now;
    }
    overdue
}

/// Drops what a halted job leaves behind. The job has its cause already, so a panic is ignored.
fn discard<T>(leftover: T) {
    let _later_failure = catch_unwind(AssertUnwindSafe(|| drop(leftover)));
}
