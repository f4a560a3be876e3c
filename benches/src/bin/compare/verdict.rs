//! Judging the figures, run by run.

use catchment_benches::{Check, Target, Unit};

use crate::measure::{Measured, Score, Spread};

/// How a check came out.
pub(crate) struct Verdict {
    pub(crate) ratio: String,
    pub(crate) target: String,
    /// Whether the median ratio meets the target.
    pub(crate) is_met: bool,
    pub(crate) runs_met: usize,
    pub(crate) runs: usize,
}

impl Verdict {
    pub(crate) fn in_words(&self) -> String {
        let Self { runs_met, runs, .. } = *self;
        match self.is_met {
            true if runs_met == runs => "met".to_owned(),
            true => format!("met in {runs_met} of {runs} runs"),
            false if runs_met == 0 => "**missed**".to_owned(),
            false => format!("**missed** in {} of {runs} runs", runs - runs_met),
        }
    }
}

/// A bound on a ratio, a rate or a time.
#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

impl Measured<'_> {
    /// A verdict for each check whose contenders all ran. A wrong result meets no target.
    pub(crate) fn verdicts(&self) -> Vec<Verdict> {
        self.workload.checks.iter().filter_map(|check| self.judge(check)).collect()
    }

    fn judge(&self, check: &Check) -> Option<Verdict> {
        let subject = self.score(check.subject)?;
        let over = |a: &Score<'_>, b: &Score<'_>| {
            Vec::from_iter(a.costs().zip(b.costs()).map(|(a, b)| a / b))
        };
        // The words before and after the ratio, and the ratio in each run.
        let (before, after, ratios, bound) = match check.target {
            Target::Faster(factor, rivals) => {
                let rival = self.best(rivals)?;
                let after = format!("as fast as {}", rival.contender.name);
                ("", after, over(rival, subject), Bound::AtLeast(factor))
            }
            Target::Within(factor, rivals) => {
                let rival = self.best(rivals)?;
                let after = format!("the cost of {}", rival.contender.name);
                ("", after, over(subject, rival), Bound::AtMost(factor))
            }
            Target::Adds { factor, base, rival } => {
                let (base, unit) = (self.score(base)?, self.score(rival)?);
                let pairs = over(subject, unit).into_iter().zip(over(base, unit));
                let added = pairs.map(|(with, without)| with - without).collect();
                ("adds ", rival.to_owned(), added, Bound::AtMost(factor))
            }
            Target::Rate(least) => {
                let Unit::Each(count, _) = self.workload.unit else { return None };
                let rates = subject.costs().map(|cost| count as f64 / cost).collect();
                ("", "a second".to_owned(), rates, Bound::AtLeast(least))
            }
            Target::Under(most) => {
                let times = subject.costs().map(|cost| cost * 1e3).collect();
                ("", String::new(), times, Bound::AtMost(most.as_secs_f64() * 1e3))
            }
        };

        let (decimals, times) = match check.target {
            Target::Rate(_) => (0, ""),
            Target::Under(_) => (2, " ms"),
            _ => (2, "×"),
        };
        let Spread { least, median, most } = Spread::of(ratios.iter().copied());
        let mut ratio = format!("{before}{median:.decimals$}{times} {after}").trim_end().to_owned();
        if ratios.len() > 1 {
            ratio += &format!(" ({least:.decimals$} to {most:.decimals$})");
        }
        if check.subject != "catchment" {
            ratio = format!("{}: {ratio}", check.subject);
        }
        let meets = |ratio: f64| match bound {
            _ if subject.different.is_some() => false,
            Bound::AtLeast(least) => ratio >= least,
            Bound::AtMost(most) => ratio <= most,
        };
        Some(Verdict {
            ratio,
            target: match bound {
                Bound::AtLeast(least) => format!("at least {least}{times}"),
                Bound::AtMost(most) => format!("at most {most}{times}"),
            },
            is_met: meets(median),
            runs_met: ratios.iter().filter(|&&ratio| meets(ratio)).count(),
            runs: ratios.len(),
        })
    }

    fn best(&self, rivals: &[&str]) -> Option<&Score<'_>> {
        let scores: Option<Vec<_>> = rivals.iter().map(|name| self.score(name)).collect();
        scores?.into_iter().min_by(|a, b| a.median(0).total_cmp(&b.median(0)))
    }
}
