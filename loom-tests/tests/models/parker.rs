//! Models of how workers sleep, wake and settle. loom reports a lost wake-up as a deadlock.
//!
//! The workers' mail is in relaxed atomics, so that only the parker orders it.

use std::sync::Arc;

use catchment::modelled::Parker;
use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::thread;
use loom_tests::model;

/// Does what a worker's thread does until it has had `count` letters.
fn await_mail(parker: &Parker, mail: &AtomicUsize, count: usize) {
    while mail.load(Relaxed) < count {
        if !parker.spin() {
            parker.settle();
            parker.park(None);
        }
    }
}

fn post(parker: &Parker, mail: &AtomicUsize) {
    mail.fetch_add(1, Relaxed);
    parker.waker().wake_by_ref();
}

#[test]
fn a_worker_wakes_for_each_of_two_senders() {
    model(3, || {
        let (parker, mail) = (Parker::new(), Arc::new(AtomicUsize::new(0)));
        for _ in 0..2 {
            let (parker, mail) = (parker.clone(), mail.clone());
            thread::spawn(move || post(&parker, &mail));
        }
        await_mail(&parker, &mail, 2);
    });
}

#[test]
fn two_workers_wake_each_other() {
    model(3, || {
        let shared = Arc::new([(); 2].map(|()| (Parker::new(), AtomicUsize::new(0))));
        let theirs = shared.clone();
        thread::spawn(move || {
            for round in 1..=2 {
                await_mail(&theirs[1].0, &theirs[1].1, round);
                post(&theirs[0].0, &theirs[0].1);
            }
        });
        for round in 1..=2 {
            post(&shared[1].0, &shared[1].1);
            await_mail(&shared[0].0, &shared[0].1, round);
        }
    });
}

#[test]
fn a_settled_workers_work_is_visible() {
    model(3, || {
        let (parkers, done) = ([Parker::new()], Arc::new(AtomicUsize::new(0)));
        let (parker, work) = (parkers[0].clone(), done.clone());
        thread::spawn(move || {
            work.store(1, Relaxed);
            parker.settle();
        });
        assert!(!Parker::all_settled(&parkers) || done.load(Relaxed) == 1);
    });
}

/// The second worker hands work back to the first, which may have been seen settled already.
#[test]
fn workers_are_not_all_settled_while_work_passes_between_them() {
    model(3, || {
        let parkers = [Parker::new(), Parker::new()];
        let (mail, done) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
        let (first, inbox, work) = (parkers[0].clone(), mail.clone(), done.clone());
        thread::spawn(move || {
            await_mail(&first, &inbox, 1);
            work.store(1, Relaxed);
            first.retire();
        });
        let [first, second] = parkers.clone();
        thread::spawn(move || {
            post(&first, &mail);
            second.settle();
        });
        assert!(!Parker::all_settled(&parkers) || done.load(Relaxed) == 1);
    });
}

/// Work goes there and back, so each worker can be seen settled twice while the other has it.
#[test]
fn a_worker_that_settled_again_between_two_looks_does_not_count() {
    model(5, || {
        let parkers = [Parker::new(), Parker::new()];
        let done = Arc::new(AtomicUsize::new(0));
        parkers[0].settle();
        let (workers, work) = (parkers.clone(), done.clone());
        // One thread plays both workers, which keeps the many switches affordable.
        thread::spawn(move || {
            for (from, to) in [(1, 0), (0, 1), (1, 0)] {
                workers[to].waker().wake_by_ref();
                workers[from].settle();
                assert!(workers[to].spin());
            }
            work.store(1, Relaxed);
            workers[0].settle();
        });
        assert!(!Parker::all_settled(&parkers) || done.load(Relaxed) == 1);
    });
}
