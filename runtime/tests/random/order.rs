//! Jobs whose answers depend on order give the same at any parallelism.

use crate::chain::{self, Plan};
use crate::common::{Mode, Scope};
use crate::seeds::{MODES, SMALL, check_plans};

fn check_chains(count: usize, scope: impl Fn(u64) -> Scope + Send + 'static) {
    check_plans(count, Plan::new, chain::check, scope);
}

#[test]
fn chains_match_parallelism_one_on_threads() {
    check_chains(200, |_| SMALL);
}

#[test]
fn chains_match_parallelism_one_inline() {
    check_chains(150, |_| Scope { mode: Mode::Inline, ..SMALL });
}

#[test]
fn chains_match_parallelism_one_in_simulation() {
    check_chains(400, |_| Scope { mode: Mode::Simulated, ..SMALL });
}

#[test]
fn faults_leave_each_key_a_prefix() {
    check_chains(900, |seed| Scope { mode: MODES[seed as usize % 3], faulty: true, ..SMALL });
}

/// Long enough for full batches and turns, and for faults while queues are full.
#[test]
#[ignore = "slow: scripts/random-jobs runs it"]
fn long_chains_match_parallelism_one() {
    let scope = Scope { max_parallelism: 12, records: 10_000, ..SMALL };
    check_chains(90, move |seed| Scope {
        mode: MODES[seed as usize % 3],
        faulty: seed % 5 == 0,
        ..scope
    });
}
