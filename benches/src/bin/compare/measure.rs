//! Running a workload's contenders in turn.

use std::time::{Duration, Instant};

use catchment_benches::{Contender, Sample, Workload};
use catchment_peers::digest::Digest;

/// Rounds go on while any of these pairs of a count and a time is still out of reach. The runs share
/// the time.
const BUDGETS: [(u32, Duration); 3] =
    [(3, Duration::MAX), (7, Duration::from_secs(4)), (501, Duration::from_millis(500))];

/// Where there are several runs, a contender that takes longer than this is timed once in each.
const SLOW: Duration = Duration::from_millis(500);

/// A virtual machine may hand memory back to its host once it has been free for a while, and is
/// then slow to get it again. So a quick contender that has waited this long for a slow one first
/// runs once more untimed, and no figure depends on who else is in the comparison.
const COOLING: Duration = Duration::from_secs(1);

/// How often to measure.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// Passes through the whole list of workloads.
    pub(crate) runs: u32,
    /// Timings of each contender in a run, if the user has a say.
    pub(crate) rounds: Option<u32>,
}

pub(crate) struct Measured<'a> {
    pub(crate) workload: &'a Workload,
    /// The first result of the first contender that does all the work.
    pub(crate) expected: Option<Digest>,
    pub(crate) scores: Vec<Score<'a>>,
}

pub(crate) struct Score<'a> {
    pub(crate) contender: &'a Contender,
    /// For each run, the median of each figure.
    runs: Vec<Vec<f64>>,
    /// A result that was not the expected one.
    pub(crate) different: Option<Digest>,
}

/// The median and the extremes of some figures.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spread {
    pub(crate) least: f64,
    pub(crate) median: f64,
    pub(crate) most: f64,
}

impl Spread {
    pub(crate) fn of(figures: impl Iterator<Item = f64>) -> Self {
        let mut figures = Vec::from_iter(figures);
        figures.sort_by(f64::total_cmp);
        let last = figures.len() - 1;
        let median = figures[last / 2].midpoint(figures[last.div_ceil(2)]);
        Self { least: figures[0], median, most: figures[last] }
    }
}

impl Score<'_> {
    /// The first figure, run by run.
    pub(crate) fn costs(&self) -> impl Iterator<Item = f64> {
        self.runs.iter().map(|figures| figures[0])
    }

    /// The median of a figure over the runs.
    pub(crate) fn median(&self, figure: usize) -> f64 {
        Spread::of(self.runs.iter().map(|figures| figures[figure])).median
    }
}

impl<'a> Measured<'a> {
    pub(crate) fn new(workload: &'a Workload) -> Self {
        let score = |contender| Score { contender, runs: Vec::new(), different: None };
        Self { workload, expected: None, scores: workload.contenders.iter().map(score).collect() }
    }

    /// Measures one more run, and checks all its results.
    pub(crate) fn run(&mut self, effort: Effort) {
        (self.workload.prepare)();
        let all = take_turns(&self.workload.contenders, effort);
        for (score, samples) in self.scores.iter_mut().zip(all) {
            // The first sample only warms up, unless it is the only one.
            let timed = &samples[usize::from(samples.len() > 1)..];
            let median = |figure| Spread::of(timed.iter().map(|s| s.figures[figure])).median;
            score.runs.push((0..timed[0].figures.len()).map(median).collect());
            if !score.contender.is_partial {
                let expected = *self.expected.get_or_insert(samples[0].digest);
                let mut digests = samples.iter().map(|sample| sample.digest);
                score.different = score.different.or(digests.find(|digest| *digest != expected));
            }
        }
    }

    pub(crate) fn score(&self, name: &str) -> Option<&Score<'_>> {
        self.scores.iter().find(|score| score.contender.name == name)
    }

    /// The contenders whose results differ for no known reason.
    pub(crate) fn unexplained(&self) -> impl Iterator<Item = String> {
        let wrong = |s: &&Score<'_>| s.different.is_some() && s.contender.known_fault.is_none();
        let name = |s: &Score<'_>| format!("{} in {}", s.contender.name, self.workload.name);
        self.scores.iter().filter(wrong).map(name)
    }
}

/// Runs every contender once in each round, and lets another go first each time.
fn take_turns(contenders: &[Contender], Effort { runs, rounds }: Effort) -> Vec<Vec<Sample>> {
    let mut last_runs = vec![None; contenders.len()];
    let mut run = |index: usize| {
        let has_cooled =
            |(start, end): (Instant, Instant)| end - start < COOLING && end.elapsed() > COOLING;
        if last_runs[index].is_some_and(has_cooled) {
            (contenders[index].run)();
        }
        let (start, sample) = (Instant::now(), (contenders[index].run)());
        last_runs[index] = Some((start, Instant::now()));
        sample
    };

    let (mut samples, mut repeated) = (Vec::new(), Vec::new());
    for index in 0..contenders.len() {
        let start = Instant::now();
        samples.push(vec![run(index)]);
        if runs == 1 || rounds.is_some() || start.elapsed() < SLOW {
            repeated.push(index);
        }
    }
    let start = Instant::now();
    let wanted = |&round: &u32| match rounds {
        Some(rounds) => round < rounds,
        None => BUDGETS.iter().any(|&(count, time)| round < count && start.elapsed() < time / runs),
    };
    for round in (0..).take_while(wanted) {
        for turn in 0..repeated.len() {
            let index = repeated[(round as usize + turn) % repeated.len()];
            samples[index].push(run(index));
        }
    }
    samples
}
