//! What the generators of jobs share.
//!
//! It needs only `std`, `catchment` and `serde`, so that a fuzz target can include it by path.

mod choices;
mod engine;
pub(crate) mod fault;
pub(crate) mod ledger;
mod linger;
mod outcome;
mod persist;
#[cfg(feature = "checkpoints")]
pub(crate) mod recovery;

pub(crate) use choices::{Choices, Scope};
pub(crate) use engine::{Engine, Mode, Threads};
pub(crate) use fault::Fault;
pub(crate) use linger::linger;
pub(crate) use outcome::judge_outcome;
pub(crate) use persist::{Saved, persist};

/// A record's value and its timestamp.
pub(crate) type Row = (u64, i64);

/// Scrambles two numbers into one, so that a wrong record stays wrong all the way to a sink.
pub(crate) fn mix(a: u64, b: u64) -> u64 {
    let mixed = (a.rotate_left(29) ^ b).wrapping_add(1).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mixed ^ (mixed >> 32)
}

/// The name of every operator that a node stands for.
pub(crate) fn name(node: usize) -> String {
    format!("node {node}")
}

/// The window around `time`, among windows of 10, 30 and 60 ms that repeat.
pub(crate) fn uneven(time: i64) -> std::ops::Range<i64> {
    let into = time.rem_euclid(100);
    let part = [0..10, 10..40, 40..100].into_iter().find(|part| part.contains(&into)).unwrap();
    time - into + part.start..time - into + part.end
}

pub(crate) fn millis(time: i64) -> std::time::Duration {
    std::time::Duration::from_millis(time as u64)
}
