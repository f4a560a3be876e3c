//! Whole jobs in simulation: graphs against a sequential reference and chains against parallelism 1,
//! each with and without a fault or with crashes, and scripts against a model.

#![no_main]
#![allow(dead_code, unused_imports)]

#[path = "../../runtime/tests/random/chain/mod.rs"]
mod chain;
#[path = "../../runtime/tests/random/common/mod.rs"]
mod common;
#[path = "../../runtime/tests/random/graph/mod.rs"]
mod graph;
#[path = "../../runtime/tests/random/script/mod.rs"]
mod script;

use common::{Mode, Scope};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Some((first, bytes)) = bytes.split_first() {
        let faulty = first % 2 == 1;
        let scope = Scope { mode: Mode::Simulated, max_parallelism: 4, records: 32, faulty };
        let seed = bytes.last().map_or(0, |&last| u64::from(last));
        match first / 2 % 6 {
            4 => _ = graph::check_recovery(&graph::Plan::new(bytes, scope), seed),
            5 => _ = chain::check_recovery(&chain::Plan::new(bytes, scope), seed),
            0 => _ = graph::check(&graph::Plan::new(bytes, scope)),
            1 => script::check(&script::Plan::new(bytes, scope)),
            _ => _ = chain::check(&chain::Plan::new(bytes, scope)),
        }
    }
});
