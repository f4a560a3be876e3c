//! What the sink allocates, counted on the calling thread.

use catchment_core::CollectingSink;

use crate::allocator::{allocations_in, bytes_kept_by, peak_bytes_of};

const LARGEST_SEGMENT: usize = 2 << 20;
/// Whether the largest segments may be mapped, where the counting allocator does not see them.
const MAPS_SEGMENTS: bool = cfg!(all(feature = "std", target_os = "linux"));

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
    assert!(held >= needed || MAPS_SEGMENTS);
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
fn a_change_of_writer_does_not_cost_the_room_of_a_huge_element() {
    const SIZE: usize = 800_000;
    let fill = || {
        let sink = CollectingSink::new();
        let kept = bytes_kept_by(|| (0..30).for_each(|_| sink.writer().push([0_u8; SIZE])));
        assert!(kept <= 30 * SIZE * 5 / 4 + LARGEST_SEGMENT, "{kept}");
    };
    let thread = std::thread::Builder::new().stack_size(128 << 20).spawn(fill);
    thread.unwrap().join().unwrap();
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
    assert!(allocations_in(|| writer.extend(0..1_000_000_u64)) < 70);

    let mut batch = Vec::with_capacity(4096);
    let allocations = allocations_in(|| {
        for len in [1, 4096, 100].repeat(300) {
            batch.resize(len, 7);
            writer.append(&mut batch);
        }
    });
    assert!(allocations < 25, "{allocations}");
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
fn counting_and_closing_allocate_nothing_even_on_a_new_thread() {
    let sink = CollectingSink::from_iter(0..100_000);
    let count = move || {
        let count_and_close = || {
            assert_eq!(sink.len(), 100_000);
            sink.close();
        };
        assert_eq!(allocations_in(count_and_close), 0);
    };
    std::thread::spawn(count).join().unwrap();
}

#[test]
fn a_loop_of_pushing_and_draining_fits_a_few_kibibytes() {
    let peak = peak_bytes_of(|| {
        let sink = CollectingSink::new();
        let mut writer = sink.writer();
        for n in 0..50_000_u64 {
            writer.push(n);
            assert_eq!(sink.take(), [n]);
        }
    });
    assert!(peak < 4 << 10, "{peak}");
}

#[test]
fn so_does_one_with_every_kind_of_writer() {
    let peak = peak_bytes_of(|| {
        let mut sink = CollectingSink::new();
        let mut writer = sink.writer();
        for n in 0..20_000_u64 {
            writer.append(&mut vec![n]);
            sink.extend([n]);
            sink.writer().push(n);
            assert_eq!(sink.take(), [n; 3]);
        }
    });
    assert!(peak < 10 << 10, "{peak}");
}

#[test]
fn segments_shrink_again_once_a_sink_is_drained() {
    let sink = CollectingSink::new();
    let kept = bytes_kept_by(|| {
        let mut writer = sink.writer();
        writer.extend(0..10_000_u64);
        for n in 0..10_000 {
            sink.clear();
            writer.push(n);
        }
    });
    assert!(kept < 4096, "{kept}");
}

#[test]
fn writers_that_wrote_nothing_leave_nothing() {
    let sink = CollectingSink::<u64>::new();
    let churn = || {
        let mut writers = [sink.writer(), sink.writer(), sink.writer()];
        writers[1].try_reserve(100).unwrap();
    };
    (0..10).for_each(|_| churn());
    assert_eq!(bytes_kept_by(|| (0..20_000).for_each(|_| churn())), 0);
}

#[test]
fn hundreds_of_writers_at_a_time_reuse_the_lanes_of_finished_ones() {
    let sink = CollectingSink::<u64>::new();
    let burst = || drop(Vec::from_iter((0..500).map(|_| sink.writer())));
    burst();
    assert_eq!(bytes_kept_by(|| (0..20).for_each(|_| burst())), 0);
}

#[test]
fn writers_that_finish_in_any_order_leave_few_lanes_and_keep_their_order() {
    let sink = CollectingSink::new();
    let mut writers = Vec::new();
    let at_first = bytes_kept_by(|| writers.extend((0..500).map(|_| sink.writer())));
    let mut replace = |n: usize| writers[n.pow(2) % 1009 % 500] = sink.writer();
    let later = bytes_kept_by(|| (0..20_000).for_each(&mut replace));
    assert!(later < at_first / 2, "{later} more than {at_first}");

    for n in 0..2000 {
        writers[n * 7 % 500] = sink.writer();
        writers[n * 7 % 500].push(n);
    }
    assert_eq!(sink.take().try_into_vec().unwrap(), Vec::from_iter(0..2000));
}

#[test]
fn short_lived_writers_share_segments() {
    let sink = CollectingSink::new();
    let kept = bytes_kept_by(|| (0..20_000_u64).for_each(|n| sink.writer().push(n)));
    assert!(kept < 20_000 * 40, "{kept}");
    assert_eq!(sink.take(), Vec::from_iter(0..20_000));
}

#[test]
fn a_clear_leaves_nothing_of_finished_writers() {
    let sink = CollectingSink::new();
    let kept = bytes_kept_by(|| {
        let mut writers = Vec::from_iter((0..1000).map(|_| sink.writer()));
        writers.iter_mut().step_by(2).for_each(|writer| writer.push(1));
        drop(writers);
        sink.clear();
    });
    assert_eq!(kept, 0);
}

#[test]
fn adding_a_lane_costs_the_same_however_many_there_are() {
    let sink = CollectingSink::<u8>::new();
    let mut writers = Vec::with_capacity(1002);
    let first = allocations_in(|| writers.push(sink.writer()));
    writers.extend((0..1000).map(|_| sink.writer()));
    assert_eq!(allocations_in(|| writers.push(sink.writer())), first);
}
