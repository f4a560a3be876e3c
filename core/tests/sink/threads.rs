//! `CollectingSink::push`, and the lives of the threads that call it.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use catchment_core::CollectingSink;

use crate::allocator::{allocations_in, bytes_kept_by, with_hook};
use crate::with_deadline;

#[test]
fn a_push_that_has_returned_precedes_one_that_begins_later() {
    with_deadline(|| {
        let sink = CollectingSink::new();
        let mut cursor = sink.cursor();
        let (done, finished) = mpsc::channel();
        let threads = [(); 3].map(|()| {
            let (order, orders) = mpsc::channel();
            let (sink, done) = (sink.clone(), done.clone());
            thread::spawn(move || {
                for n in orders {
                    sink.push(n);
                    done.send(()).unwrap();
                }
            });
            order
        });
        for round in 0..4 {
            let numbers = Vec::from_iter(round * 500..(round + 1) * 500);
            for &n in &numbers {
                threads[n * n / 7 % 3].send(n).unwrap();
                finished.recv().unwrap();
            }
            assert_eq!(sink.elements(), numbers);
            assert_eq!(cursor.read(), numbers);
            assert_eq!(sink.take(), numbers);
        }
    });
}

#[test]
fn what_other_threads_pushed_moves_out_whether_or_not_they_have_ended() {
    with_deadline(|| {
        let sink = CollectingSink::new();
        let barrier = Barrier::new(3);
        thread::scope(|scope| {
            for _ in 0..2 {
                scope.spawn(|| {
                    sink.push(Box::new(1));
                    barrier.wait();
                    barrier.wait();
                    sink.push(Box::new(2));
                });
            }
            barrier.wait();
            let moved = sink.take().try_into_vec();
            barrier.wait();
            assert_eq!(moved.unwrap(), [Box::new(1), Box::new(1)]);
        });
        assert_eq!(sink.take().try_into_vec().unwrap(), [Box::new(2), Box::new(2)]);
    });
}

#[test]
fn an_allocator_can_push() {
    thread_local! {
        static SINK: CollectingSink<u32> = CollectingSink::new();
        static HOOKED: Cell<usize> = const { Cell::new(0) };
    }
    let hook = || {
        HOOKED.set(HOOKED.get() + 1);
        SINK.with(|sink| sink.push(0));
    };
    let sink = SINK.with(Clone::clone);
    with_hook(hook, || (1..1000).for_each(|n| sink.push(n)));
    let elements = sink.take();
    assert!(elements.iter().copied().filter(|&n| n > 0).eq(1..1000));
    assert!(HOOKED.get() > 0);
    assert_eq!(elements.len(), 999 + HOOKED.get());
}

#[test]
fn pushes_keep_their_place_among_the_writers() {
    let sink = CollectingSink::new();
    sink.push(0);
    let mut writer = sink.writer();
    sink.clear();
    writer.push(2);
    sink.clone().push(1);
    assert_eq!(sink.elements(), [1, 2]);
}

#[test]
fn one_thread_pushes_to_thousands_of_sinks() {
    let sinks: Vec<_> = (0..3000).map(|_| CollectingSink::new()).collect();
    for round in 0..3 {
        for (index, sink) in sinks.iter().enumerate() {
            sink.push((index, round));
        }
    }
    for (index, sink) in sinks.iter().enumerate() {
        let elements = sink.elements();
        assert_eq!(elements, [(index, 0), (index, 1), (index, 2)]);
        assert_eq!(elements.slices().count(), 1);
    }
}

#[test]
fn a_thread_pushes_to_a_few_sinks_in_turn_between_takes() {
    for count in 1..8 {
        let sinks: Vec<_> = (0..count).map(|_| CollectingSink::new()).collect();
        for round in 0..4 {
            for n in 0..500 {
                sinks.iter().zip(0..).for_each(|(sink, id)| sink.push((id, n)));
            }
            let take_all = || {
                for (sink, id) in sinks.iter().zip(0..) {
                    assert_eq!(sink.take(), Vec::from_iter((0..500).map(|n| (id, n))));
                }
            };
            match round % 2 {
                0 => take_all(),
                _ => thread::scope(|scope| scope.spawn(take_all).join().unwrap()),
            }
        }
    }
}

#[test]
fn a_thread_forgets_dropped_sinks_and_never_confuses_them_with_new_ones() {
    let kept = bytes_kept_by(|| {
        for n in 0..10_000_u32 {
            let numbers = CollectingSink::new();
            numbers.push(n);
            assert_eq!(numbers.try_into_vec().unwrap(), [n]);
            let texts = CollectingSink::new();
            texts.push("text");
            assert_eq!(texts.elements(), ["text"]);
        }
    });
    assert!(kept < 4096, "{kept}");
}

#[test]
fn the_lanes_of_thousands_of_finished_threads_are_unlinked() {
    let sink = CollectingSink::new();
    for n in 0..2000 {
        let sink = sink.clone();
        thread::spawn(move || sink.push(n)).join().unwrap();
    }
    assert!(sink.elements().slices().count() < 20, "they share segments");
    assert_eq!(sink.take(), Vec::from_iter(0..2000));
    assert_eq!(allocations_in(|| sink.clear()), 0);
}

#[test]
fn dropping_the_sink_frees_the_pushes_of_a_running_thread() {
    with_deadline(|| {
        let token = Arc::new(());
        let (sink, element) = (CollectingSink::new(), Arc::clone(&token));
        let (give, filled) = mpsc::channel();
        let (_stay, leave) = mpsc::channel::<()>();
        thread::spawn(move || {
            sink.push(element);
            give.send(sink).unwrap();
            leave.recv().unwrap_err();
        });
        filled.recv().unwrap().close();
        assert_eq!(Arc::strong_count(&token), 1);
    });
}

#[test]
fn thread_locals_can_push_as_they_drop() {
    struct Flush(CollectingSink<u32>);

    impl Drop for Flush {
        fn drop(&mut self) {
            let next = u32::try_from(self.0.len()).unwrap();
            (next..next + 100).for_each(|n| self.0.push(n));
        }
    }

    thread_local! {
        static FIRST: RefCell<Option<Flush>> = const { RefCell::new(None) };
        static SECOND: RefCell<Option<Flush>> = const { RefCell::new(None) };
        static THIRD: RefCell<Option<Flush>> = const { RefCell::new(None) };
    }

    // In whichever order they go, some drop before the sink's own thread-local and some after.
    let sink = CollectingSink::new();
    let clone = sink.clone();
    let thread = thread::spawn(move || {
        FIRST.set(Some(Flush(clone.clone())));
        SECOND.set(Some(Flush(clone.clone())));
        clone.push(0);
        THIRD.set(Some(Flush(clone)));
    });
    thread.join().unwrap();
    let elements = sink.take();
    assert_eq!(elements, Vec::from_iter(0..301));
    assert!(elements.slices().count() < 200, "late pushes share a lane");
    assert_eq!(allocations_in(|| sink.clear()), 0);
}

#[test]
fn a_late_push_never_goes_to_the_threads_finished_lane() {
    struct Late(CollectingSink<u32>);

    impl Drop for Late {
        fn drop(&mut self) {
            // This unlinks the thread's first lane, if its lease has ended.
            self.0.clear();
            self.0.push(2);
        }
    }

    thread_local!(static LATE: RefCell<Option<Late>> = const { RefCell::new(None) });

    let sink = CollectingSink::new();
    let clone = sink.clone();
    let thread = thread::spawn(move || {
        LATE.set(Some(Late(clone.clone())));
        clone.push(1);
        // Keeps the segment alive, so that a stray push would be lost and not crash.
        clone.elements()
    });
    assert_eq!(thread.join().unwrap(), [1]);
    assert_eq!(sink.elements(), [2]);
}
