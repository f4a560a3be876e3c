//! A job's outcome, and who is waiting on it.

use std::sync::Arc;
use std::task::Waker;

use crate::JobError;
use crate::sync::atomic::{AtomicBool, Ordering};
use crate::sync::{Mutex, MutexGuard};

/// Where a job stands. Once it is not `Created` or `Running`, it never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum JobStatus {
    /// It has not been executed.
    Created,
    /// It is running.
    Running,
    /// It did all its work, and its workers have stopped.
    Finished,
    /// It failed. Its workers may still be stopping.
    Failed,
    /// It was cancelled. Its workers may still be stopping.
    Cancelled,
}

/// The state that a job's workers share with its readers and its handle.
#[derive(Debug, Default)]
pub struct Lifecycle {
    state: Mutex<State>,
    /// Whether `State::cause` is set, for workers to check between batches.
    halted: AtomicBool,
}

#[derive(Debug, Default)]
struct State {
    started: bool,
    ended: bool,
    cause: Option<JobError>,
    /// Whether readers may see `cause`.
    announced: bool,
    workers: Vec<Waker>,
    waiters: Vec<Entry>,
    next_waiter: u64,
    /// Writers of full outputs, which may grow them once somebody waits.
    stalled: Vec<Waker>,
}

#[derive(Debug)]
struct Entry {
    id: u64,
    waker: Waker,
    follows_progress: bool,
}

impl Lifecycle {
    /// Where the job stands.
    pub fn status(&self) -> JobStatus {
        match &*self.state.lock() {
            State { cause: Some(JobError::Cancelled), .. } => JobStatus::Cancelled,
            State { cause: Some(_), .. } => JobStatus::Failed,
            State { ended: true, .. } => JobStatus::Finished,
            State { started: true, .. } => JobStatus::Running,
            _ => JobStatus::Created,
        }
    }

    /// How the job ended, once all its workers have stopped.
    pub fn outcome(&self) -> Option<Result<(), JobError>> {
        let state = self.state.lock();
        state.ended.then(|| state.cause.clone().map_or(Ok(()), Err))
    }

    /// Why the job was halted, once that is [announced](Self::announce).
    pub fn error(&self) -> Option<JobError> {
        let state = self.state.lock();
        state.cause.clone().filter(|_| state.announced)
    }

    /// Checks that a test's results are final.
    ///
    /// # Panics
    /// At the caller's line, unless the job has finished.
    #[track_caller]
    pub fn assert_finished(&self) {
        let (status, cause) = (self.status(), self.state.lock().cause.clone());
        match (status, cause) {
            (JobStatus::Finished, _) => {}
            (_, Some(cause)) => panic!("the job did not finish: {cause}"),
            (JobStatus::Created, _) => panic!("the job never ran: call execute first"),
            _ => panic!("the job is still running: close its inputs and wait for it first"),
        }
    }

    /// Whether workers should stop.
    #[inline]
    pub fn is_halted(&self) -> bool {
        // Relaxed: it guards no data, and a worker that is woken after the store sees it.
        self.halted.load(Ordering::Relaxed)
    }

    /// Tells all workers to stop, and says whether this is the cause that the job will report:
    /// the first one wins. The winner must then call [`announce`](Self::announce).
    #[must_use]
    pub fn halt(&self, cause: JobError) -> bool {
        let mut state = self.state.lock();
        if state.ended || state.cause.is_some() {
            return false;
        }
        state.cause = Some(cause);
        // Relaxed: see `is_halted`.
        self.halted.store(true, Ordering::Relaxed);
        drop(state);
        self.wake_workers();
        true
    }

    /// Lets readers see the cause. Until then, records that came before it can still be written.
    pub fn announce(&self) {
        self.change(|state| state.announced = true);
    }

    /// Halts the job and tells its readers, unless it has ended or been halted already.
    pub fn fail(&self, cause: JobError) {
        if self.halt(cause) {
            self.announce();
        }
    }

    /// Reports that the last worker has stopped, or that none will ever start.
    pub fn end(&self) {
        self.change(|state| {
            (state.ended, state.announced) = (true, true);
            state.workers.clear();
        });
    }

    pub(crate) fn start(&self, workers: Vec<Waker>) {
        self.change(|state| (state.started, state.workers) = (true, workers));
    }

    /// Makes every worker look at its tasks again.
    pub fn wake_workers(&self) {
        let workers = self.state.lock().workers.clone();
        workers.into_iter().for_each(Waker::wake);
    }

    /// Counts as waiting on the job until the result is dropped. `waker` is woken whenever the
    /// job starts, is halted or ends, so look at the job after this call and not before.
    pub fn wait(self: &Arc<Self>, waker: &Waker) -> Waiter {
        let waiter = self.enlist(waker, false);
        self.wake_stalled();
        waiter
    }

    /// Like [`wait`](Self::wait), and also woken by [`report_progress`](Self::report_progress).
    pub fn follow(self: &Arc<Self>, waker: &Waker) -> Waiter {
        let waiter = self.enlist(waker, true);
        self.wake_stalled();
        waiter
    }

    /// Adds a waiter. The caller must then [`wake_stalled`](Self::wake_stalled), holding no lock.
    pub(super) fn enlist(self: &Arc<Self>, waker: &Waker, follows_progress: bool) -> Waiter {
        let mut state = self.state.lock();
        let id = state.next_waiter;
        state.next_waiter += 1;
        state.waiters.push(Entry { id, waker: waker.clone(), follows_progress });
        Waiter { lifecycle: self.clone(), id }
    }

    pub(super) fn wake_stalled(&self) {
        wake_listed(&self.state, self.state.lock(), |state| &mut state.stalled);
    }

    /// Wakes everybody who waits on the job, since one of them may have to work for it.
    pub fn wake_waiters(&self) {
        wake(self.state.lock(), |_| true);
    }

    /// Wakes whoever follows the job. Workers call it before they sleep, and now and then.
    pub fn report_progress(&self) {
        wake(self.state.lock(), |entry| entry.follows_progress);
    }

    /// Whether anybody waits on the job. `worker` is woken when somebody next begins to.
    pub fn is_awaited(&self, worker: &Waker) -> bool {
        let mut state = self.state.lock();
        remember(&mut state.stalled, worker);
        !state.waiters.is_empty()
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.state.lock();
        change(&mut state);
        wake(state, |_| true);
    }
}

/// Wakes waiters outside the lock, since their wakers may be anybody's code.
fn wake(state: MutexGuard<'_, State>, chosen: impl Fn(&&Entry) -> bool) {
    let mut wakers = state.waiters.iter().filter(chosen).map(|entry| entry.waker.clone());
    // An inline job wakes its one waiter on every turn, and must not allocate for that.
    let (first, others) = (wakers.next(), Vec::from_iter(wakers));
    drop(state);
    first.into_iter().chain(others).for_each(Waker::wake);
}

/// Takes the wakers off a list in `state`, which keeps its buffer, and wakes each outside the lock.
pub(super) fn wake_listed<'a, S>(
    mutex: &'a Mutex<S>,
    state: MutexGuard<'a, S>,
    list: impl Fn(&mut S) -> &mut Vec<Waker>,
) {
    let mut held = Some(state);
    for _ in 0..held.as_mut().map_or(0, |state| list(state).len()) {
        let mut state = held.take().unwrap_or_else(|| mutex.lock());
        // Oldest first, so that one who comes straight back does not take another's turn.
        let waker = Some(list(&mut state)).filter(|list| !list.is_empty()).map(|l| l.remove(0));
        drop(state);
        waker.into_iter().for_each(Waker::wake);
    }
}

/// Adds `waker` to a list that does not have it yet.
pub fn remember(wakers: &mut Vec<Waker>, waker: &Waker) {
    if !wakers.iter().any(|known| known.will_wake(waker)) {
        wakers.push(waker.clone());
    }
}

/// Somebody who waits on a job, which lets the job's unread outputs grow.
#[derive(Debug)]
#[must_use = "the wait ends when this is dropped"]
pub struct Waiter {
    lifecycle: Arc<Lifecycle>,
    id: u64,
}

impl Drop for Waiter {
    fn drop(&mut self) {
        let mut state = self.lifecycle.state.lock();
        let index = state.waiters.iter().position(|entry| entry.id == self.id);
        let entry = index.map(|index| state.waiters.swap_remove(index));
        // The waker may own a task, which may own another waiter.
        drop(state);
        drop(entry);
    }
}
