//! From a run that fails to one that fails with few switches between inputs.

use std::iter;

use fastrand::Rng;

use super::schedule::{Orders, Run, Schedule, Test};
use crate::driver::{Arrival, Cue, Guide, Head, RaceLog};

/// The budget is in runs and steps, and not in time, so that a failure shrinks alike everywhere.
const MOST_RUNS: usize = 2_000;
const MOST_STEPS: usize = 500_000;

/// A run with more records and marks in its races is too large to direct one by one.
const MOST_ARRIVALS: usize = 10_000;

/// How many seeds are tried for a failure that the order of arrival alone does not bring back.
const OTHER_SEEDS: u64 = 200;

/// Gives a failed run with no more switches than `failed`.
pub(super) fn shrink(failed: Run, test: &mut Test<'_>) -> Run {
    let mut shrinker = Shrinker { test, runs: 0, steps: 0 };
    if failed.schedule.orders.is_some() {
        return shrinker.simplify(failed);
    }
    let arrivals = failed.log.races.iter().flat_map(|race| &race.arrivals);
    let size: usize = arrivals.map(|(_, arrival)| arrival.count()).sum();
    if failed.switches() == 0 || size > MOST_ARRIVALS {
        return failed;
    }
    let shrunk = shrinker.direct(&failed).map(|directed| shrinker.simplify(directed));
    shrunk.filter(|shrunk| shrunk.switches() <= failed.switches()).unwrap_or(failed)
}

impl Run {
    /// How often a receiver went from one sender to another.
    pub(super) fn switches(&self) -> usize {
        let switches = |race: &RaceLog| {
            let lanes = Vec::from_iter(race.telling_arrivals().map(|(lane, _)| lane));
            lanes.windows(2).filter(|pair| pair[0] != pair[1]).count()
        };
        self.log.races.iter().map(switches).sum()
    }

    /// Of two runs with as many switches, that with the shorter script is the simpler.
    fn complexity(&self) -> (usize, usize) {
        (self.switches(), self.log.races.iter().map(|race| race.scripted).sum())
    }

    fn whole_orders(&self) -> Orders {
        self.log.races.iter().map(|race| race.order.clone()).enumerate().collect()
    }
}

impl RaceLog {
    /// Its arrivals, without the ends of streams where nothing can tell when those came.
    pub(super) fn telling_arrivals(&self) -> impl Iterator<Item = (usize, Arrival)> {
        const END: Arrival = Arrival::Watermark(i64::MAX);
        let arrivals = self.arrivals.iter().copied();
        let has_marks = arrivals.clone().any(|(_, it)| !matches!(it, Arrival::Records(_) | END));
        arrivals.filter(move |&(_, arrival)| has_marks || arrival != END)
    }

    fn cues(&self) -> Vec<Cue> {
        let cues = self.telling_arrivals().flat_map(|(lane, arrival)| {
            let head =
                if matches!(arrival, Arrival::Records(_)) { Head::Record } else { Head::Mark };
            iter::repeat_n(Cue { lane, brings: Some(head) }, arrival.count())
        });
        cues.collect()
    }
}

struct Shrinker<'a, 'b> {
    test: &'a mut Test<'b>,
    runs: usize,
    steps: usize,
}

impl Shrinker<'_, '_> {
    fn has_budget(&self) -> bool {
        self.runs < MOST_RUNS && self.steps < MOST_STEPS
    }

    /// Gives the run if there is budget for it, and it fails.
    fn attempt(&mut self, run: impl FnOnce(&mut Test<'_>) -> Run) -> Option<Run> {
        let run = self.has_budget().then(|| run(self.test))?;
        self.runs += 1;
        self.steps += run.log.steps;
        run.failure.is_some().then_some(run)
    }

    /// Finds a directed run that fails, as a seeded one has. That is the one with the same orders of
    /// arrival, unless the failure also needs a crash, a lookup or the end of a batch at some point.
    fn direct(&mut self, seeded: &Run) -> Option<Run> {
        let races = &seeded.log.races;
        let same = || Guide::Script(races.iter().map(RaceLog::cues).enumerate().collect());
        let mut attempt = |seed, varies_batches, guide| {
            let schedule = Schedule { seed, varies_batches, orders: None };
            self.attempt(|test| schedule.run_guided(Some(guide), test))
        };
        attempt(seeded.schedule.seed, false, same()).or_else(|| {
            (0..OTHER_SEEDS).find_map(|seed| {
                let guide = if seed % 4 < 2 { same() } else { Guide::Random(Rng::with_seed(seed)) };
                attempt(seed, seed % 2 == 0, guide)
            })
        })
    }

    fn simplify(&mut self, mut best: Run) -> Run {
        self.improve(&mut best, Orders::new());
        loop {
            let before = best.complexity();
            for race in 0..best.log.races.len() {
                self.simplify_race(&mut best, race);
            }
            if best.complexity() == before {
                return best;
            }
        }
    }

    fn simplify_race(&mut self, best: &mut Run, race: usize) {
        // An edit that helps is tried again, since other stretches have moved into its place.
        let mut number = 0;
        while self.has_budget() {
            let mut orders = best.whole_orders();
            let Some(order) = orders.get_mut(&race) else { return };
            let Some(edited) = edits(order).nth(number).map(|edit| edit.apply(order)) else {
                return;
            };
            *order = edited;
            number += usize::from(!self.improve(best, orders));
        }
    }

    /// Replaces `best` if the run with these orders fails too and is simpler, and says whether it did.
    fn improve(&mut self, best: &mut Run, orders: Orders) -> bool {
        let schedule = Schedule { orders: Some(orders), ..best.schedule };
        let run = self.attempt(|test| schedule.run(test));
        run.filter(|run| run.complexity() < best.complexity()).map(|run| *best = run).is_some()
    }
}

/// A change to the order of one race, in terms of its *stretches* from one lane.
#[derive(Clone, Copy)]
enum Edit {
    /// Leaves out all but so many, after which each lane goes on while it can.
    Keep(usize),
    /// Brings together those of each lane among so many, from this one on.
    Group {
        start: usize,
        len: usize,
    },
    Move {
        from: usize,
        to: usize,
    },
}

/// The edits that may spare a switch, the boldest first.
fn edits(order: &[usize]) -> impl Iterator<Item = Edit> + use<> {
    let lanes = Vec::from_iter(order.chunk_by(usize::eq).map(|stretch| stretch[0]));
    let count = lanes.len();
    let lens = iter::successors(Some(count), |len| Some(len / 2)).take_while(|&len| len > 2);
    let groups = lens
        .flat_map(move |len| (0..count).step_by(len).map(move |start| Edit::Group { start, len }));
    let moves = (0..count).flat_map(move |from| {
        let is_same = |&other: &usize| lanes[other] == lanes[from];
        let (earlier, later) = ((0..from).rfind(is_same), (from + 1..count).find(is_same));
        let (first, last) = ((0..from).find(is_same), (from + 1..count).rfind(is_same));
        let (first, last) = (first.filter(|_| first != earlier), last.filter(|_| last != later));
        let places = [earlier, later, first, last];
        places.into_iter().flatten().map(move |to| Edit::Move { from, to })
    });
    let keeps = [0, 1, count / 2].into_iter().filter(move |&kept| kept + 1 < count);
    keeps.map(Edit::Keep).chain(groups).chain(moves)
}

impl Edit {
    fn apply(self, order: &[usize]) -> Vec<usize> {
        let mut stretches = Vec::from_iter(order.chunk_by(usize::eq));
        match self {
            Self::Keep(count) => stretches.truncate(count),
            Self::Group { start, len } => {
                let end = stretches.len().min(start + len);
                let part = &mut stretches[start..end];
                let lanes = Vec::from_iter(part.iter().map(|stretch| stretch[0]));
                part.sort_by_key(|stretch| lanes.iter().position(|&lane| lane == stretch[0]));
            }
            Self::Move { from, to } => {
                let stretch = stretches.remove(from);
                stretches.insert(to, stretch);
            }
        }
        stretches.concat()
    }
}
