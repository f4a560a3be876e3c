//! Stepping all of an attempt's workers on whichever thread waits for the job.

use std::fmt;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::Duration;

use catchment_collect::engine::Outcome;
use catchment_collect::engine::sync::Mutex;
use catchment_collect::engine::sync::atomic::{AtomicBool, Ordering};
use catchment_collect::engine::sync::thread::{self, ThreadId};

use super::alarm::Alarm;
use super::{Director, Simulation};
use crate::job::{Control, Driver, Lent};
use crate::util::earlier;
use crate::worker::{RealTime, Worker, WorkerParts, WorkerStep};

/// The waker of all the workers. It wakes the job's waiters, one of whom must step them.
#[derive(Debug)]
pub(crate) struct CallerWaker {
    /// Whether a step has begun since it last woke them.
    is_armed: AtomicBool,
    outcome: Arc<Outcome>,
}

impl CallerWaker {
    /// A waker for the waiters of `outcome`.
    pub(super) fn new(outcome: &Arc<Outcome>) -> Arc<Self> {
        Arc::new(Self { is_armed: AtomicBool::new(false), outcome: outcome.clone() })
    }

    /// A step is about to begin.
    fn arm(&self) {
        // Acquire: pairs with the Release in `wake`, so that the step sees the reason for every
        // wake-up that was left out.
        self.is_armed.swap(true, Ordering::Acquire);
    }
}

impl Wake for CallerWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Release: see `arm`.
        if self.is_armed.swap(false, Ordering::Release) {
            self.outcome.wake_waiters();
        }
    }
}

/// A value that one thread at a time may use. The others do not wait for it, but are told when it
/// is back.
pub struct Loan<T>(Mutex<Lending<T>>);

struct Lending<T> {
    value: Option<T>,
    borrower: Option<ThreadId>,
    was_missed: bool,
}

impl<T> Loan<T> {
    /// A value that nobody has borrowed.
    pub fn new(value: T) -> Self {
        Self(Mutex::new(Lending { value: Some(value), borrower: None, was_missed: false }))
    }

    /// Lets `user` have the value, unless somebody has it. If somebody else asks meanwhile,
    /// `on_missed` is called once it is back.
    pub fn try_with<R>(
        &self,
        user: impl FnOnce(&mut T) -> R,
        on_missed: impl FnOnce(),
    ) -> Option<R> {
        let mut lending = self.0.lock();
        let Some(mut value) = lending.value.take() else {
            lending.was_missed = true;
            return None;
        };
        lending.borrower = Some(thread::current().id());
        drop(lending);
        let result = user(&mut value);
        let returned = Lending { value: Some(value), borrower: None, was_missed: false };
        let was_missed = std::mem::replace(&mut *self.0.lock(), returned).was_missed;
        if was_missed {
            on_missed();
        }
        Some(result)
    }

    fn is_with_this_thread(&self) -> bool {
        self.0.lock().borrower == Some(thread::current().id())
    }
}

impl<T> fmt::Debug for Loan<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loan").finish_non_exhaustive()
    }
}

pub(super) struct Caller {
    workers: Loan<Workers>,
    waker: Arc<CallerWaker>,
    alarm: Alarm,
    is_simulated: bool,
    /// As in [`Simulation`].
    director: Option<(Arc<Director>, usize)>,
}

struct Workers {
    /// Those that are not done.
    alive: Vec<Worker>,
    /// The one that stepped last.
    last: usize,
    simulation: Option<Simulation>,
}

impl Caller {
    pub(super) fn new(
        parts: Vec<WorkerParts>,
        waker: Arc<CallerWaker>,
        mut simulation: Option<Simulation>,
        control: &Arc<Control>,
    ) -> Self {
        let alive = parts.into_iter().enumerate().map(|(index, parts)| {
            let choices = match &mut simulation {
                Some(simulation) => simulation.worker_choices(parts.task_count()),
                None => Box::new(RealTime::new()),
            };
            Worker::new(index, parts, control.clone(), choices)
        });
        let alive = alive.collect();
        Self {
            is_simulated: simulation.is_some(),
            director: simulation.as_mut().and_then(|simulation| simulation.director.take()),
            workers: Loan::new(Workers { alive, last: usize::MAX, simulation }),
            alarm: Alarm::default(),
            waker,
        }
    }

    /// Steps a worker, unless another thread is doing so.
    fn step(&self) -> Option<WorkerStep> {
        let outcome = &self.waker.outcome;
        self.waker.arm();
        let step = |workers: &mut Workers| match &self.director {
            Some((director, _)) => workers.step_to_rest(director),
            None => workers.step(),
        };
        let step = self.workers.try_with(step, || outcome.wake_waiters())?;
        if step == WorkerStep::Worked {
            // It may have been the last work, or what somebody on another thread waits for.
            outcome.report_progress();
        }
        Some(step)
    }
}

impl Driver for Caller {
    fn lend_thread(&self) -> Lent {
        match self.step() {
            None => Lent::NotNeeded(None),
            Some(WorkerStep::Worked) => Lent::Worked,
            Some(_) if self.is_simulated => Lent::Stuck,
            Some(WorkerStep::Idle { timeout, .. }) => Lent::NotNeeded(timeout),
            Some(WorkerStep::Done) => Lent::NotNeeded(None),
        }
    }

    fn wake_after(&self, timeout: Duration, waker: &Waker) {
        self.alarm.set(timeout, &self.waker.outcome, waker);
    }

    /// Only a step that finds nothing to do proves it.
    fn is_settled(&self) -> bool {
        let is_settled =
            matches!(self.step(), Some(WorkerStep::Done | WorkerStep::Idle { settled: true, .. }));
        if let Some((director, attempt)) = self.director.as_ref().filter(|_| is_settled) {
            director.settle(*attempt);
        }
        is_settled
    }

    fn is_worker_thread(&self) -> bool {
        self.workers.is_with_this_thread()
    }
}

impl Workers {
    fn step(&mut self) -> WorkerStep {
        let step = self.step_one();
        if let Some(simulation) = self.simulation.as_mut().filter(|_| step == WorkerStep::Worked) {
            let more = 1..simulation.steps_in_a_row();
            more.into_iter().all(|_| self.step_one() == WorkerStep::Worked);
        }
        step
    }

    /// Steps workers until nothing can move, even with the director's leave. So the test never sees a
    /// race that is half run.
    #[cold]
    fn step_to_rest(&mut self, director: &Director) -> WorkerStep {
        let mut has_worked = false;
        loop {
            let is_holding = director.begin_step();
            let step = self.step_one();
            has_worked |= step == WorkerStep::Worked;
            if !is_holding || (step != WorkerStep::Worked && !director.grant()) {
                return if has_worked { WorkerStep::Worked } else { step };
            }
        }
    }

    /// Steps workers until one has worked, or all have proved idle.
    fn step_one(&mut self) -> WorkerStep {
        let count = self.alive.len();
        if count == 0 {
            return WorkerStep::Done;
        }
        let first = match &mut self.simulation {
            Some(simulation) => simulation.next_worker(self.last, count),
            None => self.last.wrapping_add(1),
        };
        let mut shortest = None;
        let mut all_settled = true;
        for index in (first..first + count).map(|index| index % count) {
            self.last = index;
            match self.alive[index].step() {
                WorkerStep::Worked => return WorkerStep::Worked,
                WorkerStep::Done => {
                    self.alive.remove(index);
                    return WorkerStep::Worked;
                }
                WorkerStep::Idle { timeout, settled } => {
                    shortest = earlier(shortest, timeout);
                    all_settled &= settled;
                }
            }
        }
        WorkerStep::Idle { timeout: shortest, settled: all_settled }
    }
}
