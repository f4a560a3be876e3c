//! A stand-in for the crate's `sync` module whose atomics can run a hook before an operation.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic;
pub(crate) use std::sync::{Arc, atomic::Ordering};
#[cfg(feature = "std")]
pub(crate) use std::thread_local as const_thread_local;

type Hook = Box<dyn FnOnce()>;

thread_local! {
    static STEPS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    static HOOK: Cell<Option<Hook>> = const { Cell::new(None) };
}

/// Runs `operation`, with `hook` before its atomic step number `step`. False if it has fewer.
pub(crate) fn interrupt(step: usize, hook: Hook, operation: impl FnOnce()) -> bool {
    HOOK.set(Some(hook));
    STEPS_LEFT.set(Some(step));
    operation();
    STEPS_LEFT.set(None);
    HOOK.take().is_none()
}

pub(crate) struct Stoppable<A>(A);

pub(crate) type AtomicBool = Stoppable<atomic::AtomicBool>;
pub(crate) type AtomicPtr<T> = Stoppable<atomic::AtomicPtr<T>>;
pub(crate) type AtomicUsize = Stoppable<atomic::AtomicUsize>;

impl<A> Stoppable<A> {
    pub(crate) fn new(value: impl Into<A>) -> Self {
        Self(value.into())
    }
}

impl<A> Deref for Stoppable<A> {
    type Target = A;

    fn deref(&self) -> &A {
        let left = STEPS_LEFT.get();
        STEPS_LEFT.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) {
            HOOK.take().expect("it runs once")();
        }
        &self.0
    }
}

pub(crate) fn into_inner<T>(arc: Arc<T>) -> Option<T> {
    Arc::into_inner(arc)
}
