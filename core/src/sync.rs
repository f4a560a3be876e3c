//! The crate's only source of atomics: the processor's, portable-atomic's, or loom's.
//!
//! loom takes the feature as well as `--cfg loom`, which a program may pass for models of its own.

#[cfg(not(any(target_has_atomic = "ptr", feature = "portable-atomic")))]
compile_error!("this target has no compare-and-swap: turn on the feature `portable-atomic`");

#[cfg(all(loom, feature = "loom"))]
pub(crate) use model::*;
#[cfg(not(all(loom, feature = "loom")))]
pub(crate) use real::*;

#[cfg(not(all(loom, feature = "loom")))]
mod real {
    pub(crate) use alloc::alloc::{alloc, dealloc};
    pub(crate) use core::sync::atomic::Ordering;
    #[cfg(not(feature = "portable-atomic"))]
    pub(crate) use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};

    #[cfg(feature = "portable-atomic")]
    pub(crate) use portable_atomic::{AtomicBool, AtomicPtr, AtomicUsize};

    /// Whether sizes shrink, so that tiny models cross a boundary.
    pub(crate) const IS_MODEL: bool = false;

    /// `core`'s cell, with loom's interface.
    pub(crate) struct UnsafeCell<T>(core::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(core::cell::UnsafeCell::new(value))
        }

        #[inline]
        pub(crate) fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline]
        pub(crate) fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }

    /// Declares a thread-local with a constant initial value, a form that loom's macro lacks.
    #[cfg(feature = "std")]
    macro_rules! const_thread_local {
        ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
            std::thread_local!($(#[$doc])* static $name: $type = const { $value });
        };
    }
    #[cfg(feature = "std")]
    pub(crate) use const_thread_local;
}

#[cfg(all(loom, feature = "loom"))]
mod model {
    pub(crate) use loom::alloc::{alloc, dealloc};
    pub(crate) use loom::cell::UnsafeCell;
    pub(crate) use loom::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
    pub(crate) use loom::thread_local as const_thread_local;

    pub(crate) const IS_MODEL: bool = true;
}
