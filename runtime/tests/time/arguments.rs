use std::num::Wrapping;
use std::ops::AddAssign;
use std::ops::Bound::Included;
use std::time::Duration;

use catchment::windows::{
    Assigner, Count, Early, Every, Global, ProcessingTime, Session, Sliding, SumOverflow, Tumbling,
};
use catchment::{DataStream, Environment, JobError, Misuse, TimeDomain, TimeError, Watermarks};

use crate::ms;
use crate::support::within_deadline;

fn timed(watermarks: Watermarks) -> DataStream<i64> {
    Environment::inline().from_data([1]).assign_timestamps(|&time| time, watermarks)
}

fn error_of<T: Send + 'static>(stream: DataStream<T>) -> JobError {
    let env = stream.environment().clone();
    stream.name("culprit").for_each(drop);
    let error = env.execute().unwrap_err();
    assert!(error.to_string().starts_with("`culprit` ("), "{error}");
    assert!(error.to_string().contains("arguments.rs"), "{error}");
    error
}

fn refusal<T: Send + 'static>(stream: DataStream<T>) -> TimeError {
    let error = error_of(stream);
    assert!(matches!(error, JobError::Invalid { .. }), "{error}");
    error.downcast_ref::<TimeError>().unwrap().clone()
}

fn refusal_of(assigner: impl Assigner<i64>) -> TimeError {
    refusal(timed(Watermarks::monotonic()).window_all(assigner).count())
}

fn expiring<T: Clone + Send + 'static>(stream: DataStream<T>, lifetime: Duration) -> DataStream<T> {
    stream.key_by(|_| ()).expire_state(lifetime, TimeDomain::EventTime).reduce(|first, _| first)
}

#[test]
fn zero_is_refused() {
    let zero = |what| TimeError::Zero { what };
    assert_eq!(refusal_of(Tumbling::of(ms(0))), zero("window size"));
    assert_eq!(refusal_of(ProcessingTime(Tumbling::of(ms(0)))), zero("window size"));
    assert_eq!(refusal_of(Sliding::of(ms(5), ms(0))), zero("window slide"));
    assert_eq!(refusal_of(Session::with_gap(ms(0))), zero("session gap"));
    assert_eq!(refusal_of(Count::of(0)), zero("window size"));
    assert_eq!(refusal_of(Count::of(1).every(0)), zero("window slide"));
    assert_eq!(refusal(timed(Watermarks::monotonic().with_idleness(ms(0)))), zero("idle timeout"));
    for every in [Every::Records(0), Every::EventTime(ms(0)), Every::ProcessingTime(ms(0))] {
        assert_eq!(refusal_of(Early(Global, every)), zero("period of early results"));
    }
    assert_eq!(refusal_of(Early(Tumbling::of(ms(0)), Every::Records(1))), zero("window size"));
    assert_eq!(refusal(expiring(timed(Watermarks::monotonic()), ms(0))), zero("state's lifetime"));
}

#[test]
fn every_duration_must_be_whole_milliseconds_that_fit() {
    for duration in [Duration::from_micros(1500), ms(i64::MAX as u64 + 1)] {
        let bad = |what| match duration < ms(2) {
            true => TimeError::Fractional { what, duration },
            false => TimeError::TooLong { what, duration },
        };
        assert_eq!(refusal_of(Tumbling::of(duration)), bad("window size"));
        assert_eq!(refusal_of(Tumbling::of(ms(5)).with_offset(duration)), bad("window offset"));
        assert_eq!(refusal_of(Sliding::of(ms(5), duration)), bad("window slide"));
        assert_eq!(refusal_of(Session::with_gap(duration)), bad("session gap"));
        let disorder = Watermarks::bounded_out_of_orderness(duration);
        assert_eq!(refusal(timed(disorder)), bad("out-of-orderness"));
        let windows = timed(Watermarks::monotonic()).window_all(Tumbling::of(ms(5)));
        assert_eq!(refusal(windows.allowed_lateness(duration).count()), bad("allowed lateness"));
        assert_eq!(
            refusal_of(Early(Global, Every::EventTime(duration))),
            bad("period of early results")
        );
        let keyed = timed(Watermarks::monotonic()).key_by(|&n| n);
        let join = keyed.clone().as_of_join(keyed).within(duration);
        assert_eq!(refusal(join.apply(|_, _| ())), bad("join's reach"));
        assert_eq!(
            refusal(expiring(timed(Watermarks::monotonic()), duration)),
            bad("state's lifetime")
        );
    }
}

#[test]
fn a_record_may_be_in_only_so_many_sliding_windows() {
    within_deadline(|| {
        let limit = Sliding::MAX_OVERLAP;
        let error = refusal_of(Sliding::of(ms(2 * limit + 1), ms(2)));
        assert_eq!(error, TimeError::TooManyWindows { overlap: limit + 1 });
        assert!(error.to_string().contains("the limit is 100000"), "{error}");

        let counts =
            timed(Watermarks::monotonic()).window_all(Sliding::of(ms(limit), ms(1))).count();
        assert_eq!(counts.execute_and_collect()?.try_to_vec()?.len() as u64, limit);
        Ok(())
    });
}

#[test]
fn reversed_join_bounds_are_refused() {
    let keyed = timed(Watermarks::monotonic()).key_by(|&n| n);
    let join = keyed.clone().interval_join(keyed, (Included(2), Included(1))).apply(|_, _| ());
    assert_eq!(refusal(join), TimeError::ReversedBounds { lower: 2, upper: 1 });

    let keyed = timed(Watermarks::monotonic()).key_by(|&n| n);
    let join = keyed.clone().interval_join(keyed, (Included(2), Included(1))).full_outer(|_, _| ());
    assert_eq!(refusal(join), TimeError::ReversedBounds { lower: 2, upper: 1 });
}

#[test]
fn a_bad_dynamic_gap_fails_the_job() {
    let sessions = timed(Watermarks::monotonic()).window_all(Session::with_dynamic_gap(|_| ms(0)));
    let error = error_of(sessions.count());
    assert_eq!(error.downcast_ref(), Some(&TimeError::Zero { what: "session gap" }));
}

#[test]
fn event_time_on_a_stream_without_timestamps_is_refused_even_if_it_is_empty() {
    let untimed = || Environment::inline().from_sequence(0..0);
    let [keyed, other] = [(); 2].map(|()| untimed().key_by(|&n| n));
    let half_timed = timed(Watermarks::monotonic());
    let half_timed = half_timed.environment().from_data([2]).union(half_timed);
    for error in [
        error_of(untimed().window_all(Tumbling::of(ms(1))).count()),
        error_of(untimed().window_all(Session::with_gap(ms(1))).count()),
        error_of(half_timed.window_all(Tumbling::of(ms(1))).count()),
        error_of(keyed.clone().interval_join(keyed, 0..1).apply(|_, _| ())),
        error_of(untimed().key_by(|&n| n).sort_by_time().into_stream()),
        error_of(expiring(untimed(), ms(1))),
        error_of(other.clone().as_of_join(other).apply(|_, _| ())),
        error_of(untimed().window_all(Early(Global, Every::EventTime(ms(1)))).count()),
        error_of(untimed().with_timestamps()),
    ] {
        assert!(matches!(error, JobError::Invalid { misuse: Misuse::NoTimestamps, .. }), "{error}");
    }
}

#[test]
fn a_timer_without_a_function_fails_the_job() {
    let keyed = timed(Watermarks::monotonic()).key_by(|&n| n);
    let stream: DataStream<()> =
        keyed.process(|_: &mut Option<()>, time, cx| cx.register_event_time_timer(time));
    let error = error_of(stream);
    assert_eq!(error.downcast_ref(), Some(&TimeError::NoTimerFunction));
    assert!(error.to_string().contains("use process_with_timers"));

    for domain in [TimeDomain::EventTime, TimeDomain::ProcessingTime] {
        let expiring = timed(Watermarks::monotonic()).key_by(|&n| n).expire_state(ms(1), domain);
        let stream: DataStream<()> =
            expiring.process(move |_: &mut Option<()>, time, cx| match domain {
                TimeDomain::EventTime => cx.register_event_time_timer(time),
                TimeDomain::ProcessingTime => cx.register_processing_time_timer(time),
            });
        assert_eq!(error_of(stream).downcast_ref(), Some(&TimeError::NoTimerFunction));
    }
}

#[test]
fn count_windows_in_processing_time_are_refused() {
    assert_eq!(refusal_of(ProcessingTime(Count::of(3))), TimeError::CountInProcessingTime);
}

#[test]
fn early_results_that_make_no_sense_are_refused() {
    let (windows, every) = (Tumbling::of(ms(9)), Every::EventTime(ms(1)));
    assert_eq!(refusal_of(Early(Count::of(3), every)), TimeError::CannotFireEarly);
    assert_eq!(refusal_of(Early(Early(windows, every), every)), TimeError::CannotFireEarly);
    assert_eq!(
        refusal_of(Early(ProcessingTime(windows), every)),
        TimeError::EventTimeInProcessingTime
    );
    assert_eq!(
        refusal_of(ProcessingTime(Early(windows, every))),
        TimeError::EventTimeInProcessingTime
    );
}

/// The sums of `term` for each of the records at 0, 4 and 2 ms, which come in that order.
fn sums<N>(assigner: impl Assigner<i64>, term: N) -> DataStream<N>
where
    N: AddAssign + Default + Copy + Send + 'static,
{
    let times = Environment::inline().from_data([0, 4, 2]);
    let windows = times.assign_timestamps(|&time| time, Watermarks::none()).window_all(assigner);
    windows.sum(move |_| term).map(|sum| sum.value)
}

fn overflow<N: Send + 'static>(sums: DataStream<N>) -> Option<&'static str> {
    let error = sums.execute_and_collect().unwrap().try_to_vec().err()?;
    error.downcast_ref::<SumOverflow>().map(|overflow| overflow.type_name)
}

#[test]
fn a_sum_that_overflows_fails_the_job() {
    within_deadline(|| {
        let tumbling = Tumbling::of(ms(10));
        assert_eq!(sums(tumbling, 85_u8).execute_and_collect()?.try_to_vec()?, [255]);
        assert_eq!(overflow(sums(tumbling, 86_u8)), Some("u8"));
        assert_eq!(overflow(sums(tumbling, i64::MIN / 2)), Some("i64"));
        assert_eq!(overflow(sums(Count::of(2), u128::MAX)), Some("u128"));
        // These overflow only as panes or sessions merge.
        assert_eq!(overflow(sums(Sliding::of(ms(4), ms(1)), usize::MAX)), Some("usize"));
        assert_eq!(overflow(sums(Session::with_gap(ms(2)), i32::MAX)), Some("i32"));

        let wrapped = sums(tumbling, Wrapping(86_u8));
        assert_eq!(wrapped.execute_and_collect()?.try_to_vec()?, [Wrapping(2)]);
        Ok(())
    });
}

#[test]
fn an_error_from_a_process_function_can_be_downcast() {
    let stream = Environment::inline().from_data(["x"]).process(|text, cx| {
        cx.push(text.parse::<u8>()?);
        Ok(())
    });
    assert!(error_of(stream).downcast_ref::<std::num::ParseIntError>().is_some());
}

#[test]
fn the_guards_of_a_feed_must_not_be_zero() {
    let zero = |what| TimeError::Zero { what };
    let (times, plain) = (|| Environment::inline().from_data([1]), Watermarks::monotonic);
    let bounded = times().assign_timestamps(|&time| time, plain().with_max_jump(ms(0)));
    assert_eq!(refusal(bounded), zero("maximum jump"));
    let split = times().assign_timestamps(|&time| time, plain().per_partition(0, |_: &i64| ()));
    assert_eq!(refusal(split), zero("number of partitions"));
    assert_eq!(refusal(timed(plain().advancing_after(ms(0)))), zero("silence"));
}

#[test]
fn partitions_come_last_among_the_rules() {
    let times = || Environment::inline().from_data([1]);
    let split = || Watermarks::monotonic().per_partition(1, |_: &i64| ());
    let bounded = times().assign_timestamps(|&time| time, split().with_max_jump(ms(5)));
    assert_eq!(refusal(bounded), TimeError::RuleAfterPartitions);
    let twice = times().assign_timestamps(|&time| time, split().per_partition(1, |_: &i64| ()));
    assert_eq!(refusal(twice), TimeError::RuleAfterPartitions);
}

#[test]
fn a_window_that_is_over_before_any_watermark_has_late_records() {
    let times = Environment::inline().from_data([i64::MIN]);
    let times = times.assign_timestamps(|&time| time, Watermarks::monotonic());
    let error = error_of(times.window_all(Tumbling::of(ms(1))).count());
    assert!(matches!(error, JobError::Late(_)), "{error}");
}
