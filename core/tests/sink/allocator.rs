//! An allocator that counts each thread's calls, and can be told to refuse them.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
    static PEAK_BYTES: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static FREES: Cell<usize> = const { Cell::new(0) };
    /// The count of allocations from which they are refused.
    static REFUSE_FROM: Cell<usize> = const { Cell::new(usize::MAX) };
    static ON_ALLOCATION: Cell<Option<fn()>> = const { Cell::new(None) };
}

struct Counting;

// SAFETY: it forwards every call to `System` or refuses it, and the counters do not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if ALLOCATIONS.get() >= REFUSE_FROM.get() {
            return ptr::null_mut();
        }
        if let Some(hook) = ON_ALLOCATION.take() {
            hook();
            ON_ALLOCATION.set(Some(hook));
        }
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add_unsigned(layout.size()));
        PEAK_BYTES.set(PEAK_BYTES.get().max(LIVE_BYTES.get()));
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub_unsigned(layout.size()));
        FREES.set(FREES.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The bytes that `work` allocates and does not free.
pub(crate) fn bytes_kept_by(work: impl FnOnce()) -> usize {
    let before = LIVE_BYTES.get();
    work();
    LIVE_BYTES.get().wrapping_sub(before).try_into().unwrap_or(0)
}

/// The most bytes that `work` has allocated at once.
pub(crate) fn peak_bytes_of(work: impl FnOnce()) -> usize {
    let before = LIVE_BYTES.get();
    PEAK_BYTES.set(before);
    work();
    PEAK_BYTES.get().abs_diff(before)
}

pub(crate) fn allocations_in(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

/// Runs `work`, which must neither allocate nor free.
#[track_caller]
pub(crate) fn without_allocator<R>(work: impl FnOnce() -> R) -> R {
    let before = ALLOCATIONS.get() + FREES.get();
    let result = work();
    assert_eq!(ALLOCATIONS.get() + FREES.get(), before, "it called the allocator");
    result
}

/// Runs `work` with only so many allocations to be had.
pub(crate) fn with_allocations<R>(granted: usize, work: impl FnOnce() -> R) -> R {
    REFUSE_FROM.set(ALLOCATIONS.get() + granted);
    let result = work();
    REFUSE_FROM.set(usize::MAX);
    result
}

/// Runs `work`, with `hook` before each allocation but the hook's own.
#[cfg(feature = "std")]
pub(crate) fn with_hook(hook: fn(), work: impl FnOnce()) {
    ON_ALLOCATION.set(Some(hook));
    work();
    ON_ALLOCATION.set(None);
}
