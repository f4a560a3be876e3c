//! What `run_keyed` holds back of timely's time: in loops, and for records that have no stamp.

use std::time::Duration;

use catchment::timely::TimelyStream;
use catchment::windows::{Count, ProcessingTime, Session, Tumbling};
use catchment::{CollectingSink, DataStream, KeySelector, KeyedStream};
use timely::Config;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::vec::Filter;
use timely::dataflow::operators::{
    CapabilitySet, Concat, ConnectLoop, Feedback, Input, Operator, ToStream,
};
use timely::dataflow::{InputHandleVec, StreamVec};

use crate::support::{sorted, within_deadline};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// Halves each number, in one of the ways in which a job can keep it for a while.
fn halve(way: usize, keyed: KeyedStream<i64, impl KeySelector<i64>>) -> DataStream<i64> {
    let moment = ProcessingTime(Tumbling::of(Duration::from_millis(2)));
    let same = match way {
        0 => keyed.into_stream(),
        1 => keyed.reduce(|_, new| new),
        2 => keyed.window(Count::of(1)).sum(|&n| n).map(|sum| sum.value),
        3 => keyed.window(Tumbling::of(DAY)).sum(|&n| n).map(|sum| sum.value),
        4 => keyed.window(Session::with_gap(DAY)).sum(|&n| n).map(|sum| sum.value),
        5 => keyed.window(moment).sum(|&n| n).map(|sum| sum.value),
        _ => keyed.process_with_timers(
            |kept: &mut Option<i64>, n, cx| {
                *kept = Some(n);
                cx.register_event_time_timer(cx.timestamp().unwrap() + 1_000_000);
            },
            |kept, _, cx| kept.take().into_iter().for_each(|n| cx.push(n)),
        ),
    };
    same.map(|n| n / 2)
}

#[test]
fn a_loop_ends_when_it_has_no_records_or_timers_left() {
    within_deadline(|| {
        for (way, workers) in (0..7).flat_map(|way| [(way, 1), (way, 3)]) {
            let sink = CollectingSink::new();
            let seen = sink.clone();
            let guards = timely::execute(Config::process(workers), move |worker| {
                let first = (worker.index() == 0).then_some(8_i64);
                worker.dataflow::<i64, _, _>(|scope| {
                    let (handle, again) = scope.feedback::<Vec<i64>>(1);
                    let numbers = first.to_stream(scope).container::<Vec<_>>().concat(again);
                    // Each half is years after the last, and so never late.
                    let timestamp = |n: &i64| (10 - n) << 40;
                    let halves = numbers.run_keyed(|&n| n, timestamp, |keyed| halve(way, keyed));
                    let halves = halves.unwrap();
                    halves.clone().sink_to(&seen);
                    halves.filter(|&n| n > 0).connect_loop(handle);
                });
            })?;
            drop(guards);
            assert_eq!(sorted(sink.elements().to_vec()), [0, 1, 2, 4], "way {way}");
        }
        Ok(())
    });
}

/// Sends the odd numbers on with no stamp.
fn unstamp_odd(numbers: StreamVec<'_, i64, i64>) -> StreamVec<'_, i64, i64> {
    numbers.unary::<CapacityContainerBuilder<Vec<i64>>, _, _, _>(Pipeline, "Unstamp", |_, _| {
        |input, output| {
            input.for_each(|stamp, numbers| {
                for number in numbers.drain(..) {
                    match number % 2 {
                        0 => output.session(&stamp).give(number),
                        _ => output.session(&CapabilitySet::<i64>::new()).give(number),
                    }
                }
            });
        }
    })
}

/// Sends each number at its time, and returns the results before the input ends and after.
fn with_odd_unstamped(sent: &'static [(i64, i64)], is_windowed: bool) -> [Vec<i64>; 2] {
    let (before, mut after) = timely::execute_directly(move |worker| {
        let mut input = InputHandleVec::new();
        let mut output = worker.dataflow::<i64, _, _>(|scope| {
            let tens = Tumbling::of(Duration::from_millis(10));
            let results = unstamp_odd(scope.input_from(&mut input)).run_keyed(
                |_| (),
                |&n| n,
                |keyed| match is_windowed {
                    true => keyed.window(tens).sum(|&n| n).map(|sum| sum.value),
                    false => keyed.into_stream(),
                },
            );
            results.unwrap().collect_async()
        });
        let mut settle = || (0..10).for_each(|_| _ = worker.step());
        for &(time, number) in sent {
            input.advance_to(time);
            settle();
            input.send(number);
            input.flush();
            settle();
        }
        (output.try_drain().unwrap(), output)
    });
    [before, after.try_to_vec().unwrap()]
}

#[test]
fn a_record_with_no_stamp_is_processed_at_once() {
    within_deadline(|| {
        let results = with_odd_unstamped(&[(10, 21), (10, 22), (30, 5)], false);
        assert_eq!(results, [vec![21, 22, 5], vec![]]);
        Ok(())
    });
}

#[test]
fn records_with_no_stamp_fill_windows_like_any_other() {
    within_deadline(|| {
        let sent = &[(10, 11), (20, 52), (20, 21), (20, 53), (30, 71)];
        assert_eq!(with_odd_unstamped(sent, true), [vec![11, 21], vec![52 + 53, 71]]);
        let sent = &[(10, 11), (10, 13)];
        assert_eq!(with_odd_unstamped(sent, true), [vec![], vec![11 + 13]]);
        Ok(())
    });
}
