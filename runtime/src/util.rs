//! Small things that every layer needs.

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A value on cache lines of its own.
///
/// One thread builds the parts of all the workers, so without this the state of an operator's
/// subtasks would lie side by side, and each would slow the others with every write. Unlike
/// `CachePadded` it needs no aligned allocation, which is slow enough to show in a simulation.
#[repr(C)]
pub(crate) struct Padded<T> {
    _before: Gap,
    value: T,
    _after: Gap,
}

/// Three cache lines, since a processor also fetches those near the one that it needs. With a gap of
/// one, a job of short batches was a quarter slower on two cores.
type Gap = MaybeUninit<[u8; 192]>;

impl<T> Padded<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { _before: Gap::uninit(), value, _after: Gap::uninit() }
    }
}

impl<T: Default> Default for Padded<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T> Deref for Padded<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for Padded<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

impl<T: fmt::Debug> fmt::Debug for Padded<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// The lesser of two limits, where `None` is no limit.
pub(crate) fn earlier<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).min()
}

/// Runs code whose panic must not stop the caller, and that nobody is left to report to. The
/// panic hook still prints it.
pub(crate) fn ignoring_panic(code: impl FnOnce()) {
    let _printed = catch_unwind(AssertUnwindSafe(code));
}

/// Has an error name the file that it is about.
#[cfg(feature = "checkpoints")]
pub(crate) fn in_file(path: &std::path::Path) -> impl FnOnce(std::io::Error) -> std::io::Error {
    move |error| std::io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}

/// A `tracing` event, if that feature is on. A subscriber that panics does not harm the job.
macro_rules! trace {
    ($level:ident, $($event:tt)+) => {
        #[cfg(feature = "tracing")]
        $crate::util::ignoring_panic(|| tracing::$level!(target: "catchment", $($event)+));
    };
}
pub(crate) use trace;
