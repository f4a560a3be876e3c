//! What the integration tests share.

#![allow(dead_code, reason = "each test binary uses some of it")]

use std::panic::resume_unwind;
use std::process::Command;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};
use std::{env, thread};

use catchment::testing::explore;
use catchment::{BoxError, Environment};

pub(crate) type Outcome = Result<(), BoxError>;

/// Far longer than any test takes, even under a sanitizer on a busy machine.
pub(crate) const DEADLINE: Duration = Duration::from_secs(60);

/// Runs a test on a thread of its own, and fails if it returns an error or hangs.
pub(crate) fn within_deadline(test: impl FnOnce() -> Outcome + Send + 'static) {
    let (running, done) = channel::<()>();
    let thread = thread::spawn(move || {
        let _running = running;
        test()
    });
    assert_eq!(done.recv_timeout(DEADLINE), Err(RecvTimeoutError::Disconnected), "the test hung");
    thread.join().unwrap_or_else(|panic| resume_unwind(panic)).unwrap();
}

/// Runs a test on threads, inline, and in simulation under some seeds.
pub(crate) fn on_every_engine(test: impl Fn(&Environment) -> Outcome + Send + 'static) {
    within_deadline(move || {
        for env in [Environment::new(), Environment::inline()] {
            test(&env.set_wait_timeout(DEADLINE))?;
        }
        explore(8, |env| test(&env.set_wait_timeout(DEADLINE)));
        Ok(())
    });
}

/// Yields until another thread has made `condition` true.
pub(crate) fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < DEADLINE, "the condition never came true");
        thread::yield_now();
    }
}

pub(crate) fn sorted<T: Ord>(mut records: Vec<T>) -> Vec<T> {
    records.sort();
    records
}

/// The message with which `code` panics.
pub(crate) fn panic_message<R>(code: impl FnOnce() -> R) -> String {
    let Err(panic) = std::panic::catch_unwind(std::panic::AssertUnwindSafe(code)) else {
        panic!("it did not panic");
    };
    let text = panic.downcast_ref::<&str>().map(|text| text.to_string());
    text.unwrap_or_else(|| panic.downcast_ref::<String>().expect("a message").clone())
}

/// Runs one test of this binary in another process, where [`is_child`] is true.
pub(crate) fn child(test: &str) -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command.args([test, "--exact", "--nocapture", "--quiet"]).env("CATCHMENT_TEST_CHILD", "1");
    command
}

pub(crate) fn is_child() -> bool {
    env::var_os("CATCHMENT_TEST_CHILD").is_some()
}
