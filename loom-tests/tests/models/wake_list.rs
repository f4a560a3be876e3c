//! Models of waking several parties while they come and go.

use std::sync::Arc;
use std::task::{Wake, Waker};

use catchment::modelled::Parker;
use catchment_collect::engine::WakeList;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loom::thread;
use loom_tests::model;

use crate::support::park_until;

/// Subscribes, and then sleeps until `flag` is set.
fn await_flag(list: &WakeList, flag: &AtomicBool) {
    let parker = Parker::new();
    let _subscription = list.subscribe(parker.waker());
    park_until(&parker, || flag.load(Relaxed));
}

#[test]
fn everybody_wakes_while_others_leave_and_slots_are_used_again() {
    model(3, || {
        let shared = Arc::new((WakeList::default(), AtomicBool::new(false)));
        let leaving = shared.0.subscribe(Waker::noop());
        let waiter = shared.clone();
        thread::spawn(move || {
            drop(leaving);
            await_flag(&waiter.0, &waiter.1);
        });
        let waker = shared.clone();
        thread::spawn(move || {
            waker.1.store(true, Relaxed);
            waker.0.wake_all();
        });
        await_flag(&shared.0, &shared.1);
    });
}

#[test]
fn a_waker_may_use_the_list_that_wakes_it() {
    struct Subscribes(WakeList, AtomicBool);

    impl Wake for Subscribes {
        fn wake(self: Arc<Self>) {
            drop(self.0.subscribe(Waker::noop()));
            self.1.store(true, Relaxed);
        }
    }

    model(1, || {
        let list = WakeList::default();
        let waker = Arc::new(Subscribes(list.clone(), AtomicBool::new(false)));
        let _subscription = list.subscribe(&waker.clone().into());
        list.wake_all();
        assert!(waker.1.load(Relaxed));
    });
}
