//! What one pass over a batch costs.

use std::hash::Hash;
use std::hint::black_box;
use std::time::{Duration, Instant};

use super::on_threads;
use crate::containers::Timed;
use crate::data::Load;
use crate::digest::Digest;

const BATCH: usize = 4096;

/// The time that `pass` adds to making the load's numbers and hashing them, a batch at a time.
///
/// `pass` fills a main output and a side output. It is timed by itself, with its input in the cache.
/// If it changes the number of records, the change in the time to hash them counts too.
pub fn added_by<U: Hash>(
    load: Load,
    pass: impl Fn(&mut Vec<u64>, &mut [Vec<U>; 2]) + Sync,
) -> Timed {
    let threads = on_threads(0..load.parallelism, |thread| {
        let (mut numbers, mut input) = (load.numbers(thread), Vec::new());
        let (mut outputs, mut digest) = ([Vec::new(), Vec::new()], Digest::default());
        let (mut passing, mut hashing, mut taken) = (Duration::ZERO, Duration::ZERO, 0);
        loop {
            input.clear();
            input.extend(numbers.by_ref().take(BATCH));
            if input.is_empty() {
                let share_added = 1.0 - taken as f64 / digest.records.max(1) as f64;
                return (passing.as_secs_f64() + hashing.as_secs_f64() * share_added, digest);
            }
            taken += input.len();
            let start = Instant::now();
            pass(black_box(&mut input), black_box(&mut outputs));
            let passed = Instant::now();
            outputs.iter_mut().for_each(|output| digest.extend(output.drain(..)));
            passing += passed - start;
            hashing += passed.elapsed();
        }
    });
    let slowest = threads.iter().map(|thread| thread.0).fold(0.0, f64::max);
    (Duration::from_secs_f64(slowest), threads.into_iter().map(|thread| thread.1).sum())
}
