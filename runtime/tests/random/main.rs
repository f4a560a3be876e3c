//! Random jobs against references, with and without faults.

#![cfg(not(loom))]

mod chain;
mod common;
mod flow;
mod graph;
mod halves;
mod jobs;
mod leaks;
mod order;
#[cfg(feature = "checkpoints")]
mod recovery;
mod script;
mod seeds;
#[path = "../support/mod.rs"]
mod support;
mod time;
mod wakers;

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{panic, thread};

/// Runs `test` on a thread of its own. It sends what it is about to do, and each such thing has
/// a minute to end.
fn with_deadline(test: impl FnOnce(&Sender<String>) + Send + 'static) {
    let (announce, announced) = mpsc::channel();
    let thread = thread::spawn(move || test(&announce));
    let mut latest = "the test".to_owned();
    loop {
        match announced.recv_timeout(Duration::from_secs(60)) {
            Ok(next) => latest = next,
            Err(RecvTimeoutError::Timeout) => panic!("{latest} did not end"),
            Err(RecvTimeoutError::Disconnected) => break,
        }
    }
    thread.join().unwrap_or_else(|payload| {
        eprintln!("{latest} failed");
        panic::resume_unwind(payload)
    });
}
