//! Allocation under the user's control: reserving, refilling, and running out.

use std::fmt::Debug;
use std::sync::Arc;

use catchment_core::{AllocError, CollectingSink, SinkWriter, Snapshot};

use crate::allocator::{bytes_kept_by, peak_bytes_of, with_allocations, without_allocator};

#[test]
fn reserved_room_takes_pushes_without_the_allocator_whatever_is_cleared() {
    for count in [1, 63, 64, 65, 1000] {
        let sink = CollectingSink::new();
        // Leaves a lane that is partly filled.
        sink.writer().push(0);
        let mut writer = sink.writer();
        writer.try_reserve(count).unwrap();
        sink.clear();
        for n in 0..count {
            assert_eq!(without_allocator(|| writer.push_within_capacity(n)), Ok(()));
            assert_eq!(sink.take(), [n]);
        }
    }
}

#[test]
fn a_full_writer_gives_the_element_back_and_carries_on() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    writer.try_reserve(100).unwrap();
    let refused = without_allocator(|| (0..).find_map(|n| writer.push_within_capacity(n).err()));
    assert_eq!(refused, Some(100_u64));
    writer.push(100);
    assert_eq!(sink.elements(), Vec::from_iter(0..=100));
}

#[test]
fn reserving_too_much_is_an_error() {
    let mut writer = CollectingSink::<u64>::new().writer();
    assert_eq!(writer.try_reserve(usize::MAX).unwrap_err().to_string(), "capacity overflow");
    let refused = with_allocations(0, || writer.try_reserve(1000)).unwrap_err();
    assert_eq!(refused.to_string(), "could not allocate 8000 bytes");
    assert!(writer.try_refiller(usize::MAX).is_err());
}

#[test]
fn reserving_much_before_each_push_wastes_little() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    let kept = bytes_kept_by(|| {
        for n in 0..5000_u64 {
            writer.try_reserve(5000).unwrap();
            writer.push(n);
        }
    });
    assert!(kept < 4 * 5000 * size_of::<u64>(), "{kept}");
}

#[test]
fn a_refilled_writer_runs_for_ever_in_a_few_kibibytes_and_never_calls_the_allocator() {
    let peak = peak_bytes_of(|| {
        let sink = CollectingSink::new();
        let mut writer = sink.writer();
        let mut refiller = writer.try_refiller(8).unwrap();
        for round in 0..20_000_u64 {
            let burst = round..round + round % 9;
            for n in burst.clone() {
                assert_eq!(without_allocator(|| writer.push_within_capacity(n)), Ok(()));
            }
            assert!(sink.take().iter().copied().eq(burst));
            refiller.try_refill().unwrap();
        }
    });
    assert!(peak < 4 << 10, "{peak}");
}

#[test]
fn without_its_sink_a_refilled_writer_still_frees_nothing() {
    let token = Arc::new(());
    let mut writer = CollectingSink::new().writer();
    let mut refiller = writer.try_refiller(2).unwrap();
    for _ in 0..100 {
        let element = Arc::clone(&token);
        assert!(without_allocator(|| writer.push_within_capacity(element)).is_ok());
        refiller.try_refill().unwrap();
        assert!(Arc::strong_count(&token) <= 3);
    }
    drop((writer, refiller));
    assert_eq!(Arc::strong_count(&token), 1);
}

type Element = Box<u32>;

/// A sink of `0..300` in three lanes, and their writers.
fn sink_of_three_lanes() -> (CollectingSink<Element>, [SinkWriter<Element>; 3]) {
    let sink = CollectingSink::new();
    let mut writers = [sink.writer(), sink.writer(), sink.writer()];
    (0..300).for_each(|n| writers[n as usize / 100].push(Box::new(n)));
    (sink, writers)
}

/// Fails each allocation of `operation` in turn, on a sink of `0..300` in three lanes. After each
/// failure the sink must hold just that, and nothing may leak.
fn fail_each_allocation<R: Debug>(
    operation: impl Fn(&CollectingSink<Element>, &mut SinkWriter<Element>) -> Result<R, AllocError>,
) {
    for granted in 0.. {
        let mut has_failed = false;
        let leaked = bytes_kept_by(|| {
            let (sink, mut writers) = sink_of_three_lanes();
            let [first, _, last] = &mut writers;
            has_failed = with_allocations(granted, || operation(&sink, first)).is_err();
            if has_failed {
                last.push(Box::new(300));
                let elements = sink.take().try_into_vec().unwrap();
                assert!(elements.into_iter().map(|n| *n).eq(0..=300), "after {granted}");
            }
        });
        assert_eq!(leaked, 0, "after {granted}");
        if !has_failed {
            assert!(granted > 0, "it never failed");
            return;
        }
    }
}

#[test]
fn each_fallible_form_reports_every_failed_allocation_and_loses_nothing() {
    fail_each_allocation(|_, _| CollectingSink::<Element>::try_new());
    fail_each_allocation(|sink, _| sink.try_writer());
    fail_each_allocation(|sink, _| sink.try_elements());
    fail_each_allocation(|sink, _| sink.try_take());
    fail_each_allocation(|sink, _| sink.cursor().try_read());
    fail_each_allocation(|_, writer| writer.try_reserve(1000));
    fail_each_allocation(|_, writer| writer.try_refiller(1000));
}

#[test]
fn a_snapshot_that_has_no_memory_to_move_into_is_given_back() {
    let mut snapshot = CollectingSink::from_iter((0..300).map(Box::new)).take();
    for granted in 0..2 {
        snapshot = with_allocations(granted, || snapshot.try_into_vec()).unwrap_err();
    }
    let elements = with_allocations(2, || snapshot.try_into_vec()).unwrap();
    assert!(elements.into_iter().map(|n| *n).eq(0..300));
}

#[test]
fn a_sink_that_has_no_memory_to_move_into_gives_its_elements_back() {
    fn assert_all(elements: impl IntoIterator<Item = Element>) {
        assert!(elements.into_iter().map(|n| *n).eq(0..300));
    }
    let uses: [fn(Snapshot<Element>); 6] = [
        drop,
        assert_all,
        |snapshot| assert_all(snapshot.try_into_vec().unwrap()),
        |snapshot| assert_all(snapshot.slice(..).clone()),
        |snapshot| {
            assert_eq!((snapshot.len(), *snapshot[299]), (300, 299));
            assert_all(snapshot.try_into_vec().unwrap());
        },
        |snapshot| {
            let again = with_allocations(0, || snapshot.try_into_vec()).unwrap_err();
            assert_all(again.try_into_vec().unwrap());
        },
    ];
    for use_up in uses {
        let succeeds = |granted| {
            let mut has_succeeded = false;
            let leaked = bytes_kept_by(|| {
                let (sink, _writers) = sink_of_three_lanes();
                let moved = with_allocations(granted, || sink.try_into_vec());
                has_succeeded = moved.map(assert_all).map_err(use_up).is_ok();
            });
            assert_eq!(leaked, 0, "after {granted}");
            has_succeeded
        };
        assert!((0..100).position(succeeds).unwrap() > 2);
    }
}

#[test]
fn a_snapshot_that_was_made_without_memory_never_changes_once_used() {
    let (sink, [.., mut writer]) = sink_of_three_lanes();
    let clone = sink.clone();
    let snapshot = with_allocations(0, || sink.try_into_vec()).unwrap_err();
    assert_eq!(snapshot.len(), 300);
    writer.push(Box::new(300));
    clone.clear();
    assert!(snapshot.iter().map(|n| **n).eq(0..300));
}

#[test]
fn each_failed_refill_can_be_tried_again() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    let mut refiller = writer.try_refiller(1).unwrap();
    assert_eq!(writer.push_within_capacity(1_u64), Ok(()));
    for granted in 0.. {
        if with_allocations(granted, || refiller.try_refill()).is_ok() {
            break;
        }
        assert_eq!(writer.push_within_capacity(2), Err(2));
    }
    assert_eq!(writer.push_within_capacity(2), Ok(()));
    assert_eq!(sink.elements(), [1, 2]);
}

#[test]
fn a_failure_leaves_a_writer_its_room_and_a_cursor_its_place() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    let mut refiller = writer.try_refiller(2).unwrap();
    let mut cursor = sink.cursor();
    writer.push(1_u64);
    assert_eq!(cursor.read(), [1]);

    assert!(with_allocations(1, || writer.try_reserve(1000)).is_err());
    assert!(with_allocations(1, || refiller.try_refill()).is_err());
    assert_eq!(writer.push_within_capacity(2), Ok(()));
    assert_eq!(writer.push_within_capacity(3), Err(3));
    let read = (0..).find_map(|granted| with_allocations(granted, || cursor.try_read()).ok());
    assert_eq!(read.unwrap(), [2]);
}
