//! Running one test under many schedules.

use std::env;

use catchment_core::BoxError;

use super::Counterexample;
use super::schedule::{Schedule, Test, failure_of};
use super::shrink::shrink;
use crate::Environment;

pub(super) const REPLAY: &str = "CATCHMENT_SEED";

/// Runs `test` in a [simulated](Environment::simulated) environment for each seed in `0..seeds`.
///
/// When it fails, it is run some more times, to find a schedule that fails with few switches between
/// inputs. If the environment variable `CATCHMENT_SEED` is set, to a seed or to the line of such a
/// schedule, it runs that alone.
///
/// # Panics
/// At the first seed for which `test` panics or returns an error, with the [`Counterexample`]. Also if
/// `seeds` is 0, or `test` executes no job, since nothing would have been tested.
#[track_caller]
pub fn explore(seeds: u64, test: impl FnMut(&Environment) -> Result<(), BoxError>) {
    if let Err(counterexample) = try_explore(seeds, test) {
        panic!("{counterexample}");
    }
}

/// Like [`explore`], but returns the failure, for a property test to go on with.
///
/// ```
/// # use catchment::testing::{assert_that, try_explore};
/// let found = try_explore(100, |env| {
///     let both = env.from_data([1, 2]).union(env.from_data([3]));
///     assert_that(both.execute_and_collect()?.try_to_vec()?).equals([1, 2, 3]);
///     Ok(())
/// });
/// assert_eq!(found.unwrap_err().switches(), 1);
/// ```
///
/// # Errors
/// At the first seed for which `test` panics, returns an error or executes no job.
///
/// # Panics
/// If `seeds` is 0, or `CATCHMENT_SEED` is no schedule.
#[track_caller]
pub fn try_explore(
    seeds: u64,
    mut test: impl FnMut(&Environment) -> Result<(), BoxError>,
) -> Result<(), Counterexample> {
    assert!(seeds > 0, "explore needs at least one seed");
    match schedule_from_variable() {
        Some(schedule) => replayed(&schedule, &mut test),
        None => try_seeds(seeds, &mut test),
    }
}

/// Runs `test` under one schedule: a seed, or the line that a [`Counterexample`] gives.
///
/// A line holds for the job that it was found with, in the same version of this library.
///
/// # Panics
/// As [`explore`] does, and if `schedule` is none.
#[track_caller]
pub fn replay(schedule: &str, mut test: impl FnMut(&Environment) -> Result<(), BoxError>) {
    if let Err(counterexample) = replayed(&parse("the schedule", schedule), &mut test) {
        panic!("{counterexample}");
    }
}

fn try_seeds(seeds: u64, test: &mut Test<'_>) -> Result<(), Counterexample> {
    for seed in 0..seeds {
        let Some(message) = failure_of(test, &Environment::simulated(seed)) else { continue };
        // Nothing was recorded, so the seed is run again.
        let watched = Schedule::seeded(seed).run(test);
        let run = if watched.failure.is_some() { shrink(watched, test) } else { watched };
        return Err(Counterexample::new(&format!("under seed {seed}"), &message, &run));
    }
    Ok(())
}

pub(super) fn replayed(schedule: &Schedule, test: &mut Test<'_>) -> Result<(), Counterexample> {
    let run = schedule.run(test);
    let Some(message) = &run.failure else { return Ok(()) };
    let kind = if schedule.orders.is_some() { "schedule" } else { "seed" };
    Err(Counterexample::new(&format!("under {kind} {schedule}"), message, &run))
}

#[track_caller]
pub(super) fn schedule_from_variable() -> Option<Schedule> {
    Some(parse(REPLAY, &env::var(REPLAY).ok()?))
}

#[track_caller]
fn parse(what: &str, line: &str) -> Schedule {
    let Some(schedule) = Schedule::parse(line) else {
        panic!("{what} must be a whole number or the line that a failure gave, not {line:?}");
    };
    schedule
}
