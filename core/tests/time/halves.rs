//! A window in two halves against the same window in one piece.

use std::cmp::Ordering;
use std::fmt::Debug;
use std::iter;
use std::time::Duration;

use catchment_core::ops::window::{
    AsRecords, InParts, Options, Packing, Part, WindowFunction, early_half, extreme, merging_half,
    reduce, sum,
};
use catchment_core::plumbing::{
    Batch, Context, Element, Frontier, LateRecord, LegalMarks, Mark, Operator, Outlet, Progress,
};
use catchment_core::windows::{Assigner, Sliding, Windowed};
use catchment_core::{ByValue, KeySelector, OutputTag};
use fastrand::Rng;

use crate::support::{END, batch, end, feed, ms, record, records, watermark};

/// A key, a value, and a number that tells records apart.
type Record = (u8, i8, usize);

const LATE: OutputTag<Record> = OutputTag::new("late");
const KEYS: u8 = 5;
const SEEDS: u64 = 1500;

fn by_key() -> impl KeySelector<Record, Key = u8, Borrowed = u8> {
    ByValue(|record: &Record| record.0)
}

/// A window, and what reaches it from two senders. The second sends only watermarks.
struct Case {
    seed: u64,
    windows: Sliding,
    options: Options<Record>,
    batches: Vec<(Vec<Element<Record>>, i64)>,
}

/// All that can be seen of a window.
#[derive(Debug, PartialEq)]
struct Seen<U> {
    /// Batch by batch, so that a result which comes later than it might is noticed.
    emitted: Vec<Vec<Element<U>>>,
    late: Vec<Element<Record>>,
    dropped: (u64, Option<LateRecord>),
    has_failed: bool,
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let size = rng.u64(1..30);
        let slide = if rng.bool() { size } else { rng.u64(1..size + 4) };
        let mut options = Options::default();
        options.allowed_lateness = ms(rng.u64(0..2) * rng.u64(0..20));
        options.late = rng.bool().then_some(LATE);
        options.any_order = true;

        let (keys, disorder, spread) = (rng.u8(1..=KEYS), rng.i64(1..25), rng.i8(1..100));
        let may_idle = rng.u8(0..4) == 0;
        let mut now = [-40, i64::MIN + 30, i64::MAX - 150][rng.usize(0..8).saturating_sub(5)];
        let (mut marks, mut batches, mut numbers) = (LegalMarks::new(), Vec::new(), 0..);
        for _ in 0..rng.usize(1..12) {
            let mut elements = Batch::new();
            for number in numbers.by_ref().take(rng.usize(0..40)) {
                now = now.saturating_add(i64::from(rng.u8(0..3) == 0));
                let record = (rng.u8(0..keys), rng.i8(-spread..=spread), number);
                match rng.u8(0..24) {
                    0 if may_idle => marks.set_idle(&mut elements, true),
                    1..6 => marks.raise(&mut elements, now - rng.i64(0..disorder)),
                    _ => marks.record(&mut elements, record, Some(now - rng.i64(0..disorder))),
                }
            }
            batches.push((elements.drain().collect(), now.saturating_add(rng.i64(-20..40))));
        }
        let mut last = Batch::new();
        marks.raise(&mut last, END);
        batches.push((last.drain().collect(), END));
        let windows = Sliding::of(ms(size), ms(slide)).with_offset(ms(rng.u64(0..5)));
        Self { seed, windows, options, batches }
    }

    fn whole<F: WindowFunction<Record, u8>>(&self, function: F) -> Seen<F::Out> {
        let window = self.windows.operator(by_key(), function, self.options).unwrap();
        self.receive(window, |elements| elements)
    }

    /// Also says how many records were spared the exchange.
    fn in_halves<F: WindowFunction<Record, u8>>(
        &self,
        function: impl Fn() -> F,
    ) -> (Seen<F::Out>, usize) {
        let Self { windows, options, .. } = *self;
        if F::WINNER.is_some() {
            let window = windows.operator(by_key(), function(), options).unwrap();
            return self.after_early_half(AsRecords, function(), window);
        }
        let merging = merging_half::<_, _, _, true>(windows, by_key(), function(), options);
        self.after_early_half(InParts, function(), merging.unwrap())
    }

    fn after_early_half<F: WindowFunction<Record, u8>, P: Packing<Record, u8, F>>(
        &self,
        packing: P,
        function: F,
        window: impl Operator<P::Packed, F::Out>,
    ) -> (Seen<F::Out>, usize) {
        let (mut rng, mut spared) = (Rng::with_seed(self.seed), 0);
        let most = 1 << rng.u32(1..20);
        let mut early =
            early_half(packing, self.windows, self.options.unit, by_key(), function, most).unwrap();
        let seen = self.receive(window, |elements| {
            let mut parts = Vec::new();
            let mut out = Outlet::new(rng.usize(1..20));
            let mut input = batch(elements);
            spared += input.records().len();
            loop {
                let progress = early.process(&mut input, &mut out, &Context::default()).unwrap();
                spared -= out.batch().records().len();
                parts.extend(out.batch().drain());
                early.learn_cost(1, ms(rng.u64(0..2)));
                if progress == Progress::Done && !(rng.u8(0..4) == 0 && early.flush()) {
                    break;
                }
            }
            parts
        });
        (seen, spared)
    }

    fn receive<T, U>(
        &self,
        mut window: impl Operator<T, U>,
        mut send: impl FnMut(Vec<Element<Record>>) -> Vec<Element<T>>,
    ) -> Seen<U> {
        let (mut frontier, mut out) = (Frontier::new(2), Outlet::new(1 + self.seed as usize % 9));
        let (mut emitted, mut late, mut has_failed) = (Vec::new(), Vec::new(), false);
        out.side(LATE);
        for (elements, other) in &self.batches {
            let (mut input, mut other) =
                (batch(send(elements.clone())), batch([watermark(*other)]));
            frontier.merge(0, &mut input);
            frontier.merge(1, &mut other);
            input.append(&mut other);
            let mut results = Vec::new();
            while !has_failed {
                let progress = window.process(&mut input, &mut out, &Context::default());
                results.extend(out.batch().drain());
                late.extend(out.side(LATE).drain());
                has_failed = progress.is_err();
                if matches!(progress, Ok(Progress::Done)) {
                    break;
                }
            }
            emitted.push(results);
        }
        let gauges = window.gauges();
        Seen { emitted, late, dropped: (gauges.late, gauges.first_late), has_failed }
    }
}

fn check<F: WindowFunction<Record, u8, Out: Debug + PartialEq>>(function: impl Fn() -> F) {
    let (mut spared, mut late) = (0, 0);
    for case in (0..SEEDS).map(Case::new) {
        let (seen, folded) = case.in_halves(&function);
        assert_eq!(seen, case.whole(function()), "seed {}", case.seed);
        spared += folded as u64;
        late += seen.dropped.0;
    }
    assert!(spared > 5 * SEEDS && late > SEEDS, "{spared} records spared, {late} late");
}

#[test]
fn sums_are_the_same() {
    check(|| sum(|record: &Record| i64::from(record.1)));
}

#[test]
fn the_first_of_equals_still_wins() {
    let measure = |record: &Record| [f32::NAN, 0.0, 1.0][record.1.rem_euclid(3) as usize];
    check(|| extreme(Ordering::Greater, measure));
}

#[test]
fn a_reduce_may_change_the_key() {
    let add = |a: Record, b: Record| (a.0.wrapping_add(b.0), a.1.max(b.1), a.2 + b.2);
    check(|| reduce(add, |result: Windowed<u8, Record>| result));
}

#[test]
fn halves_add_no_overflow_and_hide_none_behind_a_wrong_sum() {
    fn sums<N: Into<i64>>(seen: Seen<Windowed<u8, N>>) -> Vec<Windowed<u8, i64>> {
        let results = seen.emitted.into_iter().flat_map(records);
        Vec::from_iter(results.map(|r| Windowed {
            key: r.key,
            window: r.window,
            value: r.value.into(),
        }))
    }
    let narrow = || sum(|record: &Record| record.1);
    let mut failures = 0;
    for case in (0..SEEDS).map(Case::new) {
        let (seen, _) = case.in_halves(narrow);
        let has_failed = seen.has_failed;
        assert!(!has_failed || case.whole(narrow()).has_failed, "seed {}", case.seed);
        let (got, right) = (sums(seen), sums(case.whole(sum(|r: &Record| i64::from(r.1)))));
        for key in 0..KEYS {
            let [got, right] =
                [&got, &right].map(|all| Vec::from_iter(all.iter().filter(|r| r.key == key)));
            assert!(
                if has_failed { right.starts_with(&got) } else { right == got },
                "{}",
                case.seed
            );
        }
        failures += u64::from(has_failed);
    }
    assert!((SEEDS / 10..SEEDS * 9 / 10).contains(&failures), "{failures} overflowed");
}

const MOST: usize = 256;

fn is_partial<T, K, A>(element: &Element<Part<T, K, A>>) -> bool {
    matches!(element, Element::Record(Part::Partial(..), _))
}

/// The early half of a count, with each number as its key.
macro_rules! counting {
    () => {{
        let windows = Sliding::of(ms(10), ms(10));
        early_half(
            InParts,
            windows,
            Default::default(),
            ByValue(|key: &u64| *key),
            sum(|_: &u64| 1_u64),
            MOST,
        )
        .unwrap()
    }};
}

/// How many partial results, and how many records, are emitted for these keys.
fn fold<A>(
    early: &mut impl Operator<u64, Part<u64, u64, A>>,
    keys: impl Iterator<Item = u64>,
) -> (usize, usize) {
    let mut parts = Vec::new();
    for keys in Vec::from_iter(keys).chunks(32) {
        parts.extend(feed(early, keys.iter().map(|&key| record(key, 0))).unwrap());
        assert!(early.gauges().keys < MOST);
    }
    parts.extend(end(early).unwrap());
    let partials = parts.iter().filter(|part| is_partial(part)).count();
    (partials, parts.len() - partials)
}

#[test]
fn folding_stops_while_keys_do_not_repeat_and_starts_again() {
    let mut early = counting!();
    assert_eq!(fold(&mut early, (0..10_000).map(|n| n % 100)), (100, 0));
    let (partials, passed) = fold(&mut early, 0..50_000);
    assert!(partials < 2_000 && partials + passed == 50_000, "{partials} and {passed}");
    fold(&mut early, iter::repeat_n(0, 80_000));
    assert_eq!(fold(&mut early, (0..10_000).map(|n| n % 100)), (100, 0));
}

#[test]
fn a_slow_function_is_left_to_the_receivers() {
    let mut early = counting!();
    early.learn_cost(1_000, Duration::from_secs(1));
    early.learn_cost(1_000, Duration::from_micros(10));
    assert_eq!(fold(&mut early, iter::repeat_n(0, 100)), (1, 0));
    (0..10).for_each(|_| early.learn_cost(1_000, ms(1)));
    assert_eq!(fold(&mut early, iter::repeat_n(0, 100)), (0, 100));
}

#[test]
fn nothing_is_folded_after_idleness() {
    let mut early = counting!();
    let marks = [Mark::Idle, Mark::Active].map(Element::Mark);
    let parts = feed(&mut early, [record(0, 0)].into_iter().chain(marks)).unwrap();
    assert!(is_partial(&parts[0]) && parts.len() == 3);
    assert_eq!(fold(&mut early, iter::repeat_n(0, 100)), (0, 100));
}
