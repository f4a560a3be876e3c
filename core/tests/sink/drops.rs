//! When elements are dropped, and what their `Drop` may do.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::{iter, thread};

use catchment_core::CollectingSink;

/// Runs a function as it drops.
struct OnDrop(Option<Box<dyn FnOnce() + Send + Sync>>);

impl OnDrop {
    fn new(f: impl FnOnce() + Send + Sync + 'static) -> Self {
        Self(Some(Box::new(f)))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        if let Some(f) = self.0.take() {
            f();
        }
    }
}

fn copies(token: &Arc<()>) -> usize {
    Arc::strong_count(token) - 1
}

#[test]
fn the_last_clone_frees_the_elements() {
    let token = Arc::new(());
    let mut sink = CollectingSink::new();
    sink.extend(iter::repeat_n(&token, 1000).cloned());
    let clone = sink.clone();
    sink.close();
    assert_eq!((copies(&token), clone.len()), (1000, 1000));
    drop(clone);
    assert_eq!(copies(&token), 0);
}

#[test]
fn clear_frees_the_elements_of_finished_and_live_writers() {
    let token = Arc::new(());
    let mut sink = CollectingSink::from_iter([Arc::clone(&token)]);
    sink.extend([Arc::clone(&token)]);
    let mut writer = sink.writer();
    writer.push(Arc::clone(&token));
    sink.clear();
    assert_eq!(copies(&token), 0);
}

#[test]
fn a_writer_without_a_sink_holds_one_segment() {
    let (old, new) = (Arc::new(()), Arc::new(()));
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    writer.push(Arc::clone(&old));
    sink.close();
    writer.extend(iter::repeat_n(&new, 1000).cloned());
    assert_eq!(copies(&old), 0);
    drop(writer);
    assert_eq!(copies(&new), 0);
}

#[test]
fn a_snapshot_pins_no_later_segment() {
    let (old, new) = (Arc::new(()), Arc::new(()));
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    // An exact fit, so the next push starts a segment.
    writer.append(&mut vec![Arc::clone(&old); 1000]);
    let snapshot = sink.elements();
    writer.extend(iter::repeat_n(&new, 10_000).cloned());
    drop((sink, writer));
    assert_eq!((copies(&old), copies(&new)), (1000, 0));
    drop(snapshot);
    assert_eq!(copies(&old), 0);
}

#[test]
fn a_panic_in_any_drop_spares_no_other_element() {
    let endings: [fn(CollectingSink<OnDrop>); 2] = [|sink| sink.clear(), CollectingSink::close];
    for (end, bad) in endings.into_iter().flat_map(|end| (0..300).map(move |bad| (end, bad))) {
        let token = Arc::new(());
        let sink = CollectingSink::new();
        for (lane, mut writer) in
            [sink.writer(), sink.writer(), sink.writer()].into_iter().enumerate()
        {
            writer.extend((0..100).map(|index| {
                let token = Arc::clone(&token);
                OnDrop::new(move || {
                    drop(token);
                    if lane * 100 + index == bad {
                        panic::resume_unwind(Box::new(()));
                    }
                })
            }));
        }
        assert!(panic::catch_unwind(AssertUnwindSafe(|| end(sink))).is_err());
        assert_eq!(copies(&token), 0, "element {bad}");
    }
}

#[test]
fn a_drop_can_push_to_the_sink_that_is_being_cleared() {
    let mut sink = CollectingSink::new();
    let mut clone = sink.clone();
    sink.extend([OnDrop::new(move || {
        assert!(clone.is_empty());
        clone.extend((0..100).map(|_| OnDrop(None)));
    })]);
    sink.clear();
    assert_eq!(sink.len(), 100);
}

#[test]
fn long_chains_are_freed_on_a_small_stack() {
    let free = || {
        let token = Arc::new(());
        let sink = CollectingSink::new();
        let writers = Vec::from_iter((0..20_000).map(|_| sink.writer()));
        writers.into_iter().for_each(|mut writer| writer.push(Arc::clone(&token)));
        sink.close();
        assert_eq!(copies(&token), 0);

        // Each batch is too large to share a segment, and needs no memory.
        let sink = CollectingSink::new();
        let mut writer = sink.writer();
        let batches = 1000;
        (0..batches).for_each(|_| writer.append(&mut vec![(); 1 << 21]));
        assert_eq!(sink.elements().slices().count(), batches);
    };
    let thread = thread::Builder::new().stack_size(64 << 10).spawn(free);
    thread.unwrap().join().unwrap();
}
