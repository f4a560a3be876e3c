//! A stand-in for the crate's `sync` module whose atomics can run a hook before an operation.

pub(crate) use std::alloc::{alloc, dealloc};
use std::cell::Cell;
use std::ops::Deref;
use std::sync::atomic;
pub(crate) use std::sync::atomic::Ordering;
#[cfg(feature = "std")]
pub(crate) use std::thread_local as const_thread_local;

pub(crate) const IS_MODEL: bool = false;

type Hook = Box<dyn FnOnce()>;

thread_local! {
    static STEPS_LEFT: Cell<Option<usize>> = const { Cell::new(None) };
    static STEPS: Cell<usize> = const { Cell::new(0) };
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

/// How many atomic steps `operation` takes on this thread.
pub(crate) fn steps_of(operation: impl FnOnce()) -> usize {
    let before = STEPS.get();
    operation();
    STEPS.get() - before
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
        STEPS.set(STEPS.get() + 1);
        let left = STEPS_LEFT.get();
        STEPS_LEFT.set(left.and_then(|left| left.checked_sub(1)));
        if left == Some(0) {
            HOOK.take().expect("it runs once")();
        }
        &self.0
    }
}

pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(value.into())
    }

    pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
        read(self.0.get())
    }

    pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
        write(self.0.get())
    }
}
