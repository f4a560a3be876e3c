//! Stepping all of a job's workers on whichever thread waits for it.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError, Weak};
use std::task::{Wake, Waker};
use std::time::Duration;

use catchment_collect::engine::{Lifecycle, Turn};
use crossbeam_utils::atomic::AtomicCell;
use fastrand::Rng;

use super::Shared;
use crate::settings::Mode;
use crate::worker::{Activity, Kit, Worker};

/// The waker of all the workers. It wakes the job's waiters, who may have found nothing to do.
pub(super) struct Bell {
    /// Whether a turn has begun since it last rang.
    armed: AtomicCell<bool>,
    lifecycle: Weak<Lifecycle>,
}

impl Bell {
    pub(super) fn new(lifecycle: &Arc<Lifecycle>) -> Arc<Self> {
        Arc::new(Self { armed: false.into(), lifecycle: Arc::downgrade(lifecycle) })
    }
}

impl Wake for Bell {
    fn wake(self: Arc<Self>) {
        if self.armed.swap(false) {
            self.lifecycle.upgrade().inspect(|lifecycle| lifecycle.wake_waiters());
        }
    }
}

pub(super) struct Scheduler {
    state: Mutex<State>,
    bell: Arc<Bell>,
    lifecycle: Arc<Lifecycle>,
    simulated: bool,
}

struct State {
    /// The workers that are not done.
    workers: Vec<Worker>,
    next: usize,
    /// A simulation's choices, and how many times in 8 it stays with the same worker.
    chance: Option<(Rng, u8)>,
}

impl Scheduler {
    pub(super) fn new(kits: Vec<Kit>, bell: Arc<Bell>, shared: &Arc<Shared>, mode: Mode) -> Self {
        let mut rng = match mode {
            Mode::Simulated { seed } => Some(Rng::with_seed(seed)),
            Mode::Threads | Mode::Inline => None,
        };
        let worker = |kit| Worker::new(kit, shared.clone(), rng.as_mut().map(Rng::fork));
        let workers = kits.into_iter().map(worker).collect();
        let chance = rng.map(|mut rng| (rng.fork(), rng.u8(..8)));
        Self {
            state: Mutex::new(State { workers, next: usize::MAX, chance }),
            bell,
            lifecycle: shared.lifecycle.clone(),
            simulated: mode.is_simulated(),
        }
    }

    pub(super) fn take_turn(&self) -> Turn {
        // A swap, so that this turn sees the reason for every ring that it misses.
        self.bell.armed.swap(true);
        match self.step() {
            // Another thread is at it, and may leave without ringing.
            None => Turn::Idle(Some(Duration::from_millis(1))),
            Some(Activity::Worked) => Turn::Worked,
            Some(_) if self.simulated => Turn::Stuck,
            Some(Activity::Idle { timeout, .. }) => Turn::Idle(timeout),
            Some(Activity::Done) => Turn::Idle(None),
        }
    }

    /// Only a step that finds nothing to do proves it.
    pub(super) fn is_settled(&self, waker: &Waker) -> bool {
        let activity = self.step();
        if activity.is_none() {
            // The other thread's step may find nothing, and then tells nobody.
            waker.wake_by_ref();
        }
        matches!(activity, Some(Activity::Done | Activity::Idle { settled: true, .. }))
    }

    /// Steps a worker, unless another thread is doing so.
    fn step(&self) -> Option<Activity> {
        let activity = self.try_state()?.step_one();
        if activity == Activity::Worked {
            // It may have been the last work, or what somebody on another thread waits for.
            self.lifecycle.report_progress();
        }
        Some(activity)
    }

    fn try_state(&self) -> Option<MutexGuard<'_, State>> {
        match self.state.try_lock() {
            Ok(state) => Some(state),
            Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }
}

impl State {
    /// Steps workers until one has worked, or all have proved idle.
    fn step_one(&mut self) -> Activity {
        let count = self.workers.len();
        if count == 0 {
            return Activity::Done;
        }
        let first = match &mut self.chance {
            Some((rng, loyalty)) => match rng.u8(..8) < *loyalty && self.next < count {
                true => self.next,
                false => rng.usize(..count),
            },
            None => self.next.wrapping_add(1),
        };
        let (mut shortest, mut all_settled) = (None, true);
        for index in (first..first + count).map(|index| index % count) {
            self.next = index;
            match self.workers[index].step() {
                Activity::Worked => return Activity::Worked,
                Activity::Done => {
                    self.workers.remove(index);
                    return Activity::Worked;
                }
                Activity::Idle { timeout, settled } => {
                    shortest = timeout.into_iter().chain(shortest).min();
                    all_settled &= settled;
                }
            }
        }
        Activity::Idle { timeout: shortest, settled: all_settled }
    }
}
