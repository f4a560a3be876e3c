//! What the loom models share. They drive the shipped crates, built on loom's atomics:
//!
//! ```text
//! RUSTFLAGS="--cfg loom" cargo test -p loom-tests --release
//! ```

#![cfg(loom)]

/// Runs `scenario` under every schedule with at most `preemptions` forced switches of thread.
///
/// `LOOM_MAX_PREEMPTIONS` overrides the bound.
pub fn model(preemptions: usize, scenario: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.max_branches = 10_000;
    builder.check(scenario);
}
