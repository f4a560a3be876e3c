//! Window sums over a feed whose partitions each have their own time.

use foldhash::HashMap;

use super::{Stage, shuffle, window_sums};
use crate::data::{Event, Load, ROUND};
use crate::digest::Digest;

/// How far one event may move its partition's time, in milliseconds.
pub const MAX_JUMP: i64 = 60_000;

/// Like [`sum_then_merge`](super::sum_then_merge), but a thread's time is that of its slowest
/// partition, which it looks for once a round. `partitions` is a power of two.
pub fn partitioned_sums(load: Load, partitions: u64) -> Digest {
    let partial_sums = |thread| {
        let (mut events, mut stage, mut sums) = (load.events(thread), window_sums(), Vec::new());
        let mut times = HashMap::<u64, i64>::default();
        while let Some(first) = events.next() {
            for event in [first].into_iter().chain(events.by_ref().take(ROUND)) {
                let time = times.entry(event.key & (partitions - 1)).or_insert(event.time);
                *time = event.time.clamp(*time, *time + MAX_JUMP);
                stage.record(event, &mut sums);
            }
            if times.len() as u64 == partitions {
                stage.advance(*times.values().min().expect("there is one"), &mut sums);
            }
        }
        stage.advance(i64::MAX, &mut sums);
        sums.into_iter()
    };
    let time = |sum: &Event| sum.time;
    let parts: Vec<Digest> =
        shuffle(load.parallelism, partial_sums, |sum| sum.key, time, window_sums);
    parts.into_iter().sum()
}
