//! Jobs that take checkpoints, restart and resume.

mod crashes;
mod files;
mod format;
mod races;
mod refusals;
mod restarts;
mod resuming;
mod schedule;
#[path = "../support/mod.rs"]
mod support;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use catchment::{CheckpointError, Checkpoints, DataStream, JobError};

/// In memory, with no wait before a restart.
fn in_memory() -> Checkpoints {
    Checkpoints::in_memory().restarts(3, Duration::ZERO)
}

/// For each record, how many of its remainder by `keys` have come so far.
fn counts(numbers: DataStream<u64>, keys: u64) -> DataStream<(u64, u64)> {
    let keyed = numbers.key_by(move |n| n % keys).persist("counts");
    keyed.flat_map_with_state(|count: &mut u64, n| {
        *count += 1;
        [(n, *count)]
    })
}

/// What [`counts`] gives for the numbers up to `end`, in their order.
fn expected_counts(end: u64, keys: u64) -> Vec<(u64, u64)> {
    (0..end).map(|n| (n, n / keys + 1)).collect()
}

/// Fails so many times at the record `poison`, over all the attempts.
fn failing(numbers: DataStream<u64>, poison: u64, times: u32) -> DataStream<u64> {
    let failures = Arc::new(AtomicU32::new(0));
    numbers.try_map(move |n| {
        let fails = n == poison && failures.fetch_add(1, Ordering::Relaxed) < times;
        if fails { Err("poison") } else { Ok(n) }
    })
}

#[track_caller]
fn checkpoint_error(error: &JobError) -> &CheckpointError {
    error.downcast_ref().unwrap_or_else(|| panic!("it is not about checkpoints: {error}"))
}
