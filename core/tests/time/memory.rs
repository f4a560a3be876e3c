//! State gives its memory back after a burst, and keeps what a steady job needs.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ops::Bound::Included;
use std::ops::Range;

use catchment_core::ops::window::{self, Options, WindowFunction};
use catchment_core::ops::{
    admit_all, as_of_join, emit, expiring_flat_map, expiring_process,
    expiring_process_without_timers, interval_join, keyed_process, map, outer_interval_join,
    refuse_timer, sort_by_time,
};
use catchment_core::plumbing::{Batch, Context, Element, Mark, Operator, Outlet, Progress};
use catchment_core::process::TimeDomain;
use catchment_core::windows::{
    Assigner, Count, Early, Every, Firing, Global, Session, Sliding, Tumbling, Windowed,
};
use catchment_core::{ByValue, Either, Output};

use crate::support::{END, batch, either_side, feed, ms, record, records, watermark};

thread_local! {
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

struct Counting;

// SAFETY: `System` does the work, and counting allocates nothing.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size().cast_signed());
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller owes `System` the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size().cast_signed());
        // SAFETY: the caller owes `System` the same.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Each store then takes a mebibyte or more.
const BURST: i64 = 60_000;

/// What an operator may keep.
const SMALL: isize = 64 << 10;

/// Drives an operator through reused buffers, and adds up what it emits.
struct Driver<T, U, O> {
    operator: O,
    input: Batch<T>,
    out: Outlet<U>,
    weigh: fn(&U) -> i64,
    total: i64,
}

impl<T, U, O: Operator<T, U>> Driver<T, U, O> {
    fn new(operator: O, weigh: fn(&U) -> i64) -> Self {
        Self { operator, input: Batch::new(), out: Outlet::new(256), weigh, total: 0 }
    }

    fn feed(&mut self, elements: impl IntoIterator<Item = Element<T>>) {
        for element in elements {
            match element {
                Element::Record(record, time) => self.input.push(record, time),
                Element::Mark(mark) => self.input.mark(mark),
            }
            if self.input.len() == 256 {
                self.flush();
            }
        }
        self.flush();
    }

    fn flush(&mut self) {
        let mut progress = Progress::Paused;
        while progress == Progress::Paused {
            let cx = Context::default();
            progress = self.operator.process(&mut self.input, &mut self.out, &cx).unwrap();
            self.total += self.out.batch().records().iter().map(self.weigh).sum::<i64>();
            self.out.batch().clear();
        }
    }
}

/// How the records of a burst are spread: the key and time of the `n`th.
type Shape = fn(i64) -> (i64, i64);

const MANY_KEYS: Shape = |n| (n, 0);
const ONE_KEY: Shape = |n| (0, n % 50);
const MANY_TIMES: Shape = |n| (n % 20, n * 7919 % BURST * 5);

/// The time of the records that outlive the burst. They come in its midst, so their slots move.
const FUTURE: i64 = 1 << 40;
const SURVIVORS: Range<i64> = BURST..BURST + 10;

/// Checks an operator whose results weigh `per_record` for each record, which is its own key.
#[track_caller]
fn check<T, U, O: Operator<T, U>>(
    make: impl Fn() -> O,
    wrap: fn(i64) -> T,
    weigh: fn(&U) -> i64,
    per_record: fn(i64) -> i64,
    shapes: &[Shape],
) {
    for (index, shape) in shapes.iter().enumerate() {
        let before = LIVE_BYTES.get();
        let held = || LIVE_BYTES.get() - before;
        let mut driver = Driver::new(make(), weigh);
        let mut expected = SURVIVORS.map(per_record).sum::<i64>();
        let mut round = |driver: &mut Driver<T, U, O>, number: i64, len: i64| {
            let start = number * 1_000_000;
            for (n, (key, time)) in (0..len).map(shape).enumerate() {
                expected += per_record(key);
                driver.input.push(wrap(key), Some(start + time));
                if n % 200 == 0 {
                    driver.flush();
                }
                if number == 0 && n == 40_000 {
                    driver.feed(SURVIVORS.map(|key| record(wrap(key), FUTURE)));
                }
            }
            let peak = held();
            driver.feed([watermark(start + 900_000)]);
            peak
        };

        let peak = round(&mut driver, 0, BURST);
        assert!(peak > 4 * SMALL, "shape {index} is no burst: {peak} bytes");
        assert!(held() < SMALL, "shape {index}: {} of {peak} bytes are left", held());

        (1..4).for_each(|number| _ = round(&mut driver, number, BURST));
        (4..20).for_each(|number| _ = round(&mut driver, number, 3));
        assert!(held() < SMALL, "shape {index}: {} bytes are left of several bursts", held());

        driver.feed([watermark(END)]);
        assert_eq!(driver.total, expected, "shape {index}");
    }
}

fn windows<F: WindowFunction<i64, i64>>(
    assigner: impl Assigner<i64>,
    function: F,
) -> impl Operator<i64, F::Out> {
    let mut options = Options::default();
    options.allowed_lateness = ms(7);
    assigner.operator(ByValue(|&key: &i64| key), function, options).unwrap()
}

fn count() -> impl WindowFunction<i64, i64, Out = Windowed<i64, i64>> {
    window::sum(|_| 1)
}

fn list() -> impl WindowFunction<i64, i64, Out = Windowed<i64, i64>> {
    window::process(|key, window, all, out| {
        out.push(Windowed { key, window, value: all.len() as i64 })
    })
}

/// A result under the wrong key changes the total.
fn weigh(count: &Windowed<i64, i64>) -> i64 {
    (count.key + 1) * count.value
}

fn timers() -> impl Operator<i64, i64> {
    keyed_process(
        admit_all(),
        ByValue(|&key: &i64| key),
        |count: &mut Option<i64>, _, cx| {
            *count.get_or_insert(0) += 1;
            cx.register_event_time_timer(cx.timestamp().unwrap());
        },
        |count, _, cx| cx.push((cx.key() + 1) * count.take().unwrap_or(0)),
    )
}

#[test]
fn tumbling_windows() {
    let tumbling = Tumbling::of(ms(5));
    check(|| windows(tumbling, count()), |n| n, weigh, |key| key + 1, &[MANY_KEYS, MANY_TIMES]);
    check(|| windows(tumbling, list()), |n| n, weigh, |key| key + 1, &[MANY_KEYS, ONE_KEY]);
}

#[test]
fn windows_from_a_function() {
    let fives = || Tumbling::from_fn(|time| time / 5 * 5..time / 5 * 5 + 5);
    check(|| windows(fives(), count()), |n| n, weigh, |key| key + 1, &[MANY_KEYS, MANY_TIMES]);
    check(|| windows(fives(), list()), |n| n, weigh, |key| key + 1, &[MANY_KEYS, ONE_KEY]);
}

#[test]
fn windows_that_fire_early() {
    let on_time = |count: &Windowed<i64, i64>| {
        weigh(count) * i64::from(count.window.firing() == Firing::OnTime)
    };
    for every in [Every::Records(2), Every::EventTime(ms(1)), Every::ProcessingTime(ms(1))] {
        let early = || windows(Early(Tumbling::of(ms(5)), every), count());
        check(early, |n| n, on_time, |key| key + 1, &[MANY_KEYS, MANY_TIMES]);
    }
}

#[test]
fn sliding_windows() {
    let sliding = Sliding::of(ms(10), ms(5));
    let twice = |key| 2 * (key + 1);
    check(|| windows(sliding, count()), |n| n, weigh, twice, &[MANY_KEYS, MANY_TIMES]);
    check(|| windows(sliding, list()), |n| n, weigh, twice, &[MANY_KEYS]);
}

#[test]
fn sessions() {
    let sessions = Session::with_gap(ms(2));
    check(|| windows(sessions, count()), |n| n, weigh, |key| key + 1, &[MANY_KEYS, MANY_TIMES]);
    check(|| windows(sessions, list()), |n| n, weigh, |key| key + 1, &[ONE_KEY]);
}

#[test]
fn the_global_window() {
    let before = LIVE_BYTES.get();
    let mut driver = Driver::new(windows(Global, count()), |count| count.value);
    driver.feed((0..BURST).map(|key| Element::Record(key, None)));
    assert!(LIVE_BYTES.get() - before > 1 << 20);
    driver.feed([watermark(END)]);
    assert!(LIVE_BYTES.get() - before < SMALL);
    assert_eq!(driver.total, BURST);
}

#[test]
fn keys_with_timers() {
    check(timers, |n| n, |&weight| weight, |key| key + 1, &[MANY_KEYS, MANY_TIMES]);
}

#[test]
fn removed_state_is_neither_counted_nor_piled_up_while_time_stands_still() {
    let before = LIVE_BYTES.get();
    let (key, unit) = (ByValue(|&key: &i64| key), Default::default());
    let toggles =
        expiring_process_without_timers(ms(5), TimeDomain::EventTime, unit, key, |held, _, cx| {
            *held = held.xor(Some(()));
            cx.push(i64::from(held.is_some()));
        });
    let mut driver = Driver::new(toggles.unwrap(), |&weight| weight);
    for (visits, kept) in [(1, 10), (1, 0), (3, 10), (2, 10)] {
        driver.feed((0..visits).flat_map(|_| SURVIVORS).map(|key| record(key, 0)));
        assert_eq!(driver.operator.gauges().keys, kept);
    }
    driver.feed((0..2 * BURST).map(|n| record(n / 2, 0)));
    assert_eq!((driver.operator.gauges().keys, driver.total), (10, 40 + BURST));
    let held = LIVE_BYTES.get() - before;
    assert!(held < SMALL, "{held} bytes are left");
}

#[test]
fn state_that_expires() {
    let expiring = || {
        let key = ByValue(|&key: &i64| key);
        expiring_process(
            ms(5),
            TimeDomain::EventTime,
            Default::default(),
            key,
            |state, key, cx| cx.push(*state.insert(key) + 1),
            refuse_timer,
        )
        .unwrap()
    };
    check(expiring, |n| n, |&weight| weight, |key| key + 1, &[MANY_KEYS]);

    let without_timers = || {
        let (key, unit) = (ByValue(|&key: &i64| key), Default::default());
        expiring_process_without_timers(
            ms(5),
            TimeDomain::EventTime,
            unit,
            key,
            |state, key, cx| {
                cx.push(*state.insert(key) + 1);
            },
        )
        .unwrap()
    };
    check(without_timers, |n| n, |&weight| weight, |key| key + 1, &[MANY_KEYS]);

    let swept = || {
        let (key, weigh) = (ByValue(|&key: &i64| key), |_: &mut i64, key| [key + 1]);
        expiring_flat_map(ms(5), TimeDomain::EventTime, Default::default(), key, weigh).unwrap()
    };
    check(swept, |n| n, |&weight| weight, |key| key + 1, &[MANY_KEYS]);
}

#[test]
fn sorting() {
    check(
        || sort_by_time(ByValue(|_: &_| ()), None),
        |n| n,
        |key| key + 1,
        |key| key + 1,
        &[MANY_KEYS, MANY_TIMES],
    );
}

#[test]
fn joins() {
    let key = ByValue(either_side::<i64>);
    let sizes = || {
        window::co_group(|key, _, lefts: &[i64], _: &[i64], out| {
            out.push((key + 1) * lefts.len() as i64)
        })
    };
    let co_group = || Tumbling::of(ms(5)).operator(key, sizes(), Options::default()).unwrap();
    check(co_group, Either::Left, |&weight| weight, |key| key + 1, &[MANY_KEYS, ONE_KEY]);

    let interval = || interval_join(key, (Included(0), Included(5)), None, |&l, &r| l + r).unwrap();
    check(interval, Either::Left, |_| 1, |_| 0, &[MANY_KEYS, ONE_KEY, MANY_TIMES]);

    let outer = || {
        let single = |left: Option<&i64>, _: Option<&i64>| left.map(|key| key + 1);
        outer_interval_join(key, (Included(0), Included(5)), None, single).unwrap()
    };
    check(outer, Either::Left, |&weight| weight, |key| key + 1, &[MANY_KEYS, ONE_KEY, MANY_TIMES]);

    let own = ByValue(|&key: &i64| key);
    let as_of =
        || as_of_join((own, own), Some(ms(5)), Default::default(), None, |key, _| key + 1).unwrap();
    check(as_of, Either::Left, |&weight| weight, |key| key + 1, &[MANY_KEYS, MANY_TIMES]);
    check(as_of, Either::Right, |_| 1, |_| 0, &[MANY_KEYS, MANY_TIMES]);

    let mut join = interval();
    let lefts =
        (0..BURST).map(|key| record(Either::Left(key), if key == 40_000 { 100 } else { 0 }));
    let right = |time| record(Either::Right(40_000), time);
    let script = lefts.chain([watermark(50), right(101), watermark(200)]);
    assert_eq!(records(feed(&mut join, script).unwrap()), [80_000]);
    assert_eq!(join.gauges().keys, 0);
}

#[test]
fn keys_that_records_remove() {
    fn check_twice_over<U>(operator: impl Operator<i64, U>) {
        let before = LIVE_BYTES.get();
        let mut driver = Driver::new(operator, |_| 1);
        driver.feed((0..BURST).map(|key| Element::Record(key, None)));
        assert!(LIVE_BYTES.get() - before > 1 << 20);
        driver.feed((0..BURST).map(|key| Element::Record(key, None)));
        // The last stage of shrinking may leave room for a few thousand keys.
        assert!(LIVE_BYTES.get() - before < 5 * SMALL, "{}", LIVE_BYTES.get() - before);
        assert_eq!(driver.total, BURST);
    }
    check_twice_over(windows(Count::of(2), count()));
    check_twice_over(keyed_process(
        admit_all(),
        ByValue(|&key: &i64| key),
        |seen: &mut Option<()>, key, cx| match seen.take() {
            Some(()) => cx.push(key),
            None => *seen = Some(()),
        },
        |_, _, _| (),
    ));
}

#[test]
fn large_state_that_empties_and_refills_is_not_allocated_again() {
    fn check_steady<U>(operator: impl Operator<i64, U>) {
        let mut driver = Driver::new(operator, |_| 1);
        let mut run = |rounds: Range<i64>| {
            for start in rounds.map(|round| round * 100) {
                driver.feed((0..20_000).map(|key| record(key, start)));
                driver.feed([watermark(start + 50)]);
            }
            ALLOCATIONS.get()
        };
        assert_eq!(run(0..6), run(6..18));
    }
    check_steady(windows(Tumbling::of(ms(5)), count()));
    check_steady(windows(Tumbling::of(ms(5)), list()));
    check_steady(windows(Session::with_gap(ms(5)), count()));
    check_steady(timers());
}

#[test]
fn a_large_window_leaves_its_room_to_the_next_until_that_turns_out_small() {
    let before = LIVE_BYTES.get();
    let mut driver = Driver::new(windows(Tumbling::of(ms(100)), list()), |_| 1);
    driver.feed((0..BURST).map(|key| record(key, 0)));
    driver.feed([record(0, 150), watermark(149)]);
    assert!(LIVE_BYTES.get() - before > 1 << 20);
    driver.feed([record(0, 250), watermark(249)]);
    assert!(LIVE_BYTES.get() - before < SMALL);
}

#[test]
fn shrinking_leaves_the_order_of_results_the_same_for_any_batches() {
    fn check_order<U: PartialEq, O: Operator<i64, U>>(make: impl Fn() -> O) {
        // A burst ebbs away while keys come whose times are out of order, and often equal.
        let burst = (0..20_000).map(|key| record(key, key / 10));
        let ebb = (0..6000).flat_map(|n| [record(-n, n / 2 + n * 7919 % 40), watermark(n / 2)]);
        let ebb = ebb.enumerate().filter(|(at, _)| at % 4 != 3).map(|(_, element)| element);
        let script = Vec::from_iter(burst.chain(ebb).chain([watermark(END)]));
        let [small, large] = [7, 5000].map(|len| {
            let mut operator = make();
            let batches = script.chunks(len).map(|part| feed(&mut operator, part.to_vec()));
            Vec::from_iter(batches.flat_map(Result::unwrap))
        });
        assert!(small.len() > 20_000 && small == large);
    }
    check_order(|| windows(Session::with_gap(ms(5)), count()));
    check_order(|| windows(Sliding::of(ms(20), ms(10)), count()));
    check_order(timers);
}

#[test]
fn the_buffers_of_one_huge_emission() {
    let mut burst = emit(|len: i64, out: &mut Output<'_, i64>| {
        out.extend(0..len);
        Ok(())
    });
    let cx = Context::default();
    let readers: [fn(&mut Batch<i64>); 4] = [
        |batch| batch.drain().for_each(drop),
        |batch| (0..1000).for_each(|_| batch.move_front(1000, &mut Batch::new())),
        |batch| _ = map(drop).process(batch, &mut Outlet::new(1), &Context::default()),
        Batch::clear,
    ];
    for read in readers {
        let before = LIVE_BYTES.get();
        let mut out = Outlet::new(16);
        burst.process(&mut batch([record(1_000_000, 0)]), &mut out, &cx).unwrap();
        out.mark(Mark::Watermark(0));
        read(out.batch());
        assert!(out.batch().is_empty() && LIVE_BYTES.get() - before < SMALL);
    }
}

#[test]
fn a_join_forgets_keys_that_do_not_come_back() {
    let key = || ByValue(|key: &i64| *key);
    let join = interval_join((key(), key()), (Included(0), Included(5)), None, |l, r| l + r);
    let mut driver = Driver::new(join.unwrap(), |_| 1);
    let mut held_after = |times: Range<i64>| {
        let both = |n| [record(Either::Left(n), n), record(Either::Right(n), n), watermark(n)];
        driver.feed(times.flat_map(both));
        LIVE_BYTES.get()
    };
    let early = held_after(0..10_000);
    assert!(held_after(10_000..BURST) - early < SMALL);
    assert_eq!(driver.total, BURST);
    assert_eq!(driver.operator.gauges().keys, 5);
}
