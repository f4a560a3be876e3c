//! Who reads an output or waits on a job, as far as that can be told.

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use super::sync::{Instant, thread_local};
use super::{Subscription, WakeList};

/// For how long a future counts as waiting after it has shown that it does.
const ANSWER_LASTS: Duration = Duration::from_millis(50);

thread_local! {
    /// It tells threads apart, and whether one has exited.
    static THREAD: Arc<ThreadExit> = Arc::default();
}

/// Those who are woken when a thread exits, by which time it counts as gone.
#[derive(Debug, Default)]
struct ThreadExit(WakeList);

impl Drop for ThreadExit {
    fn drop(&mut self) {
        self.0.wake_all();
    }
}

/// A thread, or a task on it.
#[derive(Clone, Debug)]
pub(crate) struct Party {
    thread: Weak<ThreadExit>,
    /// The address of the task's waker's data.
    task: Option<usize>,
    /// Whether it waits only for a while, and may then go back to reading.
    pub(super) gives_up: bool,
    is_future: bool,
}

impl Party {
    pub(crate) fn this_thread() -> Self {
        Self {
            thread: THREAD.try_with(Arc::downgrade).unwrap_or_default(),
            task: None,
            gives_up: false,
            is_future: false,
        }
    }

    pub(crate) fn this_thread_for_a_while() -> Self {
        Self { gives_up: true, ..Self::this_thread() }
    }

    /// A waker with no data, as in `now_or_never`, names no task.
    pub(crate) fn task(waker: &Waker) -> Self {
        let task = Some(waker.data().addr()).filter(|&address| address != 0);
        Self { task, is_future: true, ..Self::this_thread() }
    }

    pub(super) fn is_task(&self) -> bool {
        self.task.is_some()
    }

    /// Tasks share threads and move between them, so two tasks are compared by their wakers.
    pub(super) fn may_be(&self, other: &Self) -> bool {
        match (self.task, other.task) {
            (Some(own), Some(theirs)) => own == theirs,
            _ => self.thread.ptr_eq(&other.thread),
        }
    }

    /// Whether both are tasks, and not the same.
    pub(super) fn is_another_task(&self, other: &Self) -> bool {
        self.task.zip(other.task).is_some_and(|(own, theirs)| own != theirs)
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.task == other.task && self.thread.ptr_eq(&other.thread)
    }

    pub(super) fn is_gone(&self) -> bool {
        self.task.is_none() && self.thread.strong_count() == 0
    }

    /// Has `list` woken when the party is gone.
    pub(super) fn wake_when_gone(&self, list: &WakeList) -> Option<Subscription> {
        let exit = self.thread.upgrade().filter(|_| self.task.is_none())?;
        Some(exit.0.subscribe(&list.waker()))
    }
}

/// What somebody waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// The next records of an output.
    Records,
    /// Room in an input.
    Room,
    /// The job as a whole: its end, or a barrier.
    Job,
}

/// One wait on a job.
#[derive(Debug)]
pub(super) struct Waiter {
    pub(super) party: Party,
    pub(super) goal: Goal,
    presence: Presence,
}

/// A future can be dropped or put aside without a word, as by `select!`. So before much is done for
/// one it is woken, and must answer by being polled again.
#[derive(Debug)]
enum Presence {
    NotAsked,
    Asked,
    Answered(Instant),
}

impl Waiter {
    pub(super) fn new(party: Party, goal: Goal) -> Self {
        Self { party, goal, presence: Presence::NotAsked }
    }

    /// Whether it is known to be waiting still. If it has to be woken to tell, `must_ask` is set.
    pub(super) fn is_present(&mut self, must_ask: &mut bool) -> bool {
        match self.presence {
            _ if !self.party.is_future => return true,
            Presence::Answered(time) if time.elapsed() < ANSWER_LASTS => return true,
            Presence::Asked => {}
            Presence::NotAsked | Presence::Answered(_) => {
                self.presence = Presence::Asked;
                *must_ask = true;
            }
        }
        false
    }

    /// Notes that its future has been polled again, and says whether that was asked for.
    pub(super) fn answer(&mut self) -> bool {
        let was_asked = matches!(self.presence, Presence::Asked);
        if was_asked {
            self.presence = Presence::Answered(Instant::now());
        }
        was_asked
    }
}
