//! Small things that every layer needs.

use std::ops::{Deref, DerefMut};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// A value on cache lines of its own, which unlike `CachePadded` can be a trait object.
///
/// One thread builds the parts of all the workers, so without this the state of an operator's
/// subtasks would lie side by side, and each would slow the others with every write.
#[repr(align(128))]
pub(crate) struct CacheAligned<T: ?Sized>(pub(crate) T);

impl<T: ?Sized> Deref for CacheAligned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> DerefMut for CacheAligned<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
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

/// A `tracing` event, if that feature is on. A subscriber that panics does not harm the job.
macro_rules! trace {
    ($level:ident, $($event:tt)+) => {
        #[cfg(feature = "tracing")]
        $crate::util::ignoring_panic(|| tracing::$level!(target: "catchment", $($event)+));
    };
}
pub(crate) use trace;
