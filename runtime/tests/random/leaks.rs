//! One record's `Drop` panics, and the others are dropped all the same.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use catchment::{Buffering, Environment};

/// The first to be dropped panics.
#[derive(Clone)]
struct Fragile(Arc<AtomicBool>);

impl Drop for Fragile {
    fn drop(&mut self) {
        assert!(self.0.swap(true, Ordering::Relaxed), "the first drop");
    }
}

#[test]
fn in_a_queue_between_subtasks() {
    let (env, dropped) = (Environment::inline(), Arc::new(AtomicBool::new(false)));
    env.set_batch_size(1).set_buffering(Buffering::bounded(1));
    // Two plain records fill the output and the link before it, so the others stay in the queue.
    let fragile = vec![Some(Fragile(dropped.clone())); 4];
    let records = env.from_data([None, None].into_iter().chain(fragile));
    let _unread = records.union(env.from_data([])).collect_async();
    let job = env.execute_async().unwrap();
    while job.step() {}

    job.cancel();
    job.wait().unwrap_err();
    assert_eq!(Arc::strong_count(&dropped), 1);
}

#[test]
fn in_keyed_state() {
    let (env, dropped) = (Environment::new(), Arc::new(AtomicBool::new(false)));
    let records = env.from_data(vec![Fragile(dropped.clone()); 9].into_iter().enumerate());
    let kept = records.key_by(|record| record.0).flat_map_with_state(Option::replace);
    kept.for_each(drop);

    assert_eq!(env.execute().unwrap_err().failure().unwrap().message, "the first drop");
    assert_eq!(Arc::strong_count(&dropped), 1);
}
