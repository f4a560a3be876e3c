//! What the sink allocates, counted on the calling thread.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use catchment_core::CollectingSink;

const LARGEST_SEGMENT: usize = 2 << 20;

thread_local! {
    static LIVE_BYTES: Cell<usize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: it forwards every call to `System`, and the counters do not allocate.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_add(layout.size()));
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get().wrapping_sub(layout.size()));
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
    let kept = LIVE_BYTES.get().wrapping_sub(before).cast_signed();
    kept.try_into().unwrap_or(0)
}

pub(crate) fn allocations_in(work: impl FnOnce()) -> usize {
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

/// Appends batches of these lengths and capacities, and checks the bound after each.
fn assert_compact<T: Clone>(element: T, batches: impl IntoIterator<Item = (usize, usize)>) {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    let (mut held, mut needed) = (0, 0);
    for (len, capacity) in batches {
        held += bytes_kept_by(|| {
            let mut batch = Vec::with_capacity(capacity);
            batch.resize(len, element.clone());
            writer.append(&mut batch);
        });
        needed += len * size_of::<T>();
        assert!(held <= needed + needed / 4 + LARGEST_SEGMENT, "{held} for {needed}");
    }
    assert!(held >= needed);
}

#[test]
fn a_sink_holds_a_quarter_more_than_its_elements_and_one_segment() {
    assert_compact(0_u64, [(4096, 4096); 1000]);
    assert_compact([0_u8; 24], [(1000, 1000); 500]);
    // Batches that tempt it to keep spare capacity, or to abandon segments just begun.
    assert_compact(0_u64, [(150_000, 600_000); 20]);
    assert_compact(0_u64, [(150_000, 150_000), (1, 1)].repeat(20));
    // Elements that fit a segment badly.
    assert_compact([0_u8; 110_000], [(1, 1); 200]);
}

#[test]
fn a_small_sink_is_small() {
    let sink = CollectingSink::new();
    assert!(bytes_kept_by(|| sink.writer().push(1_u64)) < 4096);
}

#[test]
fn an_element_can_be_larger_than_a_segment() {
    let fill = || {
        let sink = CollectingSink::new();
        let mut writer = sink.writer();
        for byte in 1..=3_u8 {
            let kept = bytes_kept_by(|| writer.push([byte; LARGEST_SEGMENT + 1]));
            assert!(kept < LARGEST_SEGMENT + 4096);
        }
        assert!(sink.elements().iter().map(|big| big[LARGEST_SEGMENT]).eq(1..=3));
    };
    let thread = std::thread::Builder::new().stack_size(128 << 20).spawn(fill);
    thread.unwrap().join().unwrap();
}

#[test]
fn pushes_and_batches_allocate_only_segments() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    assert!(allocations_in(|| writer.extend(0..1_000_000_u64)) < 60);

    let mut batch = Vec::with_capacity(4096);
    let allocations = allocations_in(|| {
        for len in [1, 4096, 100].repeat(300) {
            batch.resize(len, 7);
            writer.append(&mut batch);
        }
    });
    assert!(allocations < 20, "{allocations}");
    assert_eq!(sink.len(), 1_000_000 + 300 * 4197);
}

#[test]
fn a_large_batch_and_a_snapshot_are_not_copied() {
    let sink = CollectingSink::new();
    let mut batch = vec![7_u64; 1_000_000];
    let start = batch.as_ptr();
    let mut writer = sink.writer();
    writer.push(6);
    writer.append(&mut batch);
    assert!(batch.is_empty());
    assert_eq!(std::ptr::from_ref(&sink.elements()[1]), start);
}

#[test]
fn counting_allocates_nothing() {
    let sink = CollectingSink::from_iter(0..100_000);
    assert_eq!(allocations_in(|| assert_eq!(sink.len(), 100_000)), 0);
}

#[test]
fn a_loop_of_push_and_take_keeps_nothing_and_does_not_slow_down() {
    let mut sink = CollectingSink::new();
    let mut writer = sink.writer();
    let mut round = |n: u32| {
        writer.push(n);
        sink.extend([n]);
        sink.writer().push(n);
        assert_eq!(sink.take(), [n; 3]);
    };
    let first = allocations_in(|| round(0));
    let kept = bytes_kept_by(|| {
        for n in 1..20_000 {
            assert!(allocations_in(|| round(n)) <= first);
        }
    });
    // The long-lived writer's segment has grown, and nothing else.
    assert!(kept < 20_000 * size_of::<u32>(), "{kept}");
}

#[test]
fn adding_a_lane_costs_the_same_however_many_there_are() {
    let sink = CollectingSink::<u8>::new();
    drop(sink.writer());
    let second = allocations_in(|| drop(sink.writer()));
    (0..1000).for_each(|_| drop(sink.writer()));
    assert!(allocations_in(|| drop(sink.writer())) <= second);
}

#[cfg(all(feature = "std", target_os = "linux"))]
#[test]
fn the_first_of_the_largest_segments_is_aligned_for_a_huge_page() {
    let elements = CollectingSink::from_iter((0..100_000).map(|n| [n; 3])).elements();
    let last: &[[u64; 3]] = elements.slices().last().unwrap();
    assert_eq!(last.as_ptr().addr() % LARGEST_SEGMENT, 0);
}
