//! Watching or deciding the order of arrival in a simulation.
//!
//! A *race* is a place where ordered streams, its *lanes*, meet: a subtask with several inputs, or the
//! subtasks of one sink. All else in a job follows from how its races go.
//!
//! A director with a [`Guide`] has each race hold all that comes. When nothing else can move, it lets
//! one record or mark through the first race that holds any. Races are numbered in stream order, so
//! that one already holds all that can reach it, and each order of arrival has exactly one path.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;
use std::sync::Arc;

use catchment_collect::engine::sync::Mutex;

use super::guide::{Guide, Head};

/// After so many steps a job is taken to be too large to hold, since it may be endless.
const MOST_STEPS: usize = 20_000;

/// Why some orders of arrival may be out of a director's reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    Large,
    Overtaking,
    Sharing,
    Folding,
    Lookups,
    Checkpoints,
    Failure,
    SharedSink,
    Unrepeatable,
    Limit,
}

/// What came through a lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Arrival {
    Records(usize),
    Watermark(i64),
    Idleness,
}

impl Arrival {
    /// How many records or marks it is.
    pub(crate) fn count(self) -> usize {
        if let Self::Records(count) = self { count } else { 1 }
    }
}

/// How one race went.
#[derive(Default)]
pub(crate) struct RaceLog {
    /// Of all the jobs and restarts in the run, from 1.
    pub(crate) attempt: usize,
    pub(crate) receiver: String,
    /// By lane.
    pub(crate) senders: Vec<String>,
    pub(crate) arrivals: Vec<(usize, Arrival)>,
    /// The lane of each record or mark that was let through.
    pub(crate) order: Vec<usize>,
    /// How much of `order` a script must give. The rest is what happens without one.
    pub(crate) scripted: usize,
    /// The lanes that have gone since the last barrier.
    gone: BTreeSet<usize>,
}

/// How a run went.
#[derive(Default)]
pub(crate) struct RunLog {
    pub(crate) races: Vec<RaceLog>,
    pub(crate) guide: Option<Guide>,
    pub(crate) gap: Option<Gap>,
    pub(crate) steps: usize,
    attempts: usize,
    is_large: bool,
    /// By race, what it was found to hold in this step.
    offers: BTreeMap<usize, BTreeMap<usize, Head>>,
    /// The races and lanes that may let one through.
    grants: BTreeSet<(usize, usize)>,
}

/// One is shared by all the jobs of a test's run. A run that nobody looks into has none.
pub(crate) struct Director {
    /// Whether it has a guide. If not it only watches, and the run is that of the seed.
    pub(crate) holds: bool,
    /// Whether the seed decides the size of batches, while it holds. If not they have one record.
    pub(super) varies_batches: bool,
    log: Mutex<RunLog>,
}

impl Director {
    pub(crate) fn new(guide: Option<Guide>, varies_batches: bool) -> Arc<Self> {
        let holds = guide.is_some();
        let log = Mutex::new(RunLog { guide, ..RunLog::default() });
        Arc::new(Self { holds, varies_batches, log })
    }

    /// Adds a race of the latest attempt, downstream of those so far.
    pub(crate) fn add_race(self: &Arc<Self>, receiver: String, senders: Vec<String>) -> Race {
        let mut log = self.log.lock();
        let attempt = log.attempts;
        log.races.push(RaceLog { attempt, receiver, senders, ..RaceLog::default() });
        Race { director: self.clone(), id: log.races.len() - 1, first_lane: 0 }
    }

    pub(crate) fn note(&self, gap: Gap) {
        self.log.lock().note(gap);
    }

    /// How the run has gone so far. A job that outlives its test goes on undirected.
    pub(crate) fn take_log(&self) -> RunLog {
        mem::replace(&mut *self.log.lock(), RunLog { is_large: true, ..RunLog::default() })
    }

    /// Gives the number of an attempt that is about to be built.
    pub(super) fn begin_attempt(&self) -> usize {
        let mut log = self.log.lock();
        log.attempts += 1;
        log.attempts
    }

    /// The workers are about to be stepped. Says whether the races still hold what comes.
    pub(super) fn begin_step(&self) -> bool {
        let mut log = self.log.lock();
        log.offers.clear();
        log.steps += 1;
        if log.steps > MOST_STEPS {
            log.note(Gap::Large);
        }
        !log.is_large
    }

    /// The step has moved nothing. Lets one record or mark through, and says whether any was held.
    pub(super) fn grant(&self) -> bool {
        let mut log = self.log.lock();
        let Some((race, heads)) = log.offers.pop_first() else { return false };
        let lane = log.choose(race, &Vec::from_iter(heads));
        log.grants.insert((race, lane));
        true
    }

    /// An attempt has reached a barrier, so nothing that comes later could have come sooner.
    pub(super) fn settle(&self, attempt: usize) {
        let mut log = self.log.lock();
        let races = log.races.iter_mut().filter(|race| race.attempt == attempt);
        races.for_each(|race| race.gone.clear());
    }
}

impl RunLog {
    fn note(&mut self, gap: Gap) {
        self.gap.get_or_insert(gap);
        self.is_large |= gap == Gap::Large;
    }

    /// Which lane goes next. There must be some `heads`.
    fn choose(&mut self, id: usize, heads: &[(usize, Head)]) -> usize {
        let formality = heads.iter().find(|(_, head)| *head == Head::Formality);
        let (None, Some(race)) = (formality, self.races.get_mut(id)) else {
            return formality.unwrap_or(&heads[0]).0;
        };
        // Left to itself a race stays with its lane, unless that might starve the others for ever.
        let last = race.order.last().copied();
        let mut lanes = heads.iter().map(|&(lane, _)| lane);
        let plain = match self.is_large {
            true => lanes.find(|&lane| Some(lane) > last),
            false => lanes.find(|&lane| Some(lane) == last),
        };
        let plain = plain.unwrap_or(heads[0].0);
        let guide = self.guide.as_mut().filter(|_| !self.is_large);
        let lane = guide.and_then(|guide| guide.choose(id, heads)).unwrap_or(plain);
        race.order.push(lane);
        race.gone.insert(lane);
        if lane != plain {
            race.scripted = race.order.len();
        }
        lane
    }
}

/// A task's part in a race. It numbers its own lanes from 0.
#[derive(Clone)]
pub(crate) struct Race {
    director: Arc<Director>,
    id: usize,
    first_lane: usize,
}

impl Race {
    /// The part of a task that has only this lane.
    pub(crate) fn lane(&self, lane: usize) -> Self {
        Self { first_lane: lane, ..self.clone() }
    }

    pub(crate) fn director(&self) -> &Director {
        &self.director
    }

    fn update(&self, change: impl FnOnce(&mut RaceLog) -> Option<Gap>) {
        let mut log = self.director.log.lock();
        if let Some(gap) = log.races.get_mut(self.id).and_then(change) {
            log.note(gap);
        }
    }

    /// A record or a mark has begun to wait. On threads it might have overtaken what has gone already.
    pub(crate) fn note_waiting(&self, lane: usize) {
        let is_other = |&gone: &usize| gone != self.first_lane + lane;
        self.update(|race| race.gone.iter().any(is_other).then_some(Gap::Overtaking));
    }

    /// Something has gone that was no choice, but that a later mark might have overtaken.
    pub(crate) fn note_gone(&self, lane: usize) {
        self.update(|race| {
            race.gone.insert(self.first_lane + lane);
            None
        });
    }

    /// Nothing that is still to come could have overtaken what has gone.
    pub(crate) fn settle(&self) {
        self.update(|race| {
            race.gone.clear();
            None
        });
    }

    pub(crate) fn record(&self, lane: usize, arrival: Arrival) {
        let lane = self.first_lane + lane;
        self.update(|race| {
            match (race.arrivals.last_mut(), arrival) {
                (_, Arrival::Records(0)) => {}
                (Some((last, Arrival::Records(sum))), Arrival::Records(more)) if *last == lane => {
                    *sum += more;
                }
                _ => race.arrivals.push((lane, arrival)),
            }
            None
        });
    }

    /// Which of the lanes with these `heads` may go now. If that `is_urgent`, one always may.
    pub(crate) fn admit(&self, heads: &[(usize, Head)], is_urgent: bool) -> Option<usize> {
        let heads =
            Vec::from_iter(heads.iter().map(|&(lane, head)| (self.first_lane + lane, head)));
        let mut log = self.director.log.lock();
        let lane = match heads.iter().find(|&&(lane, _)| log.grants.remove(&(self.id, lane))) {
            Some(&(lane, _)) => lane,
            None if heads.is_empty() => return None,
            None if is_urgent || log.is_large => log.choose(self.id, &heads),
            None => {
                log.offers.entry(self.id).or_default().extend(heads);
                return None;
            }
        };
        Some(lane - self.first_lane)
    }
}
