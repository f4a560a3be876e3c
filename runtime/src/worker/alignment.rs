//! Keeping sources whose watermarks meet from running far apart.
//!
//! What a source emits beyond the slowest one's watermark piles up in windows and joins. So a
//! source pauses when even the watermark that it had a [`LEAD`] of records ago is ahead of a source
//! that can run. The one that is furthest behind never pauses, so this cannot deadlock.

use std::sync::{Arc, Mutex};
use std::task::Waker;
use std::time::{Duration, Instant};

use crate::util::lock;

/// A source gets this many records ahead, and at most about two [`STEP`]s more.
const LEAD: usize = 16_384;
pub(super) const STEP: usize = LEAD / 4;

/// A source with nothing to give may be blocked, or its thread may just be off the processor. Each
/// record earns it this long of counting as able to run, up to [`MAX_CREDIT`]. So a source that is
/// catching up holds the others back, and one that follows live events hardly does.
const CREDIT_PER_RECORD: Duration = Duration::from_micros(10);
const MAX_CREDIT: Duration = Duration::from_millis(50);

/// A task's place in an [`Alignment`], as a source or as a watermark generator, or both.
#[derive(Default)]
pub(crate) struct TimeLinks {
    pub(crate) source: Option<(Arc<Alignment>, usize)>,
    pub(crate) generator: Option<(Arc<Alignment>, usize)>,
    /// What a source has emitted since its last report, and whether it was starved then.
    pub(super) unreported: usize,
    pub(super) starved: bool,
}

pub(crate) struct Alignment {
    state: Mutex<State>,
    /// Whether sources earn credit. In a simulation they do not.
    real_time: bool,
}

struct State {
    /// Each generator's watermark, or `MAX` while it is idle or finished.
    watermarks: Vec<i64>,
    sources: Vec<Source>,
}

struct Source {
    /// The generators that it feeds. Its watermark is the least of theirs.
    generators: Vec<usize>,
    /// Its watermark at every `STEP` of records back to a `LEAD` ago, the oldest first.
    past: [i64; LEAD / STEP + 1],
    records_since: usize,
    starved: bool,
    credit_ends: Option<Instant>,
    paused: Option<Waker>,
}

/// Whether a source may emit.
pub(super) enum Permit {
    Granted,
    /// It will be woken when it may, or should ask again after this time.
    Refused(Option<Duration>),
}

impl Alignment {
    /// `feeds` lists, for each source subtask, the generator subtasks that it feeds.
    pub(crate) fn new(generators: usize, feeds: Vec<Vec<usize>>, real_time: bool) -> Self {
        let credit_ends = real_time.then(|| Instant::now() + MAX_CREDIT);
        let sources = feeds.into_iter().map(|generators| Source {
            generators,
            past: [i64::MIN; LEAD / STEP + 1],
            records_since: 0,
            starved: false,
            credit_ends,
            paused: None,
        });
        let state = State { watermarks: vec![i64::MIN; generators], sources: sources.collect() };
        Self { state: Mutex::new(state), real_time }
    }

    pub(super) fn permit(&self, source: usize, waker: &Waker) -> Permit {
        let (mut state, now) = (lock(&self.state), Instant::now());
        let past = state.past(&state.sources[source]);
        let mut permit = Permit::Granted;
        for other in state.sources.iter().filter(|other| state.watermark(other) < past) {
            if !other.starved {
                permit = Permit::Refused(None);
                break;
            }
            if let Some(ends) = other.credit_ends.filter(|&ends| ends > now) {
                permit = Permit::Refused(Some(ends - now));
            }
        }
        state.sources[source].paused = matches!(permit, Permit::Refused(_)).then(|| waker.clone());
        permit
    }

    /// A source has emitted `records`, and is `starved` if it has no more for now.
    pub(super) fn report_source(&self, index: usize, records: usize, starved: bool) {
        let mut state = lock(&self.state);
        let watermark = state.watermark(&state.sources[index]);
        let source = &mut state.sources[index];
        source.records_since += records;
        while source.records_since >= STEP {
            source.records_since -= STEP;
            source.past.copy_within(1.., 0);
            // An idle generator says nothing about how far its source has got.
            if watermark < i64::MAX {
                source.past[LEAD / STEP] = watermark;
            }
        }
        if self.real_time && records > 0 {
            let now = Instant::now();
            let earned = CREDIT_PER_RECORD.saturating_mul(records.try_into().unwrap_or(u32::MAX));
            let left = source.credit_ends.map_or(Duration::ZERO, |ends| ends - now);
            source.credit_ends = Some(now + (left + earned).min(MAX_CREDIT));
        }
        let newly_starved = starved && !source.starved;
        source.starved = starved;
        if newly_starved {
            state.wake_paused();
        }
    }

    pub(super) fn source_finished(&self, index: usize) {
        let mut state = lock(&self.state);
        state.sources[index].generators.clear();
        state.wake_paused();
    }

    /// A generator has reached `watermark`. `None` means that it holds nothing back.
    pub(super) fn report_generator(&self, index: usize, watermark: Option<i64>) {
        let mut state = lock(&self.state);
        state.watermarks[index] = watermark.unwrap_or(i64::MAX);
        state.wake_paused();
    }
}

impl State {
    fn watermark(&self, source: &Source) -> i64 {
        source.generators.iter().map(|&index| self.watermarks[index]).min().unwrap_or(i64::MAX)
    }

    /// Where a source was a `LEAD` ago. Its watermark falls when one of its generators comes back
    /// from idleness, and it must never count as ahead of itself.
    fn past(&self, source: &Source) -> i64 {
        source.past[0].min(self.watermark(source))
    }

    /// Wakes the paused sources that no running source holds back any more.
    fn wake_paused(&mut self) {
        if self.sources.iter().all(|source| source.paused.is_none()) {
            return;
        }
        let running = self.sources.iter().filter(|source| !source.starved);
        let floor = running.map(|source| self.watermark(source)).min().unwrap_or(i64::MAX);
        for index in 0..self.sources.len() {
            if self.past(&self.sources[index]) <= floor {
                self.sources[index].paused.take().into_iter().for_each(Waker::wake);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_run_on_when_their_generator_comes_back_from_idleness_far_behind() {
        let alignment = Alignment::new(2, vec![vec![0, 1], vec![0, 1]], false);
        alignment.report_generator(0, None);
        alignment.report_generator(1, Some(1_000));
        for source in [0, 0, 1, 1] {
            alignment.report_source(source, LEAD, false);
        }
        alignment.report_generator(0, Some(10));
        for source in [0, 1] {
            assert!(matches!(alignment.permit(source, Waker::noop()), Permit::Granted));
        }
    }
}
