//! Mistakes are refused, and nothing is lost in silence.

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use catchment_core::chain::{Chain, ChainError};
use catchment_core::time::{TimeError, Timed, Watermarks};
use catchment_core::windows::{Count, ProcessingTime, Session, SumOverflow, Tumbling};
use catchment_core::{CollectingSink, OutputTag};

use crate::ms;

const SIDE: OutputTag<u8> = OutputTag::new("side");

fn untimed<'a>() -> Chain<'a, u8> {
    Chain::new(|| 0)
}

fn timed<'a>() -> Chain<'a, u8, u8, Timed> {
    Chain::timed(|| 0)
}

fn mistake<'a, T: Send + 'a, Time>(chain: Chain<'a, u8, T, Time>) -> ChainError {
    chain.for_each(drop).unwrap_err()
}

fn cause<E: Error + Clone + 'static>(error: &ChainError) -> E {
    let cause: &(dyn Error + 'static) = match error {
        ChainError::Argument { error, .. } => error,
        ChainError::Failed { error, .. } => &**error,
        _ => panic!("it has no cause: {error}"),
    };
    cause.downcast_ref::<E>().expect("the cause is kept").clone()
}

#[test]
fn a_report_of_all_sources_names_the_cause_once() {
    let mut failing = untimed().try_map(|_| Err::<u8, _>("bad row")).for_each(drop).unwrap();
    let refused = mistake(untimed().key_by(|&n| n).count_window(0).count());
    let causes = ["bad row".to_string(), cause::<TimeError>(&refused).to_string()];
    for (error, cause) in [failing.push(1).unwrap_err(), refused].iter().zip(causes) {
        let chain = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
        let report = Vec::from_iter(chain.map(ToString::to_string)).join(": ");
        assert_eq!(report.matches(&cause).count(), 1, "{report}");
    }
}

#[test]
fn bad_arguments_are_refused() {
    let micro = Duration::from_micros(1);
    let lagging = Watermarks::bounded_out_of_orderness(micro);
    let errors = [
        mistake(timed().window_all(Tumbling::of(ms(0))).count()),
        mistake(untimed().key_by(|&n| n).count_window(0).count()),
        mistake(untimed().window_all(ProcessingTime(Count::of(1))).count()),
        mistake(untimed().assign_timestamps(|_| 0, lagging)),
        mistake(timed().window_all(Tumbling::of(ms(1))).allowed_lateness(micro).count()),
    ];
    assert!(errors.iter().all(|error| matches!(error, ChainError::Argument { .. })));
    let expected = [
        TimeError::Zero { what: "window size" },
        TimeError::Zero { what: "window size" },
        TimeError::CountInProcessingTime,
        TimeError::Fractional { what: "out-of-orderness", duration: micro },
        TimeError::Fractional { what: "allowed lateness", duration: micro },
    ];
    assert_eq!(errors.each_ref().map(cause::<TimeError>), expected);
}

#[test]
fn event_time_needs_timestamps() {
    for error in [
        mistake(untimed().with_timestamps()),
        mistake(untimed().window_all(Session::with_gap(ms(1))).count()),
        mistake(untimed().window_all(Count::of(1)).count().with_timestamps()),
    ] {
        assert!(matches!(error, ChainError::NoTimestamps { .. }), "{error}");
    }
    let by_clock = untimed().window_all(ProcessingTime(Tumbling::of(ms(1)))).count();
    let mut pipeline = by_clock.with_timestamps().for_each(drop).unwrap();
    pipeline.push(1).unwrap();
    pipeline.finish().unwrap();
}

#[test]
fn the_first_mistake_is_reported_with_its_line() {
    let line = line!() + 1;
    let first = untimed().window_all(Count::of(0)).count();
    let error = mistake(first.with_timestamps());
    assert!(matches!(error, ChainError::Argument { .. }));
    assert!(error.to_string().contains(&format!("{}:{line}:", file!())), "{error}");
}

#[test]
fn a_side_output_needs_an_operator_that_has_one_and_one_reader() {
    let sender = || untimed().flat_map_into(|n, out| out.push(n));
    let error = mistake(sender().map(|n| n).side_output(SIDE, drop));
    assert!(matches!(error, ChainError::NoSideOutputs { .. }));
    let error = mistake(sender().side_output(SIDE, drop).side_output(SIDE, drop));
    assert!(matches!(error, ChainError::SideOutputReused { .. }));
    let same_name = OutputTag::<char>::new(SIDE.name());
    assert!(sender().side_output(SIDE, drop).side_output(same_name, drop).for_each(drop).is_ok());
}

#[test]
fn records_for_an_unread_side_output_are_counted() {
    let chain = untimed().process(|n, cx| cx.push_to(SIDE, n));
    let mut pipeline = chain.for_each(|()| ()).unwrap();
    (0..3).try_for_each(|n| pipeline.push(n)).unwrap();
    assert_eq!(pipeline.finish().unwrap().unread_side_records, 3);
}

#[test]
fn late_records_fail_the_finish_even_if_their_side_output_is_named_but_not_read() {
    let windows = || timed().window_all(Tumbling::of(ms(10)));
    for windows in [windows(), windows().drop_late_data().side_output_late_data(SIDE)] {
        let sums = CollectingSink::new();
        let chain = windows.reduce(|a, b| a + b);
        let mut pipeline = chain.sink_to(&sums).unwrap();
        pipeline.watermark(15).unwrap();
        pipeline.watermark(2).unwrap();
        [(1, 3), (2, 12), (4, 4)]
            .into_iter()
            .try_for_each(|(n, at)| pipeline.push_at(n, at))
            .unwrap();
        let error = pipeline.finish().unwrap_err();
        assert!(matches!(error, ChainError::Late { count: 2, timestamp: 3, watermark: 15, .. }));
        assert_eq!(sums.elements(), [2]);
    }
}

#[test]
fn leave_to_drop_late_records_holds_for_one_window_only() {
    let mut pipeline = timed()
        .window_all(Tumbling::of(ms(100)))
        .drop_late_data()
        .reduce(u8::max)
        .assign_timestamps(|&n| n.into(), Watermarks::monotonic())
        .window_all(Tumbling::of(ms(10)))
        .count()
        .for_each(drop)
        .unwrap();
    pipeline.push_at(50, 0).unwrap();
    pipeline.watermark(99).unwrap();
    pipeline.push_at(0, 0).unwrap();
    pipeline.push_at(5, 100).unwrap();
    assert!(matches!(pipeline.finish(), Err(ChainError::Late { count: 1, timestamp: 5, .. })));
}

#[test]
fn an_error_loses_no_earlier_record_and_stops_the_pipeline() {
    for bad in 0..12 {
        let mut side = Vec::new();
        let passed = CollectingSink::new();
        let mut pipeline = untimed()
            .flat_map(|n| 0..n)
            .try_map(|n| if n == bad { Err("bad") } else { Ok(n) })
            .process(|n, cx| {
                cx.push(n);
                cx.push_to(SIDE, n);
            })
            .side_output(SIDE, |n| side.push(n))
            .sink_to(&passed)
            .unwrap();
        assert!(matches!(pipeline.push(12), Err(ChainError::Failed { .. })));
        assert!(matches!(pipeline.push(1), Err(ChainError::AlreadyFailed)));
        assert!(matches!(pipeline.finish(), Err(ChainError::AlreadyFailed)));
        assert_eq!(passed.elements(), Vec::from_iter(0..bad));
        assert_eq!(side, Vec::from_iter(0..bad));
    }
}

#[test]
fn a_failed_pipeline_fires_nothing_and_asks_for_no_wake() {
    let counts = CollectingSink::new();
    let checked = untimed().try_map(|n| n.checked_sub(1).ok_or("zero"));
    let windows = checked.window_all(ProcessingTime(Tumbling::of(ms(10))));
    let mut pipeline = windows.count().sink_to(&counts).unwrap();
    pipeline.push(1).unwrap();
    assert_eq!(pipeline.next_timer(), Some(10));
    pipeline.push(0).unwrap_err();
    assert_eq!(pipeline.next_timer(), None);
    pipeline.finish().unwrap_err();
    assert!(counts.is_empty());
}

#[test]
fn a_panic_fails_the_pipeline() {
    let mut pipeline = untimed().map(|n| 1 / n).for_each(drop).unwrap();
    catch_unwind(AssertUnwindSafe(|| pipeline.push(0))).unwrap_err();
    assert!(matches!(pipeline.push(1), Err(ChainError::AlreadyFailed)));
}

#[test]
fn the_operators_own_errors_reach_the_caller() {
    let sums = timed().window_all(Tumbling::of(ms(10))).sum(|&n| n);
    let mut pipeline = sums.for_each(drop).unwrap();
    (0..2).try_for_each(|at| pipeline.push_at(200, at)).unwrap();
    assert_eq!(cause::<SumOverflow>(&pipeline.finish().unwrap_err()).type_name, "u8");

    let keyed = || timed().key_by(|&n| n);
    let unhandled = keyed().process(|_: &mut Option<()>, _, cx| cx.register_event_time_timer(0));
    let endless = keyed().process_with_timers(
        |_: &mut Option<()>, _, cx| cx.register_event_time_timer(0),
        |_, timer, cx| {
            assert!(timer.time < 100_000, "the finish does not return");
            cx.register_event_time_timer(timer.time + 1);
        },
    );
    let errors = [unhandled, endless].map(|chain| {
        let mut pipeline = chain.for_each(|()| ()).unwrap();
        pipeline.push_at(1, 0).unwrap();
        cause::<TimeError>(&pipeline.finish().unwrap_err())
    });
    assert_eq!(errors, [TimeError::NoTimerFunction, TimeError::EndlessTimers { rounds: 1000 }]);
}
