use std::time::Duration;

use catchment_core::ops::assign_timestamps;
use catchment_core::plumbing::Mark::{Active, Idle, Watermark};
use catchment_core::plumbing::{Batch, Context, Element, Operator, Outlet, Resolution};
use catchment_core::time::Watermarks;

fn generator(watermarks: Watermarks) -> impl Operator<i64, i64> {
    assign_timestamps(|&time| time, watermarks).unwrap()
}

fn step(
    operator: &mut impl Operator<i64, i64>,
    input: impl Into<Batch<i64>>,
    (now, held_back): (i64, bool),
) -> Vec<Element<i64>> {
    let mut out = Outlet::new(1024);
    let cx = Context { clock: &move || now, held_back, ..Context::default() };
    operator.process(&mut input.into(), &mut out, &cx).unwrap();
    out.batch().drain().collect()
}

fn record(time: i64) -> Element<i64> {
    Element::Record(time, Some(time))
}

fn watermark(time: i64) -> Element<i64> {
    Element::Mark(Watermark(time))
}

#[test]
fn only_the_watermarks_that_matter_are_emitted_and_the_last_of_a_batch() {
    let mut operator = generator(Watermarks::monotonic());
    assert!(operator.resolve(&Resolution::none().with_boundaries(10, 9)).is_none());
    step(&mut operator, vec![1], (0, false));
    assert_eq!(
        step(&mut operator, vec![9, 10, 3, 12], (0, false)),
        [record(9), record(10), watermark(9), record(3), record(12), watermark(11)]
    );
}

#[test]
fn upstream_watermarks_are_replaced_except_the_last() {
    let mut input = Batch::new();
    input.mark(Watermark(100));
    input.push(5, Some(1000));
    input.mark(Watermark(i64::MAX));
    let output = step(&mut generator(Watermarks::monotonic()), input, (0, false));
    assert_eq!(output, [record(5), watermark(4), watermark(i64::MAX)]);
}

#[test]
fn extreme_timestamps_do_not_overflow() {
    let bound = Duration::from_millis(i64::MAX as u64);
    let mut operator = generator(Watermarks::bounded_out_of_orderness(bound));
    assert_eq!(
        step(&mut operator, vec![i64::MIN, i64::MAX], (0, false)),
        [record(i64::MIN), record(i64::MAX), watermark(-1)]
    );
}

#[test]
fn silence_makes_a_stream_idle_but_being_held_back_does_not() {
    let mut operator = generator(Watermarks::monotonic().with_idleness(Duration::from_millis(10)));
    assert!(operator.wake_at().is_some_and(|at| at <= 100), "the first call starts the timeout");
    assert_eq!(step(&mut operator, vec![], (100, false)), []);
    assert_eq!(operator.wake_at(), Some(110));
    assert_eq!(step(&mut operator, vec![], (500, true)), []);
    assert_eq!(step(&mut operator, vec![], (509, false)), []);
    assert_eq!(step(&mut operator, vec![], (510, false)), [Element::Mark(Idle)]);
    assert_eq!(operator.wake_at(), None);
    assert_eq!(
        step(&mut operator, vec![7], (600, false)),
        [Element::Mark(Active), record(7), watermark(6)]
    );
    assert_eq!(operator.wake_at(), Some(610));
}

#[test]
fn being_held_back_makes_no_partition_idle_and_moves_no_watermark() {
    let timeout = Duration::from_millis(10);
    let watermarks = Watermarks::monotonic().per_partition(2, |time: &i64| time % 2);
    let mut operator = assign_timestamps(|&time| time, watermarks.with_idleness(timeout)).unwrap();
    assert_eq!(
        step(&mut operator, vec![1, 100], (0, false)),
        [record(1), record(100), watermark(0)]
    );
    assert_eq!(step(&mut operator, vec![102], (500, true)), [record(102)]);
    assert_eq!(step(&mut operator, vec![104], (509, false)), [record(104)]);
    assert_eq!(step(&mut operator, vec![], (510, false)), [watermark(103)]);

    let mut operator = generator(Watermarks::monotonic().advancing_after(timeout));
    assert_eq!(step(&mut operator, vec![1], (0, false)), [record(1), watermark(0)]);
    assert_eq!(step(&mut operator, vec![], (500, true)), []);
    assert_eq!(step(&mut operator, vec![], (515, false)), [watermark(5)]);
    assert_eq!(step(&mut operator, vec![], (i64::MAX, false)), [watermark(i64::MAX - 510)]);
}
