//! Counts what one job allocates, whatever other tests do meanwhile.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};
use std::thread;

use catchment::{DataStream, Environment};

/// The counters are read only after the job has ended, so no order among them matters.
#[derive(Default)]
struct Meter {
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

/// Runs the job that ends in `results`, which must have some, and loses no record as late.
pub(crate) fn measure<T: Send + 'static>(results: DataStream<T>) -> Usage {
    let meter: &Meter = Box::leak(Box::default());
    KEPT.lock().unwrap().push(meter);
    let env: Environment = results.environment().clone();
    env.set_thread_spawner(move |job_thread| {
        thread::Builder::new().spawn(move || {
            METER.set(Some(meter));
            job_thread.run();
        })
    });
    results.for_each(drop);
    METER.set(Some(meter));
    let result = env.execute().unwrap();
    METER.set(None);
    assert_eq!(result.late_records, 0);
    assert_ne!(result.operators.last().unwrap().records_in, 0);
    Usage { peak_bytes: meter.peak.load(Relaxed), allocations: meter.allocations.load(Relaxed) }
}

/// Keeps the meters reachable, so that a leak checker has nothing to say about them.
static KEPT: std::sync::Mutex<Vec<&Meter>> = std::sync::Mutex::new(Vec::new());
