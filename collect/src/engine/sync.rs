//! The loom shim: the one place that chooses between the real primitives and loom's.
//!
//! loom's need the feature as well as `--cfg loom`, so that a user's own models do not get them.

#[cfg(all(loom, feature = "loom"))]
use loom as imp;
#[cfg(not(all(loom, feature = "loom")))]
use std as imp;
use std::sync::PoisonError;
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
use std::time;

pub use imp::sync::{Condvar, MutexGuard, atomic};
pub use imp::{thread, thread_local};
// The standard library's clocks panic in a browser.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
use web_time as time;

/// A reading of the monotonic clock.
#[allow(clippy::disallowed_types, reason = "this alias is what the rest uses instead")]
pub type Instant = time::Instant;

/// A reading of the wall clock.
#[allow(clippy::disallowed_types, reason = "this alias is what the rest uses instead")]
pub type SystemTime = time::SystemTime;

/// Whether this is a loom model, in which real time means nothing.
pub const IS_MODEL: bool = cfg!(all(loom, feature = "loom"));

/// A mutex that ignores poisoning: a panic is reported as the job's failure, not again here.
#[derive(Debug, Default)]
pub struct Mutex<T>(imp::sync::Mutex<T>);

impl<T> Mutex<T> {
    /// An unlocked mutex.
    pub fn new(value: T) -> Self {
        Self(imp::sync::Mutex::new(value))
    }

    /// Waits for the lock.
    #[inline]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The value, which nobody else can reach.
    pub fn get_mut(&mut self) -> &mut T {
        self.0.get_mut().unwrap_or_else(PoisonError::into_inner)
    }
}
