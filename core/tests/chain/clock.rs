//! Processing time: what fires when, and how long firmware may sleep.

use std::sync::Mutex;
use std::sync::atomic::AtomicI64;
use std::sync::atomic::Ordering::Relaxed;

use catchment_core::CollectingSink;
use catchment_core::chain::{Chain, Pipeline};
use catchment_core::time::{Timed, Watermarks};
use catchment_core::windows::{ProcessingTime, Sliding, Tumbling};

use crate::{TestClock, ms};

#[test]
fn sleeping_until_each_next_timer_fires_every_stage_on_time() {
    let clock = TestClock::default();
    let fired = CollectingSink::new();
    let mut pipeline = Chain::<i64>::new(&clock)
        .key_by(|&delay| delay)
        .process_with_timers(
            |_: &mut Option<()>, delay, cx| cx.register_processing_time_timer(delay),
            |_, timer, cx| cx.push(timer.time),
        )
        .window_all(ProcessingTime(Tumbling::of(ms(100))))
        .sum(|&delay| delay)
        .process(|sum, cx| cx.push((cx.current_processing_time(), sum.value)))
        .sink_to(&fired)
        .unwrap();
    assert_eq!(pipeline.next_timer(), None);
    [250, 30, 70].into_iter().try_for_each(|delay| pipeline.push(delay)).unwrap();

    let sleep = || {
        let time = pipeline.next_timer()?;
        clock.set(time);
        pipeline.poll().unwrap();
        Some(time)
    };
    let wakes = Vec::from_iter(std::iter::from_fn(sleep).take(10));
    assert_eq!(wakes, [30, 70, 100, 250, 300]);
    assert_eq!(fired.elements(), [(100, 100), (300, 250)]);
}

#[test]
fn a_push_that_is_filtered_out_still_fires_what_is_due() {
    let clock = TestClock::default();
    let sums = CollectingSink::new();
    let odd = Chain::<u32>::new(&clock).filter(|n| n % 2 == 1);
    let windows = odd.window_all(ProcessingTime(Tumbling::of(ms(10))));
    let mut pipeline = windows.reduce(|a, b| a + b).sink_to(&sums).unwrap();
    pipeline.push(1).unwrap();
    clock.set(10);
    pipeline.push(2).unwrap();
    assert_eq!(sums.elements(), [1]);
}

#[test]
fn a_clock_that_falls_stands_still() {
    let clock = TestClock::default();
    let mut sums = Vec::new();
    let mut pipeline = Chain::<u32>::new(&clock)
        .window_all(ProcessingTime(Sliding::of(ms(20), ms(10))))
        .sum(|&n| n)
        .for_each(|sum| sums.push((sum.window.end(), sum.value)))
        .unwrap();
    for (now, n) in [(5, 1), (25, 2), (3, 4), (31, 8)] {
        clock.set(now);
        pipeline.push(n).unwrap();
    }
    pipeline.finish().unwrap();
    assert_eq!(sums, [(10, 1), (20, 1), (30, 6), (40, 14), (50, 8)]);
}

#[test]
fn a_timer_that_keeps_setting_one_for_the_present_lets_the_call_return() {
    let ticks = AtomicI64::new(0);
    let mut firings = 0;
    let mut pipeline = Chain::<()>::new(|| ticks.fetch_add(1, Relaxed))
        .key_by(|()| ())
        .process_with_timers(
            |_: &mut Option<()>, (), cx| cx.register_processing_time_timer(0),
            |_, _, cx| {
                firings += 1;
                assert!(firings < 100_000, "the call does not return");
                cx.register_processing_time_timer(cx.current_processing_time());
            },
        )
        .for_each(|()| ())
        .unwrap();
    pipeline.push(()).unwrap();
    assert!(pipeline.next_timer().is_some());
    assert_eq!(pipeline.finish().unwrap().unfired_timers, 1);
}

#[test]
fn an_idle_timeout_runs_from_the_start_and_then_asks_for_nothing() {
    let clock = TestClock::default();
    clock.set(100);
    let watermarks = Watermarks::monotonic().with_idleness(ms(10));
    let stamped = Chain::<i64>::new(&clock).assign_timestamps(|&time| time, watermarks);
    let mut pipeline = stamped.for_each(drop).unwrap();
    assert_eq!(pipeline.next_timer(), Some(110));
    clock.set(110);
    pipeline.poll().unwrap();
    assert_eq!(pipeline.next_timer(), None);
}

#[test]
fn a_window_opened_after_the_last_watermark_fires_at_the_finish() {
    // Firmware keeps a pipeline like this, which takes a type that has a name and is `Send`.
    static PIPELINE: Mutex<Option<Pipeline<'static, u32, Timed>>> = Mutex::new(None);

    let sums = CollectingSink::new();
    let windows = Chain::<u32>::timed(|| 0).window_all(ProcessingTime(Tumbling::of(ms(10))));
    let mut slot = PIPELINE.lock().unwrap();
    let pipeline = slot.insert(windows.reduce(|a, b| a + b).sink_to(&sums).unwrap());
    pipeline.watermark(i64::MAX).unwrap();
    pipeline.push_at(7, 0).unwrap();
    assert!(sums.is_empty());
    slot.take().unwrap().finish().unwrap();
    assert_eq!(sums.elements(), [7]);
}
