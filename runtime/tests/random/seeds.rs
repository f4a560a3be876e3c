//! Seeded runs of random jobs. `CATCHMENT_SEED=n` runs only job `n` of each test, and
//! `CATCHMENT_SCALE=x` runs `x` times as many jobs.

use std::fmt::Debug;
use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::common::{Mode, Scope};
use crate::with_deadline;

pub(crate) const MODES: [Mode; 3] = [Mode::Threads, Mode::Inline, Mode::Simulated];
pub(crate) const SMALL: Scope =
    Scope { mode: Mode::Threads, max_parallelism: 8, records: 64, faulty: false };

fn setting<T: FromStr<Err: Debug>>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|text| text.parse().expect(name))
}

pub(crate) fn scaled(count: usize) -> usize {
    (count as f64 * setting("CATCHMENT_SCALE").unwrap_or(1.0)).ceil() as usize
}

pub(crate) fn seeds() -> RangeInclusive<u64> {
    setting("CATCHMENT_SEED").map_or(0..=u64::MAX, |seed| seed..=seed)
}

pub(crate) fn bytes(seed: u64) -> [u8; 512] {
    let mut bytes = [0; 512];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

/// Decodes and checks a plan for each of `count` seeds.
pub(crate) fn check_plans<P: Debug + 'static, R: 'static>(
    count: usize,
    decode: fn(&[u8], Scope) -> P,
    check: fn(&P) -> R,
    scope: impl Fn(u64) -> Scope + Send + 'static,
) {
    with_deadline(move |announce| {
        for seed in seeds().take(scaled(count)) {
            let plan = decode(&bytes(seed), scope(seed));
            announce.send(format!("job {seed}: {plan:?}")).unwrap();
            check(&plan);
        }
    });
}
