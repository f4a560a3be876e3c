//! Plain hand-written code: threads, hash maps, and batches over channels.

mod feeds;
mod history;
mod join;
mod lookups;
mod passes;
mod pipes;
mod resources;
mod sessions;
mod shuffle;
mod sliding;
mod state;
mod timers;
mod totals;
mod windows;

use std::thread;

pub use self::feeds::{MAX_JUMP, partitioned_sums};
pub use self::history::{ExpiringCounts, ExpiringProcess, Sorted};
pub use self::join::{AsOfJoin, CoGroups, Group, IntervalJoin, OuterJoin};
pub use self::lookups::{IN_FLIGHT, Server, look_up, lookups};
pub use self::passes::added_by;
pub use self::pipes::{in_batches, one_by_one};
pub use self::resources::{Prices, bills};
pub use self::sessions::SessionSums;
pub use self::shuffle::{scatter, shuffle};
pub use self::sliding::{SlidingFolds, SlidingSums};
pub use self::state::PerKey;
pub use self::timers::{ClockSums, Reminders, Timeouts};
pub use self::totals::totals;
pub use self::windows::{AllSums, EarlyCounts, Tumbling, periodic_counts, sums_of, window_sums};
use crate::data::{Event, Load, ROUND, keep, mix, roll};

/// What a thread does with the records that are routed to it.
pub trait Stage<T> {
    /// What it emits.
    type Out;

    /// Takes one record.
    fn record(&mut self, record: T, out: &mut impl Extend<Self::Out>);

    /// Learns that no record before `time` will come. `i64::MAX` ends the input.
    fn advance(&mut self, _time: i64, _out: &mut impl Extend<Self::Out>) {}
}

/// The stage that emits what it is given.
#[derive(Debug)]
pub struct Forward;

impl<T> Stage<T> for Forward {
    type Out = T;

    #[inline]
    fn record(&mut self, record: T, out: &mut impl Extend<T>) {
        out.extend([record]);
    }
}

/// Runs `work` on a thread for each of `shares`.
pub fn on_threads<S: Send, R: Send>(
    shares: impl IntoIterator<Item = S>,
    work: impl Fn(S) -> R + Sync,
) -> Vec<R> {
    thread::scope(|scope| {
        let threads: Vec<_> = shares.into_iter().map(|share| scope.spawn(|| work(share))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).collect()
    })
}

/// Routes the load's events by key, to a stage on each thread.
pub fn by_key<S: Stage<Event>, C: Default + Extend<S::Out> + Send>(
    load: Load,
    stage: impl Fn() -> S + Sync,
) -> Vec<C> {
    shuffle(load.parallelism, |thread| load.events(thread), |e| e.key, |e| e.time, stage)
}

/// The `map_collect` job.
pub fn map_collect(load: Load) -> Vec<Vec<u64>> {
    on_threads(0..load.parallelism, |thread| load.indices(thread).map(mix).filter(keep).collect())
}

/// The `rolling_sum` job.
pub fn rolling_sum(load: Load) -> Vec<Vec<(u64, u64)>> {
    by_key(load, || PerKey::new(Event::key, roll))
}

/// The `tumbling` job.
pub fn tumbling(load: Load) -> Vec<Vec<Event>> {
    by_key(load, window_sums)
}

/// Each thread sums the `term`s of its own events, and only the sums are routed and merged.
pub fn sum_then_merge(load: Load, term: impl Fn(&Event) -> u64 + Sync) -> Vec<Vec<Event>> {
    let partial_sums = |thread| {
        let (mut events, mut stage, mut sums) = (load.events(thread), sums_of(&term), Vec::new());
        while let Some(first) = events.next() {
            stage.advance(first.time, &mut sums);
            stage.record(first, &mut sums);
            events.by_ref().take(ROUND).for_each(|event| stage.record(event, &mut sums));
        }
        stage.advance(i64::MAX, &mut sums);
        sums.into_iter()
    };
    shuffle(load.parallelism, partial_sums, |sum| sum.key, |sum| sum.time, window_sums)
}

/// Two records, each through a thread.
pub fn start_up() -> Vec<u64> {
    on_threads(0..2, |record| record)
}
