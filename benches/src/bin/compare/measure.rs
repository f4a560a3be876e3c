//! Running a workload's contenders in turn, and judging the medians.

use std::time::{Duration, Instant};

use catchment_benches::{Check, Contender, Sample, Target, Unit, Workload};
use catchment_peers::digest::Digest;

/// Rounds go on while any of these pairs of a count and a time is still out of reach.
const BUDGETS: [(u32, Duration); 3] =
    [(3, Duration::MAX), (7, Duration::from_secs(4)), (501, Duration::from_millis(500))];

/// A virtual machine may hand memory back to its host once it has been free for a while, and is
/// then slow to get it again. So a quick contender that has waited this long for a slow one first
/// runs once more untimed, and no figure depends on who else is in the comparison.
const COOLING: Duration = Duration::from_secs(1);

pub(crate) struct Measured<'a> {
    pub(crate) workload: &'a Workload,
    /// The result of the first contender's first run.
    pub(crate) expected: Digest,
    pub(crate) scores: Vec<Score<'a>>,
}

pub(crate) struct Score<'a> {
    pub(crate) contender: &'a Contender,
    pub(crate) medians: Vec<f64>,
    /// A result that was not the expected one.
    pub(crate) different: Option<Digest>,
}

/// How a check came out.
pub(crate) struct Verdict {
    pub(crate) ratio: String,
    pub(crate) target: String,
    pub(crate) met: bool,
}

/// Runs every contender once in each round, and lets another go first each time. The first round
/// only warms up, though its results are checked too.
pub(crate) fn measure(workload: &Workload, rounds: Option<u32>) -> Measured<'_> {
    let contenders = &workload.contenders;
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
    let mut samples: Vec<Vec<Sample>> =
        (0..contenders.len()).map(|index| vec![run(index)]).collect();
    let start = Instant::now();
    let wanted = |&round: &u32| match rounds {
        Some(rounds) => round < rounds,
        None => BUDGETS.iter().any(|&(count, time)| round < count && start.elapsed() < time),
    };
    for round in (0..).take_while(wanted) {
        for turn in 0..contenders.len() {
            let index = (round as usize + turn) % contenders.len();
            samples[index].push(run(index));
        }
    }

    let expected = samples[0][0].digest;
    let scores = contenders.iter().zip(samples).map(|(contender, samples)| Score {
        contender,
        medians: (0..samples[0].figures.len())
            .map(|figure| median(samples[1..].iter().map(|s| s.figures[figure]).collect()))
            .collect(),
        different: samples
            .iter()
            .map(|sample| sample.digest)
            .find(|digest| *digest != expected && !contender.is_partial),
    });
    Measured { workload, expected, scores: scores.collect() }
}

fn median(mut figures: Vec<f64>) -> f64 {
    figures.sort_by(f64::total_cmp);
    figures[(figures.len() - 1) / 2].midpoint(figures[figures.len() / 2])
}

impl Measured<'_> {
    pub(crate) fn score(&self, name: &str) -> Option<&Score<'_>> {
        self.scores.iter().find(|score| score.contender.name == name)
    }

    /// A verdict for each check whose contenders all ran. A wrong result meets no target.
    pub(crate) fn verdicts(&self) -> Vec<Verdict> {
        self.workload.checks.iter().filter_map(|check| self.judge(check)).collect()
    }

    fn judge(&self, check: &Check) -> Option<Verdict> {
        let subject = self.score(check.subject)?;
        let own = subject.medians[0];
        let (ratio, target, met) = match check.target {
            Target::Faster(factor, rivals) => {
                let (rival, cost) = self.best(rivals)?;
                let ratio = format!("{:.2}× as fast as {rival}", cost / own);
                (ratio, format!("at least {factor}×"), cost / own >= factor)
            }
            Target::Within(factor, rivals) => {
                let (rival, cost) = self.best(rivals)?;
                let ratio = format!("{:.2}× the cost of {rival}", own / cost);
                (ratio, format!("at most {factor}×"), own / cost <= factor)
            }
            Target::Adds { factor, base, rival } => {
                let times = (own - self.best(&[base])?.1) / self.best(&[rival])?.1;
                (format!("adds {times:.2}× {rival}"), format!("at most {factor}×"), times <= factor)
            }
            Target::Rate(least) => {
                let Unit::Each(count, _) = self.workload.unit else { return None };
                let rate = count as f64 / own;
                (format!("{rate:.0} a second"), format!("at least {least}"), rate >= least)
            }
        };
        let ratio = match check.subject {
            "catchment" => ratio,
            subject => format!("{subject}: {ratio}"),
        };
        Some(Verdict { ratio, target, met: met && subject.different.is_none() })
    }

    fn best(&self, rivals: &[&'static str]) -> Option<(&'static str, f64)> {
        let costs = rivals.iter().map(|&name| Some((name, self.score(name)?.medians[0])));
        costs.collect::<Option<Vec<_>>>()?.into_iter().min_by(|a, b| a.1.total_cmp(&b.1))
    }

    /// The contenders whose results differ for no known reason.
    pub(crate) fn unexplained(&self) -> impl Iterator<Item = String> {
        let wrong = |s: &&Score<'_>| s.different.is_some() && s.contender.known_fault.is_none();
        let name = |s: &Score<'_>| format!("{} in {}", s.contender.name, self.workload.name);
        self.scores.iter().filter(wrong).map(name)
    }
}
