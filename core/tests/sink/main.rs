//! Tests of `CollectingSink`. Run them with and without `--no-default-features`.

#![cfg(not(all(loom, feature = "loom")))]

extern crate alloc;

mod allocator;
mod capacity;
mod conventions;
mod cursor;
mod drops;
mod footprint;
mod interpreter;
mod lock_freedom;
mod properties;
mod stress;
#[cfg(feature = "std")]
mod threads;

// The sink's own source once more, built on atomics that can stop a thread.
#[allow(dead_code, unreachable_pub, unused_imports)]
#[allow(clippy::missing_const_for_thread_local)]
#[path = "../../src/sink/mod.rs"]
mod stoppable;
mod sync;

#[allow(dead_code, unused_imports)]
#[path = "../../src/hardware.rs"]
mod hardware;
#[allow(dead_code)]
#[path = "../../src/memory.rs"]
mod memory;

use std::panic;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

/// Runs `test` on a thread of its own, and fails if it does not end.
fn with_deadline(test: impl FnOnce() + Send + 'static) {
    let (running, ended) = mpsc::channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test();
    });
    let outcome = ended.recv_timeout(Duration::from_secs(120));
    assert_ne!(outcome, Err(RecvTimeoutError::Timeout), "it did not end");
    thread.join().unwrap_or_else(|e| panic::resume_unwind(e));
}
