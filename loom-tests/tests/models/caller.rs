//! Models of an inline job, which is stepped by whichever thread waits for it.
//!
//! The job's mail is in a relaxed atomic, so that only the driver orders it.

use std::sync::Arc;
use std::task::{Poll, Waker};

use catchment::modelled::{self, Loan, Parker};
use catchment_collect::engine::{Goal, JobRef};
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::thread;
use loom_tests::model;

use crate::support::park_until;

/// An inline job that deals with one letter in each step.
#[derive(Clone)]
struct Office {
    job: JobRef,
    worker: Waker,
    posted: Arc<AtomicUsize>,
    done: Arc<AtomicUsize>,
}

impl Office {
    fn new() -> Self {
        let [posted, done] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
        let (inbox, count) = (posted.clone(), done.clone());
        let (job, control) = modelled::inline_job(move || {
            let has_mail = count.load(Relaxed) < inbox.load(Relaxed);
            if has_mail {
                count.fetch_add(1, Relaxed);
            }
            has_mail
        });
        Self { job, worker: control.waker(0).clone(), posted, done }
    }

    fn post(&self) {
        self.posted.fetch_add(1, Relaxed);
        self.worker.wake_by_ref();
    }

    /// Lends the calling thread to the job until `letters` have been dealt with.
    fn wait_for(&self, letters: usize) {
        let mut following = None;
        let is_done = |waker: &Waker| {
            following.get_or_insert_with(|| self.job.outcome().follow(waker));
            if self.done.load(Relaxed) >= letters { Poll::Ready(()) } else { Poll::Pending }
        };
        self.job.wait_until(Goal::Job, None, is_done).unwrap().unwrap();
    }
}

/// The second wake-up is left out if no step has begun since the first.
#[test]
fn a_waiter_steps_the_job_for_each_of_two_wake_ups() {
    model(3, || {
        let office = Office::new();
        let sender = office.clone();
        thread::spawn(move || [(); 2].map(|()| sender.post()));
        office.wait_for(2);
    });
}

#[test]
fn a_waiter_takes_over_from_one_who_has_left() {
    model(2, || {
        let office = Office::new();
        office.post();
        office.post();
        let early = office.clone();
        thread::spawn(move || early.wait_for(1));
        office.wait_for(2);
    });
}

#[test]
fn a_letter_posted_during_another_threads_step_is_dealt_with() {
    model(2, || {
        let office = Office::new();
        let stepper = office.clone();
        thread::spawn(move || stepper.job.host().on_pending(Waker::noop()).unwrap());
        office.post();
        office.wait_for(1);
    });
}

#[test]
fn a_loan_has_one_user_at_a_time_and_tells_those_who_missed_it() {
    model(3, || {
        let parkers = [(); 2].map(|()| Parker::new());
        let shared = Arc::new((Loan::new(0), parkers));
        let add_one = |(loan, parkers): &(Loan<u8>, [Parker; 2]), index: usize| {
            let tell_the_other = || parkers[1 - index].waker().wake_by_ref();
            park_until(&parkers[index], || loan.try_with(|n| *n += 1, tell_the_other).is_some());
        };
        let theirs = shared.clone();
        let other = thread::spawn(move || add_one(&theirs, 1));
        add_one(&shared, 0);
        other.join().unwrap();
        assert_eq!(shared.0.try_with(|n| *n, || panic!("nobody has missed it")), Some(2));
    });
}
