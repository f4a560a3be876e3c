//! Finding the moment at which no record is in flight.

use catchment_collect::engine::sync::Instant;

use super::Rest;

/// A drain goes in *waves*. In each, every worker must make a pass that finds nothing to do.
///
/// A wave in which no worker has worked proves that the job is at rest: each pass began after all
/// earlier work, and so would have found whatever that sent. With the sources and the clock paused,
/// nothing else can give a worker anything to do.
pub(super) struct Drain {
    pub(super) began: Instant,
    /// The numbers of its first wave and of this one. No two waves of an attempt have the same.
    pub(super) first_wave: u64,
    pub(super) wave: u64,
    /// Whether the user has asked for it, and whether the job ends with it.
    pub(super) is_requested: bool,
    pub(super) is_last: bool,
    /// By worker, how it came to rest in this wave.
    rests: Vec<Option<Rest>>,
    has_worked: bool,
}

/// What a wave has shown.
#[derive(PartialEq, Eq)]
pub(super) enum Finding {
    Nothing,
    /// Another wave is needed.
    Work,
    Stalled,
    Drained,
}

impl Drain {
    pub(super) fn new(workers: usize, wave: u64, is_requested: bool, is_last: bool) -> Self {
        let (began, rests) = (Instant::now(), vec![None; workers]);
        Self { began, first_wave: wave, wave, is_requested, is_last, rests, has_worked: false }
    }

    pub(super) fn note_work(&mut self, worker: usize) {
        self.has_worked = true;
        self.rests[worker] = None;
    }

    /// The worker's pass began in `wave`, and found nothing to do.
    pub(super) fn note_rest(&mut self, worker: usize, wave: Option<u64>, rest: Rest) {
        self.rests[worker] = Some(rest).filter(|_| wave == Some(self.wave));
    }

    pub(super) fn rest_of(&self, worker: usize) -> Option<Rest> {
        self.rests[worker]
    }

    /// `workers` are those that have not finished.
    pub(super) fn finding(&self, workers: impl Iterator<Item = usize> + Clone) -> Finding {
        let mut rests = workers.map(|worker| self.rests[worker]);
        if rests.clone().any(|rest| matches!(rest, None | Some(Rest::Held))) {
            Finding::Nothing
        } else if self.has_worked {
            Finding::Work
        } else if rests.any(|rest| rest == Some(Rest::Stalled)) {
            Finding::Stalled
        } else {
            Finding::Drained
        }
    }

    pub(super) fn next_wave(&mut self, wave: u64) {
        self.wave = wave;
        self.rests.fill(None);
        self.has_worked = false;
    }
}
