//! Counts what one job allocates, whatever other tests do meanwhile.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::thread;

use catchment::Environment;

/// The counters guard no data, so no order among them matters.
#[derive(Default)]
pub(crate) struct Meter {
    live: AtomicIsize,
    peak: AtomicIsize,
    allocations: AtomicUsize,
}

thread_local! {
    static METER: Cell<Option<&'static Meter>> = const { Cell::new(None) };
}

struct Metered;

// SAFETY: `System` does the work, and counting allocates nothing.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if let Some(meter) = METER.get() {
            let size = layout.size().cast_signed();
            meter.peak.fetch_max(meter.live.fetch_add(size, Relaxed) + size, Relaxed);
            meter.allocations.fetch_add(1, Relaxed);
        }
        // SAFETY: the caller owes `System` the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        METER.get().map(|meter| meter.live.fetch_sub(layout.size().cast_signed(), Relaxed));
        // SAFETY: the caller owes `System` the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Metered = Metered;

#[derive(Debug)]
pub(crate) struct Usage {
    pub(crate) peak_bytes: isize,
    pub(crate) allocations: usize,
}

impl Meter {
    /// Counts, from now on, what this thread and the threads of `env`'s jobs allocate.
    pub(crate) fn start(env: &Environment) -> &'static Self {
        METER.set(None);
        let meter: &Self = Box::leak(Box::default());
        KEPT.lock().unwrap().push(meter);
        env.set_thread_spawner(move |job_thread| {
            thread::Builder::new().spawn(move || {
                METER.set(Some(meter));
                job_thread.run();
            })
        });
        METER.set(Some(meter));
        meter
    }

    pub(crate) fn usage(&self) -> Usage {
        Usage { peak_bytes: self.peak.load(Relaxed), allocations: self.allocations.load(Relaxed) }
    }
}

/// Keeps the meters reachable, so that a leak checker has nothing to say about them.
static KEPT: std::sync::Mutex<Vec<&Meter>> = std::sync::Mutex::new(Vec::new());
