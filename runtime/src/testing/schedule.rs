//! One run of a test, and the line that names it.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::{fmt, iter};

use catchment_collect::engine::panic_message;
use catchment_core::BoxError;

use crate::Environment;
use crate::driver::{Cue, Director, Guide, RunLog};

/// More records in a row than a run can direct.
const LONGEST_RUN: usize = 1 << 16;

pub(super) type Test<'a> = dyn FnMut(&Environment) -> Result<(), BoxError> + 'a;

/// By race, the lane of each record or mark in turn.
pub(super) type Orders = BTreeMap<usize, Vec<usize>>;

/// All that decides a run. As a line it is a seed alone, or such as `7:0=1x3.0/2=1`: race 0 takes
/// three from lane 1 and then one from lane 0, and race 2 begins with lane 1. A `-` stands for
/// no races, and a `b` after the seed lets that vary the batches.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Schedule {
    pub(super) seed: u64,
    pub(super) varies_batches: bool,
    /// `None` if the seed decides these too.
    pub(super) orders: Option<Orders>,
}

/// What came of a run that had a director.
pub(super) struct Run {
    /// What replays it.
    pub(super) schedule: Schedule,
    pub(super) failure: Option<String>,
    pub(super) log: RunLog,
}

/// Runs a test, and says why it failed if it did.
pub(super) fn failure_of(test: &mut Test<'_>, env: &Environment) -> Option<String> {
    match catch_unwind(AssertUnwindSafe(|| test(env))) {
        Ok(Ok(())) if env.lock().last_job.is_some() => None,
        Ok(Ok(())) => Some("the test executed no job".to_owned()),
        Ok(Err(error)) => Some(error.to_string()),
        Err(panic) => Some(panic_message(&*panic)),
    }
}

impl Schedule {
    pub(super) fn seeded(seed: u64) -> Self {
        Self { seed, varies_batches: false, orders: None }
    }

    pub(super) fn run(&self, test: &mut Test<'_>) -> Run {
        let cues = |order: &[usize]| order.iter().map(|&lane| Cue { lane, brings: None }).collect();
        let script =
            |orders: &Orders| orders.iter().map(|(&id, order)| (id, cues(order))).collect();
        self.run_guided(self.orders.as_ref().map(script).map(Guide::Script), test)
    }

    /// Like `run`, but `guide` decides the orders.
    pub(super) fn run_guided(&self, guide: Option<Guide>, test: &mut Test<'_>) -> Run {
        let director = Director::new(guide, self.varies_batches);
        let env = Environment::simulated(self.seed);
        env.set(|settings| settings.director = Some(director.clone()));
        let failure = failure_of(test, &env);
        let log = director.take_log();
        let scripted = log.races.iter().enumerate().filter(|(_, race)| race.scripted > 0);
        let orders = scripted.map(|(id, race)| (id, race.order[..race.scripted].to_vec()));
        let orders = director.holds.then(|| orders.collect());
        Run { schedule: Self { orders, ..*self }, failure, log }
    }

    pub(super) fn parse(line: &str) -> Option<Self> {
        let Some((seed, races)) = line.split_once(':') else {
            return line.parse().ok().map(Self::seeded);
        };
        let races = races.split('/').filter(|race| *race != "-");
        Some(Self {
            seed: seed.strip_suffix('b').unwrap_or(seed).parse().ok()?,
            varies_batches: seed.ends_with('b'),
            orders: Some(races.map(parse_race).collect::<Option<_>>()?),
        })
    }
}

fn parse_race(text: &str) -> Option<(usize, Vec<usize>)> {
    let (id, runs) = text.split_once('=')?;
    let mut order = Vec::new();
    for run in runs.split('.') {
        let (lane, count) = run.split_once('x').unwrap_or((run, "1"));
        let count = count.parse().ok().filter(|&count| count <= LONGEST_RUN)?;
        order.extend(iter::repeat_n(lane.parse::<usize>().ok()?, count));
    }
    Some((id.parse().ok()?, order))
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(orders) = &self.orders else { return write!(f, "{}", self.seed) };
        let show_run = |run: &[usize]| match run.len() {
            1 => run[0].to_string(),
            count => format!("{}x{count}", run[0]),
        };
        let show_race = |(id, order): (&usize, &Vec<usize>)| {
            format!("{id}={}", Vec::from_iter(order.chunk_by(usize::eq).map(show_run)).join("."))
        };
        let races = Vec::from_iter(orders.iter().map(show_race)).join("/");
        let races = if races.is_empty() { "-" } else { &races };
        write!(f, "{}{}:{races}", self.seed, if self.varies_batches { "b" } else { "" })
    }
}
