//! Learning which lookups were woken, from any thread.

use std::sync::Arc;
use std::task::{Wake, Waker};
use std::{fmt, mem};

use catchment_collect::engine::sync::Mutex;
use catchment_core::time::Clock;

/// Makes a waker for each slot of one subtask.
pub struct Wakers(Arc<WakeTarget>);

/// What the wakers of all slots report to.
struct WakeTarget {
    worker: Waker,
    clock: Arc<dyn Clock>,
    woken: Mutex<Woken>,
}

#[derive(Default)]
struct Woken {
    slots: Vec<usize>,
    /// By slot: whether it is among those.
    is_listed: Vec<bool>,
    /// When the first of them was woken.
    since: i64,
}

impl Wakers {
    /// Wakers that wake `worker`, and note the time by `clock`.
    pub fn new(worker: Waker, clock: Arc<dyn Clock>) -> Self {
        Self(Arc::new(WakeTarget { worker, clock, woken: Mutex::new(Woken::default()) }))
    }

    /// Starts again with no slot. The old wakers then wake the worker in vain, and at most once.
    pub(super) fn reset(&mut self) {
        *self = Self::new(self.0.worker.clone(), self.0.clock.clone());
    }

    /// The waker of a further slot. They count from 0.
    pub fn add(&mut self) -> Waker {
        let mut woken = self.0.woken.lock();
        let slot = woken.is_listed.len();
        woken.is_listed.push(false);
        Waker::from(Arc::new(SlotWaker { slot, target: self.0.clone() }))
    }

    /// Trades the empty `slots` for those that were woken, and says when the first of them was.
    pub fn take(&self, slots: &mut Vec<usize>) -> i64 {
        let mut woken = self.0.woken.lock();
        mem::swap(&mut woken.slots, slots);
        slots.iter().for_each(|&slot| woken.is_listed[slot] = false);
        woken.since
    }
}

impl fmt::Debug for Wakers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wakers").finish_non_exhaustive()
    }
}

struct SlotWaker {
    slot: usize,
    target: Arc<WakeTarget>,
}

impl Wake for SlotWaker {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let mut woken = self.target.woken.lock();
        if mem::replace(&mut woken.is_listed[self.slot], true) {
            return;
        }
        woken.slots.push(self.slot);
        // The worker takes the whole list, so the first one's wake-up serves the others.
        if woken.slots.len() == 1 {
            woken.since = self.target.clock.now();
            drop(woken);
            self.target.worker.wake_by_ref();
        }
    }
}
