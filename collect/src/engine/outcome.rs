//! How a job ends, and who is waiting on it.

use std::io::{self, Write};
use std::sync::Arc;
use std::task::Waker;

use super::demand::Demand;
use super::growth::Growth;
use super::party::Waiter;
use super::sync::Mutex;
use super::{Subscription, WakeList};
use crate::JobError;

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

/// What a job's readers and its handle know of its life.
#[derive(Debug, Default)]
pub struct Outcome {
    facts: Mutex<Facts>,
    /// Whoever waits on the job. They are woken when a fact changes.
    waiters: WakeList,
    /// Those of them who are also woken when the job has done some work.
    followers: WakeList,
    pub(super) demand: Demand,
    pub(super) growth: Growth,
}

#[derive(Debug, Default)]
struct Facts {
    started: bool,
    ended: bool,
    cause: Option<JobError>,
    /// Whether the user has been given an error of the job.
    is_told: bool,
    /// Whether the user has nothing left to ask for one with.
    is_orphaned: bool,
}

impl Outcome {
    /// Where the job stands.
    pub fn status(&self) -> JobStatus {
        match &*self.facts.lock() {
            Facts { cause: Some(JobError::Cancelled), .. } => JobStatus::Cancelled,
            Facts { cause: Some(_), .. } => JobStatus::Failed,
            Facts { ended: true, .. } => JobStatus::Finished,
            Facts { started: true, .. } => JobStatus::Running,
            _ => JobStatus::Created,
        }
    }

    /// How the job ended, once nothing of it runs any more.
    pub fn result(&self) -> Option<Result<(), JobError>> {
        let has_ended = self.facts.lock().ended;
        has_ended.then(|| self.error().map_or(Ok(()), Err))
    }

    /// Why the job will not finish, for telling the user.
    pub fn error(&self) -> Option<JobError> {
        let mut facts = self.facts.lock();
        facts.is_told |= facts.cause.is_some();
        facts.cause.clone()
    }

    /// The same for any other use.
    pub fn cause(&self) -> Option<JobError> {
        self.facts.lock().cause.clone()
    }

    pub(super) fn note_told(&self) {
        self.facts.lock().is_told = true;
    }

    /// Checks that a test's results are final.
    ///
    /// # Panics
    /// At the caller's line, unless the job has finished.
    #[track_caller]
    pub fn assert_finished(&self) {
        match (self.status(), self.error()) {
            (JobStatus::Finished, _) => {}
            (_, Some(cause)) => panic!("the job did not finish: {cause}"),
            (JobStatus::Created, _) => panic!("the job never ran: call execute first"),
            _ => panic!("the job is still running: close its inputs and wait for it first"),
        }
    }

    /// Reports that the job has started.
    pub fn start(&self) {
        self.change(|facts| facts.started = true);
    }

    /// Reports that the job will not finish, unless it has ended. The first cause wins.
    pub fn fail(&self, cause: JobError) {
        // A cause that loses may own a user's error, and is dropped outside the lock.
        let mut cause = Some(cause);
        self.change(|facts| {
            if !facts.ended && facts.cause.is_none() {
                facts.cause = cause.take();
            }
        });
    }

    /// Reports that nothing of the job runs any more.
    pub fn end(&self) {
        self.change(|facts| facts.ended = true);
        self.print_untold_failure();
    }

    /// Reports that the job's last handle, input and reader are gone.
    pub fn orphan(&self) {
        self.facts.lock().is_orphaned = true;
        self.print_untold_failure();
    }

    /// A failure that nobody can ask for goes to standard error, as a detached thread's panic does.
    fn print_untold_failure(&self) {
        let mut facts = self.facts.lock();
        let is_lost = facts.started && facts.ended && facts.is_orphaned && !facts.is_told;
        let cause =
            facts.cause.clone().filter(|cause| is_lost && !matches!(cause, JobError::Cancelled));
        facts.is_told |= is_lost;
        drop(facts);
        if let Some(cause) = cause {
            let _unprintable =
                writeln!(io::stderr(), "catchment: a job that nobody watched failed: {cause}");
        }
    }

    /// Ends a job that will never start.
    pub fn refuse(&self, cause: JobError) {
        self.fail(cause);
        self.end();
    }

    fn change(&self, change: impl FnOnce(&mut Facts)) {
        change(&mut self.facts.lock());
        self.wake_waiters();
    }

    /// Counts `waiter` as waiting on the job until the result is dropped. `waker` is woken whenever
    /// the job starts, fails or ends, so look at the job after this call and not before.
    pub(super) fn wait(self: &Arc<Self>, waker: &Waker, waiter: Waiter) -> Wait {
        let wait = self.enlist(waker, waiter);
        self.demand.stalled.wake_all();
        wait
    }

    /// Like [`wait`](Self::wait), for a caller that holds a lock and will wake the stalled writers.
    pub(super) fn enlist(self: &Arc<Self>, waker: &Waker, waiter: Waiter) -> Wait {
        let subscription = self.waiters.subscribe(waker);
        self.demand.begin_wait(subscription.index(), waiter, waker);
        Wait { waker: waker.clone(), entry: Entry { outcome: self.clone(), subscription } }
    }

    /// Notes that the calling thread has asked the job for something that is not there yet. Asking
    /// again and again counts as waiting.
    pub fn note_poll(&self) {
        self.demand.poll();
    }

    /// Like [`note_poll`](Self::note_poll), for a poll that can fail.
    ///
    /// # Errors
    /// If the polls seem to hang behind an unread output. The job goes on.
    pub(crate) fn check_poll(&self) -> Result<(), JobError> {
        self.note_poll();
        self.demand.take_refusal_of_poll().map_or(Ok(()), Err)
    }

    /// Where the job stands, for a user who may be polling for its end.
    pub fn poll_status(&self) -> JobStatus {
        let status = self.status();
        if status == JobStatus::Running {
            self.note_poll();
        }
        status
    }

    /// Wakes everybody who waits on the job.
    pub fn wake_waiters(&self) {
        self.waiters.wake_all();
    }

    /// Has `waker` woken by [`report_progress`](Self::report_progress).
    pub fn follow(&self, waker: &Waker) -> Subscription {
        self.followers.subscribe(waker)
    }

    /// Reports that the job has done some work, or has run out of it.
    pub fn report_progress(&self) {
        self.followers.wake_all();
    }
}

/// Somebody's wait on a job, which lets the outputs that are in their way grow.
#[derive(Debug)]
#[must_use = "the wait ends when this is dropped"]
pub(super) struct Wait {
    waker: Waker,
    entry: Entry,
}

impl Wait {
    /// Whether `waker` is that of the same thread or task. `will_wake` can deny that of a clone.
    pub(super) fn is_of(&self, waker: &Waker) -> bool {
        self.waker.data() == waker.data()
    }

    /// Notes that the wait goes on. If it says so, the caller must wake the stalled writers.
    #[must_use]
    pub(super) fn renew(&mut self, waker: &Waker) -> bool {
        let Entry { outcome, subscription } = &self.entry;
        if !self.waker.will_wake(waker) {
            subscription.set_waker(waker);
            self.waker = waker.clone();
        }
        outcome.demand.renew_wait(subscription.index())
    }

    /// Ends the wait, and returns whom to wake.
    pub(super) fn end(self) -> Waker {
        self.waker
    }
}

/// A wait's place among those of its job.
#[derive(Debug)]
struct Entry {
    outcome: Arc<Outcome>,
    subscription: Subscription,
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.outcome.demand.end_wait(self.subscription.index());
    }
}
