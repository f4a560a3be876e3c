//! Random jobs that crash, fail, and resume at other parallelisms give what their references give.

use std::fmt::Debug;

use crate::common::recovery::Ordeal;
use crate::common::{Mode, Scope};
use crate::seeds::{SMALL, bytes, scaled, seeds};
use crate::{chain, graph, with_deadline};

/// With fewer jobs, as when one seed is run again, their shares say little.
const ENOUGH_JOBS: usize = 100;

fn check_jobs<P: Debug + 'static>(
    count: usize,
    mode: Mode,
    decode: fn(&[u8], Scope) -> P,
    check: fn(&P, u64) -> Ordeal,
) {
    with_deadline(move |announce| {
        let mut ordeals = Vec::new();
        for seed in seeds().take(scaled(count)) {
            let plan = decode(&bytes(seed), Scope { mode, ..SMALL });
            announce.send(format!("job {seed}: {plan:?}")).unwrap();
            ordeals.push(check(&plan, seed));
        }
        let expect = |percent: usize, what: &str, test: fn(&Ordeal) -> bool| {
            let (met, jobs) = (ordeals.iter().copied().filter(test).count(), ordeals.len());
            println!("{met} of {jobs} jobs {what}");
            assert!(jobs < ENOUGH_JOBS || met * 100 >= jobs * percent, "too few {what}");
        };
        expect(50, "restarted", |ordeal| ordeal.restarted);
        expect(10, "had a failure in user code", |ordeal| ordeal.failed);
        // How far threads get before they are suspended is up to the machine.
        if mode != Mode::Threads {
            expect(15, "restarted with keys", |ordeal| ordeal.restarted_with_keys);
            expect(15, "changed parallelism with keys", |ordeal| ordeal.rescaled_with_keys);
            expect(1, "did so with a window in halves", |ordeal| ordeal.rescaled_with_halves);
            expect(1, "did so with subtasks that take turns", |ordeal| ordeal.rescaled_with_turns);
        }
    });
}

fn check_graphs(count: usize, mode: Mode) {
    check_jobs(count, mode, graph::Plan::new, graph::check_recovery);
}

fn check_chains(count: usize, mode: Mode) {
    check_jobs(count, mode, chain::Plan::new, chain::check_recovery);
}

#[test]
fn graphs_recover_from_crashes() {
    check_graphs(200, Mode::Simulated);
}

#[test]
fn chains_recover_from_crashes() {
    check_chains(200, Mode::Simulated);
}

#[test]
fn graphs_recover_from_failures_on_threads() {
    check_graphs(100, Mode::Threads);
}

#[test]
fn chains_recover_from_failures_on_threads() {
    check_chains(100, Mode::Threads);
}

#[test]
fn jobs_recover_from_failures_inline() {
    check_graphs(50, Mode::Inline);
    check_chains(50, Mode::Inline);
}
