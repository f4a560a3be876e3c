//! The source of processing time.

use core::task::Waker;

/// The source of a job's processing time. Any `Fn() -> i64` is one.
pub trait Clock: Send + Sync {
    /// The time in milliseconds. It must never fall.
    fn now(&self) -> i64;

    /// Asks to be woken when the clock next jumps ahead.
    ///
    /// A worker that waits for a timer sleeps for the real time that is left, so a clock that
    /// follows real time need not implement this.
    fn wake_on_jump(&self, waker: &Waker) {
        let _ = waker;
    }
}

impl<F: Fn() -> i64 + Send + Sync> Clock for F {
    fn now(&self) -> i64 {
        self()
    }
}
