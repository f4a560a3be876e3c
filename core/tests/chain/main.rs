//! The chain, as firmware uses it. The `catchment` crate's tests compare it with the runtime.

#[allow(dead_code, reason = "the sink's tests use the rest")]
#[path = "../sink/allocator.rs"]
mod allocator;
mod clock;
mod errors;
mod memory;

use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use catchment_core::time::Clock;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

#[derive(Default)]
struct TestClock(AtomicI64);

impl TestClock {
    fn set(&self, millis: i64) {
        self.0.store(millis, Relaxed);
    }
}

impl Clock for &TestClock {
    fn now(&self) -> i64 {
        self.0.load(Relaxed)
    }
}
