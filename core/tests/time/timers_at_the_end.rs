use catchment_core::ops::window::{Options, sum};
use catchment_core::ops::{admit_all, keyed_process};
use catchment_core::plumbing::{Context, Operator, Outlet};
use catchment_core::process::{KeyedContext, TimeDomain, Timer};
use catchment_core::time::TimeError;
use catchment_core::windows::{Assigner, ProcessingTime, Tumbling};
use catchment_core::{BoxError, ByValue};

use crate::support::{END, batch, end, feed, ms, record, records, watermark};

type Cx<'a> = KeyedContext<'a, (), i64>;

/// One key, whose timers emit their times before `on_timer` sees them.
fn timers(
    on_record: impl Fn(i64, &mut Cx<'_>),
    on_timer: impl Fn(Timer, &mut Cx<'_>),
) -> impl Operator<i64, i64> {
    keyed_process(
        admit_all(),
        ByValue(|_: &i64| ()),
        move |_: &mut Option<()>, record, cx| on_record(record, cx),
        move |_, timer, cx| {
            cx.push(timer.time);
            on_timer(timer, cx);
        },
    )
}

/// The number of timers in a chain from 0, on an input that ends at `latest`.
fn chain(latest: i64, next: impl Fn(i64, &Cx<'_>) -> Option<i64>) -> Result<usize, BoxError> {
    let mut operator = timers(
        |_, cx| cx.register_event_time_timer(0),
        |timer, cx| next(timer.time, cx).into_iter().for_each(|t| cx.register_event_time_timer(t)),
    );
    Ok(records(feed(&mut operator, [record(0, latest), watermark(END)])?).len())
}

#[test]
fn a_periodic_processing_time_timer_fires_once_and_before_the_last_watermark() {
    let mut operator = timers(
        |time, cx| cx.register_processing_time_timer(time),
        |timer, cx| {
            assert!(cx.is_ending());
            cx.register_processing_time_timer(timer.time + 1);
        },
    );
    let output = feed(&mut operator, [record(5, 40), watermark(70), watermark(END)]).unwrap();
    assert_eq!(output, [watermark(70), record(5, 71), watermark(END)]);

    assert_eq!(operator.wake_at(), None);
    let mut out = Outlet::new(10);
    let much_later = Context { clock: &|| 1000, ..Context::default() };
    operator.process(&mut batch([]), &mut out, &much_later).unwrap();
    assert!(out.batch().is_empty());
    assert_eq!(end(&mut operator).unwrap(), []);
    assert_eq!(operator.gauges().timers, 1);
}

#[test]
fn event_time_comes_first_and_timers_may_set_and_delete_the_other_kind() {
    let mut operator = timers(
        |_, cx| {
            cx.register_event_time_timer(100);
            [1, 2, 3].into_iter().for_each(|time| cx.register_processing_time_timer(time));
        },
        |timer, cx| match (timer.domain, timer.time) {
            (TimeDomain::EventTime, 100) => {
                cx.delete_processing_time_timer(1);
                cx.register_processing_time_timer(4);
            }
            (TimeDomain::ProcessingTime, 2) => {
                cx.delete_processing_time_timer(3);
                cx.register_event_time_timer(200);
            }
            _ => {}
        },
    );
    let output = feed(&mut operator, [record(0, 0), watermark(END)]).unwrap();
    assert_eq!(records(output), [100, 2, 200, 4]);
    assert_eq!((operator.gauges().keys, operator.gauges().timers), (0, 0));
}

#[test]
fn a_chain_may_catch_up_with_the_input_and_go_a_thousand_rounds_past_it() {
    let until = |last| move |time, _: &Cx<'_>| (time < last).then_some(time + 1);
    assert_eq!(chain(5000, until(6000)).unwrap(), 6001);
    assert_eq!(chain(5000, |time, cx| (!cx.is_ending()).then_some(time + 1)).unwrap(), 1);

    let endless =
        [chain(5000, until(6001)), chain(5000, |t, _| Some(t)), chain(5000, |t, _| Some(1 - t))];
    for error in endless.map(Result::unwrap_err) {
        assert_eq!(error.downcast_ref(), Some(&TimeError::EndlessTimers { rounds: 1000 }));
        assert!(error.to_string().contains("cx.is_ending()"), "{error}");
    }
}

#[test]
fn a_chain_that_starts_after_the_last_watermark_fails_too() {
    let mut operator = timers(
        |time, cx| cx.register_event_time_timer(time),
        |timer, cx| cx.register_event_time_timer(timer.time + 1),
    );
    feed(&mut operator, [watermark(END), record(0, 0)]).unwrap();
    assert!(end(&mut operator).unwrap_err().is::<TimeError>());
}

#[test]
fn many_timers_that_each_set_one_more_are_no_chain() {
    let mut operator = timers(
        |time, cx| cx.register_event_time_timer(time),
        |timer, cx| {
            if timer.time % 2 == 0 {
                cx.register_event_time_timer(timer.time + 1);
            }
        },
    );
    let script = (0..3000).map(|n| record(2 * n, 0)).chain([watermark(END)]);
    assert_eq!(records(feed(&mut operator, script).unwrap()), Vec::from_iter(0..6000));
}

#[test]
fn what_is_set_after_the_last_watermark_fires_when_the_input_ends() {
    let mut operator = timers(
        |time, cx| {
            cx.register_event_time_timer(time);
            cx.register_processing_time_timer(time + 1);
        },
        |_, _| (),
    );
    let output = feed(&mut operator, [record(1, 1), watermark(END), record(7, 7)]).unwrap();
    assert_eq!(records(output), [1, 2]);
    assert_eq!(operator.wake_at(), Some(8));
    assert_eq!(records(end(&mut operator).unwrap()), [7, 8]);

    let by_clock = ProcessingTime(Tumbling::of(ms(10)));
    let mut sums =
        by_clock.operator(ByValue(|_: &i64| ()), sum(|&n| n), Options::default()).unwrap();
    let early = records(feed(&mut sums, [record(1, 1), watermark(END), record(7, 7)]).unwrap());
    let rest = records(end(&mut sums).unwrap());
    assert_eq!(
        [early, rest].map(|sums| Vec::from_iter(sums.iter().map(|sum| sum.value))),
        [[1], [7]]
    );
}
