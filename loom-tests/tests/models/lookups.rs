//! Models of how a worker learns which of its lookups were woken.

use std::task::Waker;

use catchment::modelled::{self, Parker, Wakers};
use loom::sync::Arc;
use loom::sync::atomic::{AtomicUsize, Ordering};
use loom::thread;
use loom_tests::model;

use crate::support::park_until;

/// Has another thread add to a lookup's count `times` times, and wake it after each.
fn answer(waker: Waker, times: usize) -> Arc<AtomicUsize> {
    let count = Arc::new(AtomicUsize::new(0));
    let theirs = count.clone();
    thread::spawn(move || {
        for _ in 0..times {
            theirs.fetch_add(1, Ordering::Relaxed);
            waker.wake_by_ref();
        }
    });
    count
}

/// Looks at the lookups that were woken, and at no others, until each has had its answers.
fn await_answers<const LOOKUPS: usize>(times: [usize; LOOKUPS]) {
    model(3, move || {
        let parker = Parker::new();
        let mut wakers = Wakers::new(parker.waker().clone(), modelled::clock());
        let counts = times.map(|times| answer(wakers.add(), times));
        let mut seen = [0; LOOKUPS];
        park_until(&parker, || {
            let mut woken = Vec::new();
            wakers.take(&mut woken);
            assert!(woken.len() <= LOOKUPS, "a slot is listed twice");
            woken.into_iter().for_each(|slot| seen[slot] = counts[slot].load(Ordering::Relaxed));
            seen == times
        });
    });
}

#[test]
fn a_worker_hears_of_two_lookups_that_are_woken_together() {
    await_answers([1, 1]);
}

#[test]
fn a_worker_hears_of_a_lookup_that_is_woken_again() {
    await_answers([2]);
}
