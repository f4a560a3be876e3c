//! Operators that fire pause at their outlet's limit and when time is up, and lose nothing by it.

use std::cell::Cell;
use std::fmt::Debug;
use std::ops::Bound::Unbounded;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use catchment_core::ops::window::{self, Options, WindowFunction};
use catchment_core::ops::{admit_all, interval_join, keyed_process, map, try_filter_map};
use catchment_core::plumbing::{Context, Element, LateRecord, Operator, Outlet, Progress, Stretch};
use catchment_core::windows::{Assigner, Count, Session, Sliding, Tumbling};
use catchment_core::{ByValue, Either, Output};

use crate::support::{END, batch, either_side, feed, ms, record, records, watermark};

/// Counts the calls of a user function.
#[derive(Clone, Default)]
struct Calls(Arc<AtomicUsize>);

impl Calls {
    fn count(&self) {
        self.0.fetch_add(1, Relaxed);
    }

    fn take(&self) -> usize {
        self.0.swap(0, Relaxed)
    }
}

/// Runs an operator whose function is called `firings` times, with and without limits.
#[track_caller]
fn check<T: Clone, U: PartialEq + Debug, O: Operator<T, U>>(
    make: impl Fn(Calls) -> O,
    script: &[Element<T>],
    firings: usize,
) {
    // What came out, the most firings in one call, and how often it asked for the time.
    let run = |limit: usize, is_hurried: bool| {
        let calls = Calls::default();
        let asked = Cell::new(0);
        let out_of_time = || {
            asked.set(asked.get() + 1);
            is_hurried
        };
        let cx = Context { out_of_time: &out_of_time, ..Context::default() };
        let mut operator = make(calls.clone());
        let mut input = batch(script.to_vec());
        let mut out = Outlet::new(limit);
        let mut emitted = Vec::new();
        let mut per_call = Vec::new();
        let mut progress = Progress::Paused;
        while progress == Progress::Paused {
            progress = operator.process(&mut input, &mut out, &cx).unwrap();
            assert!(out.batch().records().len() <= limit);
            emitted.extend(out.batch().drain());
            per_call.push(calls.take());
            assert!(per_call.len() <= 10 * firings, "it gets nowhere");
        }
        assert_eq!(per_call.iter().sum::<usize>(), firings);
        (emitted, per_call.into_iter().max(), asked.get())
    };

    let (unlimited, _, asked) = run(usize::MAX, false);
    assert!(asked <= 12 + firings / 100, "it asked {asked} times");
    assert_eq!(run(7, false).0, unlimited);
    let (hurried, most, _) = run(usize::MAX, true);
    assert_eq!((hurried, most), (unlimited, Some(1)));
}

fn windows<T: 'static, F: WindowFunction<T, i64>>(
    assigner: impl Assigner<T>,
    key: fn(&T) -> i64,
    function: F,
) -> impl Operator<T, F::Out> {
    let mut options = Options::default();
    options.allowed_lateness = ms(10_000);
    assigner.operator(ByValue(key), function, options).unwrap()
}

fn silent(calls: Calls) -> impl WindowFunction<i64, i64, Out = ()> {
    window::process(move |_, _, _, _: &mut Output<'_, ()>| calls.count())
}

fn many_keys() -> Vec<Element<i64>> {
    (0..500).map(|key| record(key, 0)).chain([watermark(END)]).collect()
}

/// 20 left records, and then 25 right ones.
fn two_sides() -> impl Iterator<Item = Element<Either<i64, i64>>> {
    let lefts = (0..20).map(|n| record(Either::Left(n), n % 3));
    lefts.chain((0..25).map(|n| record(Either::Right(n), n % 2)))
}

fn pair(calls: Calls) -> impl FnMut(&i64, &i64) -> (i64, i64) {
    move |&left, &right| {
        calls.count();
        (left, right)
    }
}

#[test]
fn windows_that_emit_nothing() {
    check(|calls| windows(Tumbling::of(ms(5)), |&key| key, silent(calls)), &many_keys(), 500);
    check(|calls| windows(Session::with_gap(ms(5)), |&key| key, silent(calls)), &many_keys(), 500);
    check(|calls| windows(Count::of(1), |&key| key, silent(calls)), &many_keys(), 500);
}

#[test]
fn panes_that_merge_before_a_result_comes() {
    let merges = |calls: Calls| {
        let mut options = Options::default();
        options.any_order = true;
        let add = move |key, _| {
            calls.count();
            key
        };
        let function = window::reduce(add, |result| result.value);
        Sliding::of(ms(2), ms(1)).operator(ByValue(|&key: &i64| key), function, options).unwrap()
    };
    let calls = Calls::default();
    let mut operator = merges(calls.clone());
    feed(&mut operator, (0..1000).map(|n| record(n % 500, n / 500))).unwrap();
    assert_eq!(calls.take(), 0);

    let cx = Context { out_of_time: &|| true, ..Context::default() };
    let mut input = batch([watermark(END)]);
    let mut out = Outlet::new(usize::MAX);
    for _ in 0..10_000 {
        operator.process(&mut input, &mut out, &cx).unwrap();
        assert!(calls.take() <= 2, "a call merges for one key");
    }
    assert_eq!(out.batch().records().len(), 3 * 500);
}

#[test]
fn one_late_record_that_fires_many_windows() {
    let ends = |calls: Calls| {
        window::process(move |_, window, _: &mut [i64], out| {
            calls.count();
            out.push(window.end());
        })
    };
    let script = [watermark(1000), record(0, 0)];
    check(|calls| windows(Sliding::of(ms(500), ms(1)), |_| 0, ends(calls)), &script, 500);
}

#[test]
fn the_pairs_of_a_window_join() {
    let join = |calls| windows(Tumbling::of(ms(5)), |_| 0, window::join(pair(calls)));
    let script = Vec::from_iter(two_sides().chain([watermark(5), record(Either::Left(99), 0)]));
    check(join, &script, 20 * 25 + 21 * 25);
}

#[test]
fn late_records_fire_a_co_group_again_with_all_that_its_merged_sessions_hold() {
    let sides = window::co_group(|_, _, lefts: &[i64], rights: &[i64], out| {
        out.push((lefts.iter().sum::<i64>(), rights.iter().sum::<i64>()));
    });
    let mut sessions = windows(Session::with_gap(ms(5)), |_| 0, sides);
    let on_time = [record(Either::Left(1), 0), record(Either::Right(2), 10), watermark(50)];
    let late = [(Either::Right(4), 0), (Either::Left(8), 5), (Either::Left(16), 1)];
    let script = on_time.into_iter().chain(late.map(|(side, time)| record(side, time)));
    let sums = records(feed(&mut sessions, script.chain([watermark(END)])).unwrap());
    assert_eq!(sums, [(1, 0), (0, 2), (1, 4), (9, 6), (25, 6)]);
    assert_eq!(sessions.gauges().buffered, 0);
}

#[test]
fn the_pairs_of_an_interval_join() {
    let join = |calls| {
        let key = ByValue(|_: &Either<i64, i64>| ());
        interval_join(key, (Unbounded, Unbounded), None, pair(calls)).unwrap()
    };
    check(join, &Vec::from_iter(two_sides()), 20 * 25);
}

#[test]
fn timers_that_emit_nothing() {
    let timers = |calls: Calls| {
        keyed_process(
            admit_all(),
            ByValue(|&key: &i64| key),
            |_: &mut Option<()>, _, cx| {
                cx.register_event_time_timer(1);
                cx.register_event_time_timer(2);
                cx.register_processing_time_timer(3);
            },
            move |_, _, cx| {
                calls.count();
                cx.extend(None::<()>);
            },
        )
    };
    let mut script = many_keys();
    script.insert(500, watermark(1));
    check(timers, &script, 1500);
}

#[test]
fn the_first_dropped_record_is_noted_with_its_watermark() {
    let script = [watermark(20_000), record(Either::Left(0), 7), watermark(30_000)];
    let script = || script.clone().into_iter().chain([record(Either::Right(0), 3)]);
    let first = Some(LateRecord { timestamp: 7, watermark: 20_000 });

    let mut counts = windows(Tumbling::of(ms(5)), either_side, window::sum(|_| 1));
    feed(&mut counts, script()).unwrap();
    assert_eq!((counts.gauges().late, counts.gauges().first_late), (2, first));

    let key = ByValue(either_side::<i64>);
    let mut join = interval_join(key, (Unbounded, Unbounded), None, |_, _| ()).unwrap();
    feed(&mut join, script()).unwrap();
    assert_eq!((join.gauges().late, join.gauges().first_late), (2, first));
}

#[test]
fn a_map_that_pauses_between_stretches_keeps_timestamps_and_marks_in_place() {
    type Elements = Vec<Element<String>>;
    fn run(mut operator: impl Operator<String, String>, script: &Elements) -> Elements {
        let stretch = Stretch { len: 3, must_pause: &|| true };
        let cx = Context { stretch, ..Context::default() };
        let (mut input, mut out) = (batch(script.clone()), Outlet::new(100));
        let mut calls = 1;
        while operator.process(&mut input, &mut out, &cx).unwrap() == Progress::Paused {
            assert_eq!(out.batch().records().len(), 3 * calls);
            calls += 1;
        }
        assert_eq!(calls, 7);
        out.batch().drain().collect()
    }

    let mut script = Vec::new();
    for time in 0..20 {
        script.push(Element::Record(time.to_string(), Some(time)));
        script.extend((time % 2 == 1).then_some(watermark(time)));
    }
    assert_eq!(run(map(|n| n), &script), script);
    assert_eq!(run(try_filter_map(|n| Ok::<_, &str>(Some(n))), &script), script);
}
