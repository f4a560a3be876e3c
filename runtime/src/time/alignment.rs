//! Keeping inputs whose watermarks meet from running far apart.
//!
//! What an input emits beyond the slowest one's watermark piles up in windows, joins and timers. So
//! its watermark generator pauses, and back-pressure pauses the source, while all of these hold:
//!
//! - It is ahead: a [`LEAD`] of records ago it had already passed the slowest watermark.
//! - The operators have come to hold its [`Allowance`] of entries more since it got ahead.
//! - The slowest watermark is rising, so that waiting helps.
//!
//! The last also means that no pause can deadlock. Nobody is woken: a paused generator looks again
//! after [`RETRY`], in which time the operators cannot use up that many entries.
//!
//! Long before that, it lets the other tasks of its worker go first for a few passes. That costs no
//! time, and keeps the state small enough for the caches.

use std::sync::Arc;
use std::time::Duration;

use catchment_collect::engine::Cost;
use catchment_collect::engine::sync::atomic::{AtomicUsize, Ordering};
use crossbeam_utils::CachePadded;

use super::allowance::Allowance;
use super::word::Word;

/// How many records a generator emits between two looks at the others.
const STEP: usize = 4096;
/// Costly records may be large, so a step is over sooner if they take this long.
const STEP_TIME: Duration = Duration::from_micros(500);
/// A lead does not count against the allowance, so it must be a small part of that.
const STEPS_IN_ALLOWANCE: usize = 48;
const LEAD: usize = 4 * STEP;
/// While the operators hold this many entries, a generator that is ahead gives way for so many
/// passes after each `STEP`.
const SOME_ENTRIES: usize = 1024;
const PASSES_TO_GIVE: usize = 16;
/// For how long after its last rise a watermark counts as rising.
const RISING: Duration = Duration::from_millis(250);
const RETRY: Duration = Duration::from_millis(1);

/// A change in what a subtask holds is small if it is below both of these. The second is there because
/// costly records may be large, and what all the subtasks keep back adds up.
const SMALL_CHANGE: usize = 16;
const SMALL_WORK: Cost = Cost::of(1, Duration::from_micros(50));

/// What the generators whose watermarks meet, and the operators that they meet in, share.
#[derive(Debug)]
pub struct Alignment {
    /// Each generator's watermark, or `MAX` while it is idle or finished.
    watermarks: Vec<CachePadded<Word>>,
    /// The entries that the operators hold until a watermark comes.
    ///
    /// Relaxed throughout: it guards no data, and a generator that sees an old count looks again.
    held: AtomicUsize,
}

impl Alignment {
    /// For so many generators, none of which has a watermark yet.
    pub fn new(generators: usize) -> Arc<Self> {
        let watermarks = (0..generators).map(|_| Word::new(i64::MIN).into()).collect();
        Arc::new(Self { watermarks, held: AtomicUsize::new(0) })
    }
}

/// One operator subtask's share of an alignment's held entries.
#[derive(Debug)]
pub struct HeldEntries {
    alignment: Arc<Alignment>,
    reported: usize,
}

impl HeldEntries {
    /// The share of a subtask that holds nothing yet.
    pub fn new(alignment: Arc<Alignment>) -> Self {
        Self { alignment, reported: 0 }
    }

    /// The subtask holds `entries`, and its latest records have cost `cost` each to make. Small changes
    /// are kept back, since all the subtasks write to one counter.
    pub fn report(&mut self, entries: usize, cost: Cost) {
        let change = entries.abs_diff(self.reported);
        if change >= SMALL_CHANGE || cost * change as f32 >= SMALL_WORK {
            // Wrapping makes a fall an addition too.
            self.alignment.held.fetch_add(entries.wrapping_sub(self.reported), Ordering::Relaxed);
            self.reported = entries;
        }
    }
}

impl Drop for HeldEntries {
    fn drop(&mut self) {
        self.alignment.held.fetch_sub(self.reported, Ordering::Relaxed);
    }
}

/// How soon a generator that must pause asks again.
pub(crate) enum Pause {
    ForOnePass,
    For(Duration),
}

/// One generator subtask's place in an alignment.
#[derive(Debug)]
pub struct AlignedGenerator {
    alignment: Arc<Alignment>,
    index: usize,
    /// The generators that it waits for.
    peers: Vec<usize>,
    /// How far it had got at every `STEP` of records back to a `LEAD` ago, the oldest first.
    past: [i64; LEAD / STEP + 1],
    records_since_step: usize,
    /// What the latest records cost, from their source to the sinks.
    cost: Cost,
    allowance: Allowance,
    must_look: bool,
    passes_given: usize,
    /// The least that the operators have held since it was last not ahead.
    baseline: usize,
    /// The slowest peer's watermark at the last look, and when it was first seen there.
    slowest: i64,
    slowest_since: Duration,
}

impl AlignedGenerator {
    /// The generator of this `index`, which waits for those of the indices in `peers`.
    pub fn new(alignment: Arc<Alignment>, index: usize, peers: Vec<usize>) -> Self {
        Self {
            alignment,
            index,
            peers,
            past: [i64::MIN; LEAD / STEP + 1],
            records_since_step: 0,
            cost: Cost::ZERO,
            allowance: Allowance::new(),
            must_look: false,
            passes_given: 0,
            baseline: 0,
            slowest: i64::MIN,
            slowest_since: Duration::ZERO,
        }
    }

    /// The generator has emitted `records` of this cost, one of them at `timestamp`, and is now at
    /// `watermark`. `None` means that it holds nobody back.
    pub fn report(
        &mut self,
        records: usize,
        cost: Cost,
        timestamp: Option<i64>,
        watermark: Option<i64>,
    ) {
        self.alignment.watermarks[self.index].store(watermark.unwrap_or(i64::MAX));
        self.records_since_step += records;
        let step = STEP.min(cost.records_in(STEP_TIME));
        let step = step.min(self.allowance.entries().div_ceil(STEPS_IN_ALLOWANCE));
        if let Some((timestamp, watermark)) = timestamp.zip(watermark)
            && self.records_since_step >= step
        {
            self.records_since_step = 0;
            self.past.copy_within(1.., 0);
            // One far-future record puts the watermark ahead for good, but not the later records.
            self.past[LEAD / STEP] = timestamp.min(watermark);
            self.cost = cost;
            self.must_look = true;
            self.passes_given = 0;
        }
    }

    /// Whether the generator must leave out this pass. `is_busy` says that its worker may have other
    /// work. `uptime` is called at most once.
    pub(crate) fn pause(
        &mut self,
        is_busy: bool,
        uptime: impl FnOnce() -> Duration,
    ) -> Option<Pause> {
        if !self.must_look {
            return None;
        }
        let now = uptime();
        let watermarks = self.peers.iter().map(|&peer| self.alignment.watermarks[peer].load());
        let slowest = watermarks.min().unwrap_or(i64::MAX);
        if std::mem::replace(&mut self.slowest, slowest) != slowest {
            self.slowest_since = now;
        }
        let held = self.alignment.held.load(Ordering::Relaxed);
        let is_ahead = self.past.iter().all(|&position| position > slowest);
        self.baseline = if is_ahead { self.baseline.min(held) } else { held };
        let is_rising = now - self.slowest_since < RISING;
        let excess = held - self.baseline;
        let is_enough = self.allowance.is_used_up(excess, self.cost);
        let pause = if !is_rising {
            None
        } else if is_enough {
            Some(Pause::For(RETRY))
        } else if is_ahead && held >= SOME_ENTRIES && is_busy && self.passes_given < PASSES_TO_GIVE
        {
            self.passes_given += 1;
            Some(Pause::ForOnePass)
        } else {
            None
        };
        self.must_look = pause.is_some();
        pause
    }
}

impl Drop for AlignedGenerator {
    fn drop(&mut self) {
        self.alignment.watermarks[self.index].store(i64::MAX);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subtasks_keep_back_a_few_cheap_entries_and_no_costly_one() {
        for (nanos, counted) in [(100.0, 0), (100_000.0, 32)] {
            let alignment = Alignment::new(2);
            let mut shares = [(); 32].map(|()| HeldEntries::new(alignment.clone()));
            shares.iter_mut().for_each(|share| share.report(1, Cost::from_nanos(nanos)));
            assert_eq!(alignment.held.load(Ordering::Relaxed), counted);
        }
    }
}
