//! The operators that use time, driven by hand.

mod batches;
mod filling;
mod frontier;
mod generator;
mod halves;
#[cfg(feature = "std")]
mod key_panics;
mod looking_ahead;
mod marks;
mod memory;
mod pausing;
mod routing;
mod support;
mod timers_at_the_end;
mod window_model;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(cases) }
}

proptest! {
    #![proptest_config(seeded(6000))]

    #[test]
    fn windows_agree_with_a_naive_implementation(bytes in prop::collection::vec(any::<u8>(), 0..250)) {
        window_model::check(&bytes);
    }
}
