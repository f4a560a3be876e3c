//! A text, and counting its words on rayon.

use std::collections::HashMap;
use std::hash::BuildHasher;

use rayon::ThreadPool;
use rayon::prelude::*;

use crate::data::mix;

/// How many words make a line.
pub const LINE: u64 = 10;
const VOCABULARY: f64 = 50_000.0;

/// Lines of words of two to nine letters, whose frequencies follow Zipf's law.
pub fn text(lines: u64) -> Vec<String> {
    let word = |index| {
        let rank = VOCABULARY.powf(mix(index) as f64 / (1_u64 << 48) as f64) as u64;
        let bits = mix(rank);
        let length = 2 + rank.ilog2() / 4 + (bits % 5) as u32;
        String::from_iter(
            (1..=length).map(|n| char::from(b'a' + (bits / 26_u64.pow(n) % 26) as u8)),
        )
    };
    let line = |line| Vec::from_iter((line * LINE..(line + 1) * LINE).map(word)).join(" ");
    (0..lines).map(line).collect()
}

/// A `String` for each word.
#[inline]
pub fn words(line: &str) -> impl Iterator<Item = String> {
    line.split_ascii_whitespace().map(str::to_owned)
}

/// Counts with `fold` and `reduce`, into a map for each piece of at least `least` lines.
fn count<S: BuildHasher + Default + Send>(
    lines: &[String],
    least: usize,
) -> HashMap<String, u64, S> {
    let add = |mut counts: HashMap<String, u64, S>, (word, count)| {
        *counts.entry(word).or_default() += count;
        counts
    };
    (lines.par_iter().with_min_len(least))
        .flat_map_iter(|line| words(line).map(|word| (word, 1)))
        .fold(HashMap::default, add)
        .reduce_with(|left, right| right.into_iter().fold(left, add))
        .unwrap_or_default()
}

/// With the standard hasher, and as many pieces as rayon likes.
pub fn plain(pool: &Pool, lines: &[String]) -> HashMap<String, u64> {
    pool.0.install(|| count(lines, 1))
}

/// With a quick hasher, and one piece for each thread.
pub fn tuned(pool: &Pool, lines: &[String]) -> foldhash::HashMap<String, u64> {
    pool.0.install(|| count(lines, lines.len() / pool.0.current_num_threads()))
}

/// rayon's threads.
#[derive(Debug)]
pub struct Pool(ThreadPool);

impl Pool {
    /// Starts this many.
    pub fn new(threads: usize) -> Self {
        Self(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
    }
}
