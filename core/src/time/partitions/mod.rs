//! A watermark for each partition that one subtask reads.

mod saved;

use alloc::collections::BinaryHeap;
use alloc::string::String;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::hash::Hash;
use core::{fmt, mem};

use foldhash::fast::RandomState;
use hashbrown::HashMap;

use self::saved::KeyCodec;
use super::watermarks::{RuleLoader, RuleSaver, prepare_inner};
use super::{Tick, TimeError, TimeUnit, WatermarkGenerator};
use crate::BoxError;
use crate::plumbing::Resolution;

/// The rule of [`Watermarks::per_partition`](super::Watermarks::per_partition).
#[derive(Clone)]
pub struct PerPartition<G, F, K> {
    partition_of: F,
    /// Where each is among the active ones. Idle ones are forgotten.
    indices: HashMap<K, usize, RandomState>,
    all: Partitions<G>,
    /// Set by `persist`.
    codec: Option<KeyCodec<K>>,
}

#[derive(Clone)]
struct Partitions<G> {
    /// What each one's rule starts as.
    fresh: G,
    active: Vec<Partition<G>>,
    /// Each one's index, under a watermark that it has had. That is renewed when it comes to the top.
    by_watermark: BinaryHeap<Reverse<(i64, usize)>>,
    /// The stream's watermark when it was last worked out, and the partition that held it back.
    watermark: i64,
    slowest: usize,
    /// Until that one passes this, no consumer could tell a change.
    alike: i64,
    resolution: Resolution,
    /// The highest watermark of any that has gone idle.
    highest_idle: i64,
    expected: usize,
    /// Whether the watermark stands still, because fewer than that have come since there were none.
    is_waiting: bool,
    /// When the first of those came.
    waiting_since: i64,
    /// The processing time for which no source was held back. All times of idleness go by it.
    uptime: i64,
    last_tick: Option<Tick>,
    /// No silence, and no wait for missing partitions, began before this.
    earliest: i64,
}

#[derive(Clone)]
struct Partition<G> {
    generator: G,
    watermark: i64,
    heard_at: i64,
}

impl<G, F, K> PerPartition<G, F, K> {
    pub(super) fn new(fresh: G, expected: usize, partition_of: F) -> Self {
        let all = Partitions {
            fresh,
            active: Vec::new(),
            by_watermark: BinaryHeap::new(),
            watermark: i64::MIN,
            slowest: 0,
            alike: i64::MAX,
            resolution: Resolution::all(),
            highest_idle: i64::MIN,
            expected,
            is_waiting: true,
            waiting_since: 0,
            uptime: 0,
            last_tick: None,
            earliest: 0,
        };
        Self { partition_of, indices: HashMap::default(), all, codec: None }
    }
}

impl<G> Partitions<G> {
    /// Adds a partition, and gives its index.
    #[cold]
    fn add<T>(&mut self) -> usize
    where
        G: WatermarkGenerator<T> + Clone,
    {
        let (index, mut generator) = (self.active.len(), self.fresh.clone());
        generator.on_advance(self.update());
        if index == 0 {
            (self.waiting_since, self.earliest) = (self.uptime, self.uptime);
        }
        self.active.push(Partition { generator, watermark: i64::MIN, heard_at: self.uptime });
        self.by_watermark.push(Reverse((i64::MIN, index)));
        self.is_waiting &= self.active.len() < self.expected;
        self.update();
        index
    }

    /// Works the stream's watermark out.
    #[inline(never)]
    fn update(&mut self) -> i64 {
        if self.is_waiting {
            (self.slowest, self.alike) = (0, i64::MAX);
            return self.watermark;
        }
        while let Some(mut top) = self.by_watermark.peek_mut() {
            let Reverse((known, index)) = *top;
            if known == self.active[index].watermark {
                (self.watermark, self.slowest) = (self.watermark.max(known), index);
                break;
            }
            *top = Reverse((self.active[index].watermark, index));
        }
        self.alike = self.watermark.max(self.resolution.next_after(self.watermark) - 1);
        self.watermark
    }

    /// The `uptime` before which nothing times out.
    fn next_timeout(&self) -> Option<i64> {
        let timeout = self.last_tick?.idle_timeout.filter(|_| !self.active.is_empty())?;
        Some(self.earliest.saturating_add(timeout))
    }

    /// Forgets the partitions that have been silent too long, and gives each one's new index.
    fn forget_idle(&mut self) -> Vec<Option<usize>> {
        let timeout = self.last_tick.and_then(|tick| tick.idle_timeout).unwrap_or(i64::MAX);
        let is_over = |since: i64| self.uptime - since >= timeout;
        self.is_waiting &= !is_over(self.waiting_since);

        let mut indices = Vec::new();
        for partition in mem::take(&mut self.active) {
            let is_idle = is_over(partition.heard_at);
            indices.push((!is_idle).then_some(self.active.len()));
            if is_idle {
                self.highest_idle = self.highest_idle.max(partition.watermark);
            } else {
                self.active.push(partition);
            }
        }
        let watermarks = self.active.iter().map(|partition| partition.watermark);
        self.by_watermark = watermarks.zip(0..).map(Reverse).collect();
        let silences = self.active.iter().map(|partition| partition.heard_at);
        let wait = self.is_waiting.then_some(self.waiting_since);
        self.earliest = silences.chain(wait).min().unwrap_or(self.uptime);
        if self.active.is_empty() {
            self.watermark = self.watermark.max(self.highest_idle);
            // The first to come back after an outage must not make the others late.
            self.is_waiting = true;
        }
        indices
    }
}

impl<T, G, F, K> WatermarkGenerator<T> for PerPartition<G, F, K>
where
    G: WatermarkGenerator<T> + Clone,
    F: FnMut(&T) -> K,
    K: Hash + Eq,
{
    #[inline(always)]
    fn on_event(&mut self, record: &T, timestamp: i64) -> Option<i64> {
        let (key, all) = ((self.partition_of)(record), &mut self.all);
        let index = match self.indices.get(&key) {
            Some(&index) => index,
            None => *self.indices.entry(key).or_insert(all.add()),
        };
        let partition = &mut all.active[index];
        partition.heard_at = all.uptime;
        let watermark = partition.generator.on_event(record, timestamp)?;
        partition.watermark = partition.watermark.max(watermark);
        (all.active[all.slowest].watermark > all.alike).then(|| all.update())
    }

    fn prepare(&mut self, unit: TimeUnit) -> Result<(), TimeError> {
        match self.all.expected {
            0 => Err(TimeError::Zero { what: "number of partitions" }),
            _ => prepare_inner(&mut self.all.fresh, unit),
        }
    }

    fn resolve(&mut self, downstream: &Resolution) {
        self.all.resolution = downstream.clone();
    }

    fn before_batch(&mut self, tick: Tick) {
        if let Some(last) = self.all.last_tick.replace(tick).filter(|_| !tick.held_back) {
            self.all.uptime = self.all.uptime.saturating_add(tick.now.saturating_sub(last.now));
        }
    }

    fn after_batch(&mut self) -> Option<i64> {
        if self.all.next_timeout().is_some_and(|time| time <= self.all.uptime) {
            let moved = self.all.forget_idle();
            self.indices.retain(|_, index| moved[*index].map(|new| *index = new).is_some());
            self.indices.shrink_to(2 * self.indices.len());
        }
        Some(self.all.update()).filter(|&watermark| watermark > i64::MIN)
    }

    fn on_advance(&mut self, watermark: i64) {
        self.all.watermark = self.all.watermark.max(watermark);
        self.all.active.iter_mut().for_each(|each| each.generator.on_advance(watermark));
    }

    fn wake_at(&self) -> Option<i64> {
        Some(self.all.last_tick?.now.saturating_add(self.all.next_timeout()? - self.all.uptime))
    }

    fn partitions(&self) -> Option<usize> {
        Some(self.all.active.len())
    }

    fn can_be_saved(&self) -> bool {
        self.codec.is_some()
    }

    fn describe(&self, kind: &mut String) {
        self.all.fresh.describe(kind);
        kind.push_str(" per partition");
    }

    fn save(&self, to: &mut RuleSaver<'_>) -> Result<(), BoxError> {
        self.save_partitions(to)
    }

    fn restore(&mut self, from: &mut RuleLoader<'_>) -> Result<(), BoxError> {
        self.restore_partitions(from)
    }
}

impl<G, F, K> fmt::Debug for PerPartition<G, F, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerPartition").field("expected", &self.all.expected).finish_non_exhaustive()
    }
}
