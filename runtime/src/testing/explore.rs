//! Running one test under many schedules.

use std::env;
use std::panic::{AssertUnwindSafe, catch_unwind};

use catchment_collect::engine::panic_message;
use catchment_core::BoxError;

use crate::Environment;

const REPLAY: &str = "CATCHMENT_SEED";

/// Runs `test` in a [simulated](Environment::simulated) environment for each seed in `0..seeds`.
///
/// If the environment variable `CATCHMENT_SEED` is set, it runs that seed alone.
///
/// # Panics
/// At the first seed for which `test` panics or returns an error, with that seed and how to replay
/// it. Also if `seeds` is 0, or `test` executes no job, since nothing would have been tested.
#[track_caller]
pub fn explore(seeds: u64, mut test: impl FnMut(&Environment) -> Result<(), BoxError>) {
    assert!(seeds > 0, "explore needs at least one seed");
    let seeds = match env::var(REPLAY).map(|text| text.parse().map_err(|_| text)) {
        Ok(Ok(seed)) => seed..=seed,
        Ok(Err(text)) => panic!("{REPLAY} must be a whole number, not {text:?}"),
        Err(_) => 0..=seeds - 1,
    };
    for seed in seeds {
        let env = Environment::simulated(seed);
        let message = match catch_unwind(AssertUnwindSafe(|| test(&env))) {
            Ok(Ok(())) if env.lock().last_job.is_some() => continue,
            Ok(Ok(())) => "the test executed no job".to_owned(),
            Ok(Err(error)) => error.to_string(),
            Err(panic) => panic_message(&*panic),
        };
        panic!(
            "the test failed under seed {seed}: {message}\n\
             replay it with {REPLAY}={seed}, or on Environment::simulated({seed})"
        );
    }
}
