//! Running one test under every order of arrival.

use std::fmt;

use catchment_core::BoxError;

use super::Counterexample;
use super::explore::{replayed, schedule_from_variable};
use super::schedule::{Schedule, Test};
use super::shrink::shrink;
use crate::Environment;
use crate::driver::{Branch, Gap, Guide};

/// How much [`explore_all`] has tried. It prints as a sentence, with the reason if that was not all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Coverage {
    orders: u64,
    gap: Option<Gap>,
}

impl Coverage {
    /// How many orders the test has passed under.
    pub fn orders(&self) -> u64 {
        self.orders
    }

    /// Whether those were all the orders of arrival that the job can have.
    pub fn is_complete(&self) -> bool {
        self.gap.is_none()
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { orders, gap } = self;
        let Some(gap) = gap else { return write!(f, "covered every order of arrival: {orders}") };
        let reason = match gap {
            Gap::Limit => "that is the limit",
            Gap::Large => "the job is too large, or endless",
            Gap::Overtaking => {
                "more came after a wait that was no barrier, and could have overtaken"
            }
            Gap::Sharing => {
                "timing decides which subtask gets a record; call `key_by` or `rebalance`"
            }
            Gap::Folding => "timing decides what a window folds before its exchange",
            Gap::Lookups => "lookups may be answered in any order",
            Gap::Checkpoints => "checkpoints and crashes may come at any point",
            Gap::Failure => "a job failed, which cuts its streams short at any point",
            Gap::SharedSink => "several streams end in one sink; make them a `union`",
            Gap::Unrepeatable => "the test does not do the same each time",
        };
        write!(f, "covered only some orders of arrival: {orders}, since {reason}")
    }
}

/// Runs `test` once for each order in which records and watermarks can arrive at the operators and
/// sinks of its jobs, `limit` times at most, and says whether that covered them all.
///
/// ```
/// # use catchment::testing::{assert_that, explore_all};
/// let coverage = explore_all(1_000, |env| {
///     let both = env.from_data([1, 2, 3]).union(env.from_data([4, 5, 6]));
///     assert_that(both.execute_and_collect()?.try_to_vec()?).equals_per_key(|&n| n < 4, 1..=6);
///     Ok(())
/// })?;
/// assert!(coverage.is_complete(), "{coverage}");
/// assert_eq!(coverage.orders(), 20);
/// # Ok::<(), catchment::BoxError>(())
/// ```
///
/// If `CATCHMENT_SEED` is set, it runs that schedule alone.
///
/// # Errors
/// At the first order under which `test` panics, returns an error or executes no job, shrunk as by
/// [`explore`](super::explore).
///
/// # Panics
/// If `limit` is 0, or `CATCHMENT_SEED` is no schedule.
#[track_caller]
pub fn explore_all(
    limit: u64,
    mut test: impl FnMut(&Environment) -> Result<(), BoxError>,
) -> Result<Coverage, Counterexample> {
    assert!(limit > 0, "explore_all needs a limit of at least one order");
    match schedule_from_variable() {
        Some(one) => {
            replayed(&one, &mut test).map(|()| Coverage { orders: 1, gap: Some(Gap::Limit) })
        }
        None => search(limit, &mut test),
    }
}

/// Walks the tree of choices depth first.
fn search(limit: u64, test: &mut Test<'_>) -> Result<Coverage, Counterexample> {
    let (mut path, mut gap) = (Vec::new(), None);
    for orders in 1..=limit {
        let run = Schedule::seeded(0).run_guided(Some(Guide::path(path)), test);
        if let Some(message) = run.failure.clone() {
            let found = format!("in order {orders}");
            return Err(Counterexample::new(&found, &message, &shrink(run, test)));
        }
        let Some(Guide::Path { branches, passed, has_strayed }) = run.log.guide else {
            unreachable!("a run gives its guide back");
        };
        let is_unrepeatable = has_strayed || passed < branches.len();
        gap = gap.or(run.log.gap).or(is_unrepeatable.then_some(Gap::Unrepeatable));
        let Some(next) = next_path(branches) else { return Ok(Coverage { orders, gap }) };
        path = next;
    }
    Ok(Coverage { orders: limit, gap: gap.or(Some(Gap::Limit)) })
}

fn next_path(mut branches: Vec<Branch>) -> Option<Vec<Branch>> {
    let last = branches.iter().rposition(|branch| branch.taken + 1 < branch.count)?;
    branches.truncate(last + 1);
    branches[last].taken += 1;
    Some(branches)
}
