//! A steady pipeline allocates nothing, and a finished one keeps nothing.

use catchment_core::chain::Chain;
use catchment_core::time::Watermarks;
use catchment_core::windows::{Assigner, Count, ProcessingTime, Session, Sliding, Tumbling};
use catchment_core::{CollectingSink, OutputTag};

use crate::allocator::{allocations_in, bytes_kept_by, peak_bytes_of};
use crate::{TestClock, ms};

const WARM_UP: i64 = 5_000;
const HEAP: usize = 16 * 1024;

#[derive(Clone, Copy)]
struct Reading {
    sensor: u8,
    millis: i64,
}

/// Five sensors whose readings are somewhat out of order, with pauses, and now and then far late.
fn reading(step: i64) -> Reading {
    let delay = if step % 50 == 49 { 500 } else { step * 7 % 10 };
    Reading { sensor: (step % 5) as u8, millis: step + step / 100 * 100 - delay }
}

#[track_caller]
fn assert_steady<T: Send>(job: impl for<'a> FnOnce(Chain<'a, Reading>) -> Chain<'a, Reading, T>) {
    let clock = TestClock::default();
    let mut results = 0;
    let (mut allocations, mut peak) = (0, 0);
    let run = || {
        let watermarks = Watermarks::bounded_out_of_orderness(ms(3));
        let stamped = Chain::<Reading>::new(&clock).assign_timestamps(|r| r.millis, watermarks);
        let mut pipeline = job(stamped).for_each(|_| results += 1).unwrap();
        let mut feed = |step| {
            clock.set(step + step / 100 * 100);
            pipeline.poll().unwrap();
            pipeline.push(reading(step)).unwrap();
        };
        (0..WARM_UP).for_each(&mut feed);
        allocations = allocations_in(|| (WARM_UP..5 * WARM_UP).for_each(feed));
        pipeline.finish().unwrap();
    };
    let kept = bytes_kept_by(|| peak = peak_bytes_of(run));
    assert!(results > 100, "only {results} results");
    assert_eq!(allocations, 0, "allocations while steady");
    assert!(peak < HEAP, "{peak} bytes at once");
    assert_eq!(kept, 0, "bytes left behind");
}

#[test]
fn stateless_operators() {
    assert_steady(|chain| {
        chain
            .map(|r| r.sensor)
            .filter(|&n| n != 1)
            .flat_map(|n| 0..3 * n)
            .filter_map(|n| n.checked_sub(1))
            .flat_map_into(|n, out| out.extend([n; 3]))
            .process(|n, cx| cx.push(n))
            .with_timestamps()
    });
}

#[test]
fn keyed_state() {
    assert_steady(|chain| chain.key_by(|r| r.sensor).reduce(|_, newer| newer));
}

#[test]
fn timers_of_keys_that_come_and_go() {
    assert_steady(|chain| {
        chain.key_by(|r| r.millis / 4).process_with_timers(
            |_: &mut Option<()>, r, cx| {
                cx.delete_event_time_timer(r.millis + 9);
                cx.register_event_time_timer(r.millis + 10);
                cx.register_processing_time_timer(cx.current_processing_time() + 5);
            },
            |_, timer, cx| cx.push(timer.time),
        )
    });
}

/// Runs a function that folds, one that may share panes and one that buffers, with late records.
#[track_caller]
fn assert_windows_steady(assigner: impl Assigner<Reading> + Copy) {
    const LATE: OutputTag<Reading> = OutputTag::new("late");

    for lateness in [ms(0), ms(15)] {
        assert_steady(|chain| {
            let windows = chain.key_by(|r| r.sensor).window(assigner).allowed_lateness(lateness);
            windows.side_output_late_data(LATE).reduce(|_, newer| newer).side_output(LATE, drop)
        });
        assert_steady(|chain| {
            let windows = chain.key_by(|r| r.sensor).window(assigner).allowed_lateness(lateness);
            windows.drop_late_data().count()
        });
        assert_steady(|chain| {
            let windows = chain.key_by(|r| r.sensor).window(assigner).allowed_lateness(lateness);
            windows.drop_late_data().process(|_, _, records, out| out.push(records.len()))
        });
    }
}

#[test]
fn tumbling_windows() {
    assert_windows_steady(Tumbling::of(ms(20)));
    assert_windows_steady(ProcessingTime(Tumbling::of(ms(20))));
}

#[test]
fn sliding_windows() {
    assert_windows_steady(Sliding::of(ms(30), ms(10)));
    assert_windows_steady(ProcessingTime(Sliding::of(ms(30), ms(10))));
}

#[test]
fn sessions() {
    assert_windows_steady(Session::with_gap(ms(6)));
    assert_windows_steady(ProcessingTime(Session::with_gap(ms(6))));
}

#[test]
fn count_windows() {
    assert_windows_steady(Count::of(7));
    assert_windows_steady(Count::of(7).every(2));
}

#[test]
fn a_long_flat_map_takes_no_memory() {
    let mut total = 0_u64;
    let numbers = Chain::<u64>::new(|| 0).flat_map(|n| 0..n).map(|n| n + 1);
    let mut pipeline = numbers.for_each(|n| total += n).unwrap();
    assert!(peak_bytes_of(|| pipeline.push(100_000).unwrap()) < 256);
    pipeline.finish().unwrap();
    assert_eq!(total, 5_000_050_000);
}

#[test]
fn a_writer_with_room_allocates_nothing() {
    let sink = CollectingSink::new();
    let mut writer = sink.writer();
    writer.try_reserve(1_000).unwrap();
    let mut pipeline = Chain::<u32>::new(|| 0).write_to(writer).unwrap();
    pipeline.push(0).unwrap();
    assert_eq!(allocations_in(|| (1..1_000).for_each(|n| pipeline.push(n).unwrap())), 0);
    assert_eq!(sink.elements(), Vec::from_iter(0..1_000));
}
