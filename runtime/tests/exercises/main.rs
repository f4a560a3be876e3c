//! Four jobs on taxi rides, each followed by its tests. The tasks are those of
//! [Apache Flink's training course](https://github.com/apache/flink-training).
//!
//! A job is a function whose sources and sink are parameters, so a test can feed it by hand.

mod hourly_tips;
mod long_rides;
mod ride_cleansing;
mod rides_and_fares;
#[path = "../support/mod.rs"]
mod support;
mod taxi;

use catchment::Environment;
use catchment::testing::explore;
use support::{DEADLINE, Outcome, within_deadline};

/// Runs a test at parallelism 1, 2 and 4: on threads, and in simulation under 100 seeds.
fn everywhere(test: impl Fn(&Environment) -> Outcome + Send + 'static) {
    within_deadline(move || {
        for parallelism in [1, 2, 4] {
            println!("at parallelism {parallelism}"); // shown if the test fails
            let test = |env: &Environment| {
                test(&env.set_parallelism(parallelism).set_wait_timeout(DEADLINE))
            };
            test(&Environment::new())?;
            explore(100, test);
        }
        Ok(())
    });
}
