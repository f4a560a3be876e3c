//! Small things that every layer needs.

use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Locks a mutex. A panic elsewhere is reported as the job's failure, not again here.
pub(crate) fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value on cache lines of its own, which unlike `CachePadded` can be a trait object.
///
/// One thread builds the parts of all the workers, so without this the state of an operator's
/// subtasks would lie side by side, and each would slow the others with every write.
#[repr(align(128))]
pub(crate) struct Apart<T: ?Sized>(pub(crate) T);

impl<T: ?Sized> Deref for Apart<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> DerefMut for Apart<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

/// A `tracing` event, if that feature is on.
macro_rules! trace {
    ($level:ident, $($event:tt)+) => {
        #[cfg(feature = "tracing")]
        tracing::$level!(target: "catchment", $($event)+);
    };
}
pub(crate) use trace;
