//! A heap of 16 KiB that keeps count, and panics if an interrupt handler calls it.

use core::alloc::{GlobalAlloc, Layout};
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use cortex_m::peripheral::SCB;
use cortex_m::peripheral::scb::VectActive;
use embedded_alloc::LlffHeap;

#[global_allocator]
pub static HEAP: Heap =
    Heap { inner: LlffHeap::empty(), allocations: AtomicUsize::new(0), peak: AtomicUsize::new(0) };

/// Only the main loop uses the counters, so they need no ordering.
pub struct Heap {
    inner: LlffHeap,
    allocations: AtomicUsize,
    peak: AtomicUsize,
}

impl Heap {
    /// # Safety
    ///
    /// It is called once, before anything is allocated.
    pub unsafe fn init(&self) {
        let inner = &self.inner;
        // SAFETY: the caller's promise.
        unsafe {
            embedded_alloc::init!(inner, 16 * 1024);
        }
    }

    pub fn used(&self) -> usize {
        self.inner.used()
    }

    pub fn peak(&self) -> usize {
        self.peak.load(Relaxed)
    }

    pub fn allocations(&self) -> usize {
        self.allocations.load(Relaxed)
    }
}

fn refuse_handlers() {
    assert!(SCB::vect_active() == VectActive::ThreadMode, "a handler called the allocator");
}

// SAFETY: it forwards every call to `inner`, and a panic does not unwind on this target.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        refuse_handlers();
        // SAFETY: the caller's promise.
        let block = unsafe { self.inner.alloc(layout) };
        self.allocations.fetch_add(1, Relaxed);
        self.peak.fetch_max(self.used(), Relaxed);
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        refuse_handlers();
        // SAFETY: the caller's promise.
        unsafe { self.inner.dealloc(block, layout) }
    }
}
