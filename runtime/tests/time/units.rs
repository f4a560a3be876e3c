//! Event time in micro- and nanoseconds.

use std::time::Duration;

use catchment::windows::{Assigner, ProcessingTime, Session, Sliding, Tumbling};
use catchment::{
    BoxError, CollectingSink, Environment, JobError, OutputTag, TimeDomain, TimeError, TimeUnit,
    Watermarks,
};
use catchment_core::chain::{Chain, ChainError};

use crate::ms;
use crate::support::{on_every_engine, sorted};

/// Makes the duration of so many of a unit.
type Length = fn(u64) -> Duration;

const UNITS: [(TimeUnit, Length); 3] = [
    (TimeUnit::Millis, Duration::from_millis),
    (TimeUnit::Micros, Duration::from_micros),
    (TimeUnit::Nanos, Duration::from_nanos),
];

/// A time in 2027, if it counts nanoseconds.
const START: i64 = 1_800_000_000_000_000_000;

/// Each firing's key, start, end and sum, and then the late records.
type Results = (Vec<(i64, i64, i64, i64)>, Vec<i64>);

fn sums(env: &Environment, length: Length, kind: impl Assigner<i64>) -> Result<Results, BoxError> {
    const LATE: OutputTag<i64> = OutputTag::new("late");
    let times = env.from_data((0..300).map(|n| START + 3 * n + n * n % 61)).map(|time| time);
    let watermarks = Watermarks::bounded_out_of_orderness(length(7))
        .with_max_jump(length(40))
        .per_partition(1, |_: &i64| ());
    let keyed = times.assign_timestamps(|&time| time, watermarks).key_by(|time| time % 5);
    let windows = keyed.window(kind).allowed_lateness(length(4)).side_output_late_data(LATE);
    let sums = windows.sum(|time| time - START);
    let mut late = sums.side_output(LATE).collect_async();
    let sums = sums.map(|sum| (sum.key, sum.window.start(), sum.window.end(), sum.value));
    Ok((sorted(sums.execute_and_collect()?.try_to_vec()?), sorted(late.try_to_vec()?)))
}

#[test]
fn the_same_numbers_give_the_same_results_in_every_unit() {
    on_every_engine(|env| {
        let [millis, micros, nanos] = UNITS.map(|(unit, length)| {
            let env = &env.set_time_unit(unit).set_parallelism(1 + unit as usize);
            let gap = move |time: &i64| length(1 + time.unsigned_abs() % 9);
            [
                sums(env, length, Tumbling::of(length(10)).with_offset(length(3))),
                sums(env, length, Sliding::of(length(15), length(5))),
                sums(env, length, Session::with_gap(length(6))),
                sums(env, length, Session::with_dynamic_gap(gap)),
            ]
            .map(Result::unwrap)
        });
        assert!(millis.iter().all(|(sums, late)| !sums.is_empty() && !late.is_empty()));
        assert_eq!((&micros, &nanos), (&millis, &millis));
        Ok(())
    });
}

#[test]
fn windows_that_fold_before_the_exchange_use_the_unit() {
    on_every_engine(|env| {
        let times = env.set_time_unit(TimeUnit::Micros).set_parallelism(2).from_sequence(0..3_000);
        let timed = times.assign_timestamps(|&time| time as i64, Watermarks::monotonic());
        let counts = timed.key_by(|_| ()).window(Tumbling::of(ms(1))).count();
        let mut counts = counts.map(|count| (count.window.end(), count.value)).collect_async();
        assert!(env.plan().contains("partial"));
        env.execute()?;
        assert_eq!(counts.try_to_vec()?, [(1_000, 1_000), (2_000, 1_000), (3_000, 1_000)]);
        Ok(())
    });
}

#[test]
fn the_clock_still_counts_milliseconds_and_its_windows_are_stamped_in_the_unit() {
    on_every_engine(|env| {
        let (input, clicks) = env.set_time_unit(TimeUnit::Micros).use_virtual_clock().input();
        let counts = clicks.window_all(ProcessingTime(Tumbling::of(Duration::from_micros(2_500))));
        let mut seen = counts
            .count()
            .process(|n, cx| {
                cx.push((n.window.start(), cx.timestamp(), cx.current_processing_time()))
            })
            .collect_async();
        let job = env.execute_async()?;
        job.advance_clock(ms(6))?;
        input.send(())?;
        job.advance_clock(ms(100))?;
        assert_eq!(seen.try_drain()?, [(5_000, Some(7_499), 8)]);
        Ok(())
    });
}

#[test]
fn silence_moves_the_watermark_at_the_pace_of_the_clock() {
    on_every_engine(|env| {
        let (input, times) = env.set_time_unit(TimeUnit::Nanos).use_virtual_clock().input();
        let watermarks = Watermarks::monotonic().advancing_after(ms(50)).with_idleness(ms(10));
        let timed = times.assign_timestamps(|&time| time, watermarks);
        let mut counts = timed.window_all(Tumbling::of(ms(100))).count().collect_async();
        let job = env.execute_async()?;
        input.send(START + 30_500_000)?;
        job.advance_clock(ms(119))?;
        assert!(counts.try_drain()?.is_empty());
        job.advance_clock(ms(1))?;
        assert_eq!(counts.try_drain()?.len(), 1);
        Ok(())
    });
}

#[test]
fn state_expires_by_the_unit_of_its_own_kind_of_time() {
    on_every_engine(|env| {
        let (input, ones) = env.set_time_unit(TimeUnit::Micros).use_virtual_clock().timed_input();
        let [mut by_event, mut by_clock] = [TimeDomain::EventTime, TimeDomain::ProcessingTime]
            .map(|domain| ones.clone().key_by(|_| ()).expire_state(ms(2), domain))
            .map(|expiring| expiring.reduce(|a: u8, b| a + b).collect_async());
        let job = env.execute_async()?;
        for (time, wait) in [(0, 1), (1_000, 10), (11_000, 0)] {
            input.watermark(time - 1);
            input.send_at(1, time)?;
            job.advance_clock(ms(wait))?;
        }
        assert_eq!([by_event.try_drain()?, by_clock.try_drain()?], [[1, 2, 1]; 2]);
        Ok(())
    });
}

#[test]
fn durations_must_fit_their_unit() {
    let refusal = |unit, watermarks: Watermarks| {
        let env = Environment::inline().set_time_unit(unit);
        env.from_data([1]).assign_timestamps(|&time| time, watermarks).for_each(drop);
        env.execute().unwrap_err().downcast_ref::<TimeError>().unwrap().clone()
    };
    let (what, lagging) = ("out-of-orderness", Watermarks::bounded_out_of_orderness);
    let duration = Duration::from_nanos(1_500);
    assert_eq!(
        refusal(TimeUnit::Micros, lagging(duration)),
        TimeError::Fractional { what, duration }
    );
    let idling = Watermarks::monotonic().with_idleness(duration);
    let what_is_on_the_clock = TimeError::Fractional { what: "idle timeout", duration };
    assert_eq!(refusal(TimeUnit::Nanos, idling), what_is_on_the_clock);
    let duration = Duration::from_secs(300 * 365 * 86_400);
    assert_eq!(refusal(TimeUnit::Nanos, lagging(duration)), TimeError::TooLong { what, duration });
}

#[test]
fn a_unit_that_is_set_after_it_was_used_is_refused() {
    let env = Environment::inline();
    env.from_data([1]).assign_timestamps(|&time| time, Watermarks::monotonic()).for_each(drop);
    env.set_time_unit(TimeUnit::Micros);
    let error = env.execute().unwrap_err();
    assert!(matches!(error, JobError::Invalid { .. }));
    assert!(error.to_string().starts_with("`set_time_unit` ("), "{error}");
    assert_eq!(error.downcast_ref(), Some(&TimeError::UnitSetLate));

    let chain = Chain::<i64>::new(|| 0).assign_timestamps(|&time| time, Watermarks::monotonic());
    let error = chain.with_time_unit(TimeUnit::Micros).for_each(drop).unwrap_err();
    assert!(matches!(error, ChainError::Argument { error: TimeError::UnitSetLate, .. }));
}

#[test]
fn a_chain_has_a_unit_too() -> Result<(), BoxError> {
    let counts = CollectingSink::new();
    let mut pipeline = Chain::<i64>::new(|| 0)
        .with_time_unit(TimeUnit::Micros)
        .assign_timestamps(|&time| time, Watermarks::bounded_out_of_orderness(ms(1)))
        .window_all(Tumbling::of(Duration::from_micros(250)))
        .count()
        .map(|count| (count.window.end(), count.value))
        .sink_to(&counts)?;
    [100, 1_249, 200, 1_250].into_iter().try_for_each(|time| pipeline.push(time))?;
    assert_eq!(counts.elements(), [(250, 2)]);
    Ok(())
}
