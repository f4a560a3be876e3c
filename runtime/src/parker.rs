//! Putting a thread to sleep without losing a wake-up.

use std::sync::{Arc, PoisonError};
use std::task::{Wake, Waker};
use std::time::Duration;

use catchment_collect::engine::sync::atomic::{AtomicUsize, Ordering};
use catchment_collect::engine::sync::{Condvar, IS_MODEL, Instant, Mutex, thread};
use crossbeam_utils::atomic::AtomicCell;

use crate::util::Padded;

/// Somebody has woken the thread since it last returned from parking.
const WOKEN: usize = 1;
/// The thread is in, or about to enter, the condition variable.
const ASLEEP: usize = 2;
/// The thread has done all the work that it was given.
const SETTLED: usize = 4;
/// The thread is gone, so waking it changes nothing.
const RETIRED: usize = 8;
/// The bits above count how often the thread has returned from parking.
const ROUND: usize = 16;

/// How long a thread yields before it sleeps: about what being woken would cost.
const SPIN: Duration = Duration::from_micros(if IS_MODEL { 0 } else { 25 });

/// A yield that takes this long has lost the core to a busy thread. A sleeper would have got it
/// back as soon as it was woken, so the thread does not yield in its next waits.
const CROWDED: Duration = Duration::from_micros(250);
const SPINS_SKIPPED_IF_CROWDED: u32 = 1024;

/// Where one thread at a time sleeps until its [`waker`](Self::waker) is woken.
///
/// A wake-up is remembered until the next `park` or `spin`, and whatever the waking thread did
/// before it is visible afterwards. Clones are the same parker.
#[derive(Clone, Debug)]
pub struct Parker {
    signal: Arc<Signal>,
    waker: Waker,
}

#[derive(Debug, Default)]
struct Signal {
    state: Padded<AtomicUsize>,
    /// How many more waits go straight to sleep. Only the waiting thread uses it.
    spins_to_skip: AtomicCell<u32>,
    lock: Mutex<()>,
    condvar: Condvar,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        // Release: pairs with the Acquire in `consume_wake`, handing over the reason for the wake-up.
        let state = self.state.fetch_or(WOKEN, Ordering::Release);
        if state & (WOKEN | ASLEEP) == ASLEEP {
            // The sleeper holds the lock from setting ASLEEP until it waits.
            drop(self.lock.lock());
            self.condvar.notify_one();
        }
    }
}

impl Parker {
    /// A parker that has not been woken.
    pub fn new() -> Self {
        let signal = Arc::new(Signal::default());
        Self { waker: Waker::from(signal.clone()), signal }
    }

    /// Wakes the parked thread.
    pub fn waker(&self) -> &Waker {
        &self.waker
    }

    /// Waits some microseconds for a wake-up without sleeping, and says whether one came.
    pub fn spin(&self) -> bool {
        let mut start = None;
        let spins_to_skip = self.signal.spins_to_skip.load();
        self.signal.spins_to_skip.store(spins_to_skip.saturating_sub(1));
        // Relaxed: only a hint, `consume_wake` synchronises.
        while self.signal.state.load(Ordering::Relaxed) & WOKEN == 0 {
            let start = *start.get_or_insert_with(Instant::now);
            if spins_to_skip > 0 || start.elapsed() >= SPIN {
                return false;
            }
            thread::yield_now();
            if start.elapsed() >= CROWDED {
                self.signal.spins_to_skip.store(SPINS_SKIPPED_IF_CROWDED);
            }
        }
        self.consume_wake();
        true
    }

    /// Sleeps until woken or until `timeout` has passed. May return early.
    pub fn park(&self, timeout: Option<Duration>) {
        let Signal { state, lock, condvar, .. } = &*self.signal;
        let guard = lock.lock();
        // Relaxed: this and the waker's update are ordered as writes to one word. Either it sees
        // ASLEEP and notifies, or we see WOKEN and do not wait.
        if state.fetch_or(ASLEEP, Ordering::Relaxed) & WOKEN == 0 {
            drop(match timeout {
                Some(time) => {
                    condvar.wait_timeout(guard, time).unwrap_or_else(PoisonError::into_inner).0
                }
                None => condvar.wait(guard).unwrap_or_else(PoisonError::into_inner),
            });
        }
        self.consume_wake();
    }

    /// Consumes the wake-up and begins a new round.
    fn consume_wake(&self) {
        // Relaxed: only this thread changes the round.
        let round = self.signal.state.load(Ordering::Relaxed) & !(ROUND - 1);
        // Acquire: pairs with the Release in `wake_by_ref`.
        self.signal.state.swap(round.wrapping_add(ROUND), Ordering::Acquire);
    }

    /// Declares that this thread has nothing to do until it is woken.
    pub fn settle(&self) {
        self.declare(SETTLED);
    }

    /// Declares that this thread will never have anything to do again.
    pub fn retire(&self) {
        self.declare(RETIRED);
    }

    fn declare(&self, flag: usize) {
        // Release: pairs with the Acquire in `all_settled`, which must see the work that this
        // thread did and the wake-ups that it sent.
        self.signal.state.fetch_or(flag, Ordering::Release);
    }

    /// Whether there was a moment during the call when all these threads were settled or retired,
    /// and none had been woken. If only they wake each other, they are then done.
    pub fn all_settled(parkers: &[Self]) -> bool {
        let rounds = || -> Option<usize> {
            parkers.iter().try_fold(0_usize, |sum, parker| {
                // Acquire: pairs with the Release in `declare`.
                let state = parker.signal.state.load(Ordering::Acquire);
                let settled = state & RETIRED != 0 || state & (SETTLED | WOKEN) == SETTLED;
                settled.then_some(sum.wrapping_add(state / ROUND))
            })
        };
        // One look is not enough: a thread seen late may have woken one seen early.
        rounds().is_some_and(|first| rounds() == Some(first))
    }
}

impl Default for Parker {
    fn default() -> Self {
        Self::new()
    }
}
