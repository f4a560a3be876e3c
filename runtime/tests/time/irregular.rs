//! Windows from a function of the timestamp.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use catchment::windows::{Assigner, ProcessingTime, Tumbling, Windowed};
use catchment::{BoxError, CollectError, Environment, OutputTag, TimeError, Watermarks};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::ms;
use crate::support::{on_every_engine, within_deadline};

fn tens(time: i64) -> Range<i64> {
    let start = time.div_euclid(10) * 10;
    start..start + 10
}

/// The start, end and count of each window.
fn counts(
    times: impl IntoIterator<Item = i64>,
    windows: impl Assigner<i64>,
) -> Result<Vec<(i64, i64, u64)>, CollectError> {
    let times =
        Environment::inline().from_data(times).assign_timestamps(|&t| t, Watermarks::none());
    let counts = times.window_all(windows).count();
    let counts = counts.map(|count| (count.window.start(), count.window.end(), count.value));
    counts.execute_and_collect().expect("the job is valid").try_to_vec()
}

#[test]
fn regular_bounds_give_what_tumbling_windows_give() {
    type Results = (Vec<Windowed<String, i64>>, Vec<i64>);

    fn start(
        env: &Environment,
        windows: impl Assigner<i64>,
    ) -> impl FnOnce() -> Result<Results, BoxError> {
        const LATE: OutputTag<i64> = OutputTag::new("late");
        let times = env.from_data((0..900).map(|n| n - 300 - n * 7919 % 47));
        let sums = times
            .assign_timestamps(|&time| time, Watermarks::bounded_out_of_orderness(ms(9)))
            .key_by(|time| (time % 3).to_string())
            .window(windows)
            .allowed_lateness(ms(14))
            .side_output_late_data(LATE)
            .reduce_windowed(|a, b| a.wrapping_mul(31).wrapping_add(b));
        let (mut late, mut sums) = (sums.side_output(LATE).collect_async(), sums.collect_async());
        move || {
            let (mut sums, mut late) = (sums.try_to_vec()?, late.try_to_vec()?);
            sums.sort_by_key(|sum| sum.key.clone());
            late.sort_unstable();
            Ok((sums, late))
        }
    }

    on_every_engine(|env| {
        env.set_parallelism(2);
        let (regular, irregular) =
            (start(env, Tumbling::of(ms(10))), start(env, Tumbling::from_fn(tens)));
        env.execute()?;
        let expected = regular()?;
        assert!(!expected.1.is_empty());
        assert_eq!(irregular()?, expected);
        Ok(())
    });
}

#[test]
fn calendar_months_ask_the_calendar_a_few_times_each() {
    within_deadline(|| {
        const DAY: i64 = 86_400_000;
        let calls = Arc::new(AtomicUsize::new(0));
        let counted = Arc::clone(&calls);
        let months = Tumbling::try_from_fn(move |time| {
            counted.fetch_add(1, Relaxed);
            let zoned = Timestamp::from_millisecond(time)?.to_zoned_datetime(TimeZone::UTC);
            let start = zoned.first_of_month()?.start_of_day()?;
            let end = start.checked_add(1.month())?;
            Ok::<_, jiff::Error>(
                start.timestamp().as_millisecond()..end.timestamp().as_millisecond(),
            )
        });
        let days = (0..90).map(|n| n * 37 % 90 * DAY);
        let expected = [(0, 31 * DAY, 31), (31 * DAY, 59 * DAY, 28), (59 * DAY, 90 * DAY, 31)];
        assert_eq!(counts(days, months.clone())?, expected);
        assert_eq!(calls.load(Relaxed), 9);

        let error = counts([i64::MAX], months).unwrap_err();
        assert!(error.downcast_ref::<jiff::Error>().is_some(), "{error}");
        Ok(())
    });
}

#[test]
fn windows_may_reach_the_ends_of_time() {
    within_deadline(|| {
        let signs = Tumbling::from_fn(|time| if time < 7 { i64::MIN..7 } else { 7..i64::MAX });
        let times = [i64::MIN, 6, i64::MAX, 7].into_iter().flat_map(|time| [time; 100]);
        assert_eq!(counts(times, signs)?, [(i64::MIN, 7, 200), (7, i64::MAX, 200)]);
        Ok(())
    });
}

#[test]
fn bounds_that_make_no_windows_fail_the_job() {
    within_deadline(|| {
        let error_of = |bounds: fn(i64) -> Range<i64>| {
            let error = counts([25], Tumbling::from_fn(bounds)).unwrap_err();
            assert!(error.to_string().contains("`window_count`"), "{error}");
            error.downcast_ref::<TimeError>().cloned()
        };
        let outside = |window| Some(TimeError::OutsideWindow { timestamp: 25, window });
        assert_eq!(error_of(|time| time - 5..time), outside(20..25));
        assert_eq!(error_of(|time| time..time), outside(25..25));
        let overlap =
            TimeError::OverlappingWindows { window: 25..35, timestamp: 34, other: 34..44 };
        assert_eq!(error_of(|time| time..time + 10), Some(overlap));
        Ok(())
    });
}

#[test]
fn they_can_go_by_the_clock() {
    on_every_engine(|env| {
        env.use_virtual_clock();
        let (input, units) = env.input();
        let counts = units.window_all(ProcessingTime(Tumbling::from_fn(tens))).count();
        let mut counts = counts.map(|count| (count.window.end(), count.value)).collect_async();
        let job = env.execute_async()?;
        for (step, expected) in [(9, None), (1, Some((10, 2))), (10, Some((20, 1)))] {
            input.send(())?;
            job.barrier()?;
            job.advance_clock(ms(step))?;
            assert_eq!(counts.try_drain()?, Vec::from_iter(expected));
        }
        Ok(())
    });
}
