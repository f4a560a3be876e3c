//! Whole jobs in simulation, with and without a fault, against a sequential reference.

#![no_main]

#[allow(dead_code, unused_imports)]
#[path = "../../runtime/tests/random/graph/mod.rs"]
mod graph;

use graph::{Mode, Plan, Scope};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((first, bytes)) = bytes.split_first() {
        let faulty = first % 2 == 1;
        let scope = Scope { mode: Mode::Simulated, max_parallelism: 4, records: 32, faulty };
        graph::check(&Plan::new(bytes, scope));
    }
});
