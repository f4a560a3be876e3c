//! The crate's only source of atomics: the real ones, or loom's under `--cfg loom`.

#[cfg(loom)]
pub(crate) use loom::sync::{
    Arc,
    atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering},
};
#[cfg(not(loom))]
pub(crate) use {
    alloc::sync::Arc,
    core::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering},
};

/// Drops `arc`, and returns its value if that was the last reference.
pub(crate) fn into_inner<T>(arc: Arc<T>) -> Option<T> {
    #[cfg(not(loom))]
    return Arc::into_inner(arc);
    // loom has no `into_inner`. This differs only in who drops the value after a race.
    #[cfg(loom)]
    return Arc::try_unwrap(arc).ok();
}

/// Declares a thread-local with a constant initial value, a form that loom's macro lacks.
#[cfg(feature = "std")]
macro_rules! const_thread_local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr;) => {
        #[cfg(not(loom))]
        std::thread_local!($(#[$doc])* static $name: $type = const { $value });
        #[cfg(loom)]
        loom::thread_local!($(#[$doc])* static $name: $type = $value);
    };
}
#[cfg(feature = "std")]
pub(crate) use const_thread_local;
