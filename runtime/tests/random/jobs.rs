//! Random graphs give what a sequential reference gives, and faults end them cleanly.

use std::collections::BTreeSet;

use crate::common::{Fault, Mode, Scope};
use crate::graph::{self, Plan};
use crate::seeds::{MODES, SMALL, bytes, check_plans, scaled, seeds};
use crate::with_deadline;

/// Enough faults for one to strike at every site, whatever the threads' timing.
const ENOUGH_FAULTS: usize = 1_000;

fn plan(seed: u64, scope: Scope) -> Plan {
    Plan::new(&bytes(seed), scope)
}

fn check_jobs(count: usize, scope: impl Fn(u64) -> Scope + Send + 'static) {
    check_plans(count, Plan::new, graph::check, scope);
}

#[test]
fn graphs_match_the_reference_on_threads() {
    check_jobs(150, |_| SMALL);
}

#[test]
fn graphs_match_the_reference_inline() {
    check_jobs(100, |_| Scope { mode: Mode::Inline, ..SMALL });
}

#[test]
fn graphs_match_the_reference_in_simulation() {
    check_jobs(200, |_| Scope { mode: Mode::Simulated, ..SMALL });
}

/// Long enough for full batches, full default outputs, and sources that pause for each other.
#[test]
#[ignore = "slow: scripts/random-jobs runs it"]
fn long_streams_match_the_reference() {
    check_jobs(60, |seed| Scope { mode: MODES[seed as usize % 3], records: 100_000, ..SMALL });
}

/// Runs jobs until a fault has struck in `count` of them, and checks that one did at every site.
fn check_faults(count: usize, max_parallelism: usize) {
    with_deadline(move |announce| {
        let (mut struck, mut widths, mut jobs) = (Vec::new(), BTreeSet::new(), 0);
        let count = scaled(count);
        for seed in seeds() {
            let mode = [Mode::Threads, MODES[seed as usize / 2 % 3]][seed as usize % 2];
            let plan = plan(seed, Scope { mode, max_parallelism, faulty: true, ..SMALL });
            announce.send(format!("job {seed}: {plan:?}")).unwrap();
            jobs += 1;
            if let Some(fault) = graph::check(&plan) {
                struck.push((fault.site, fault.action));
                widths.insert(plan.engine.parallelism);
            }
            if struck.len() == count {
                let times = |kind| struck.iter().filter(|&&other| other == kind).count();
                let kinds = Fault::kinds();
                for &(site, _) in kinds.iter().filter(|_| count >= ENOUGH_FAULTS) {
                    assert!(struck.iter().any(|kind| kind.0 == site), "none struck at {site:?}");
                }
                return println!(
                    "{count} faults struck in {jobs} jobs, at {} parallelisms; \
                     the rarest of {} kinds struck {} times",
                    widths.len(),
                    kinds.len(),
                    kinds.iter().copied().map(times).min().unwrap_or(0),
                );
            }
        }
    });
}

/// A reader and a barrier, on two threads, take turns at an inline job. About once in a thousand
/// runs the reader does the last work while the barrier is about to sleep.
#[test]
fn a_barrier_returns_when_another_thread_does_the_last_work() {
    with_deadline(|announce| {
        let scope = Scope { mode: Mode::Inline, max_parallelism: 64, faulty: true, ..SMALL };
        let plan = plan(71_655, scope);
        assert!(format!("{plan:?}").contains("reading: Concurrent, finale: Some"), "{plan:?}");
        for run in 0..scaled(4000) {
            announce.send(format!("run {run}")).unwrap();
            graph::check(&plan);
        }
    });
}

#[test]
fn faults_end_jobs_cleanly() {
    check_faults(ENOUGH_FAULTS, 8);
}

#[test]
#[ignore = "slow: scripts/random-jobs runs it"]
fn twenty_thousand_faults_end_jobs_cleanly() {
    check_faults(20_000, 64);
}
