//! Two windows in a row: for each hour, the driver whose tips add up to the most.

use std::time::Duration;

use catchment::windows::Tumbling;
use catchment::{DataStream, Watermarks};

use crate::everywhere;
use crate::taxi::{Fare, HOUR, MINUTE};

/// The end of an hour, its best-tipped driver, and that driver's tips.
type Top = (i64, u64, f64);

fn hourly_tips<R>(fares: DataStream<Fare>, sink: impl FnOnce(DataStream<Top>) -> R) -> R {
    let hours = Tumbling::of(Duration::from_secs(3600));
    let top = fares
        .assign_timestamps(|fare| fare.start_time, Watermarks::monotonic())
        .key_by(|fare| fare.driver)
        .window(hours)
        .sum(|fare| fare.tip)
        .window_all(hours)
        .max_by(|tips| tips.value);
    sink(top.map(|tips| (tips.window.end(), tips.key, tips.value)))
}

/// Asserts what the job makes of these fares, each a driver, a minute and a tip.
fn check(fares: &'static [(u64, i64, f64)], expected: &'static [Top]) {
    let fare = |&(driver, minute, tip)| Fare { ride: 0, driver, start_time: minute * MINUTE, tip };
    everywhere(move |env| {
        let mut top = hourly_tips(env.from_data(fares.iter().map(fare)), DataStream::collect_async);
        env.execute()?;
        top.assert_final().equals_in_any_order(expected.iter().copied());
        Ok(())
    });
}

#[test]
fn one_fare_wins_its_hour() {
    check(&[(1, 0, 1.5)], &[(HOUR, 1, 1.5)]);
}

#[test]
fn each_hour_has_its_own_sum() {
    check(&[(1, 0, 1.5), (1, 59, 5.0), (1, 60, 2.25)], &[(HOUR, 1, 6.5), (2 * HOUR, 1, 2.25)]);
}

#[test]
fn the_best_sum_wins_in_any_order_within_the_hour() {
    let fares = &[(2, 50, 4.0), (1, 10, 7.0), (5, 55, 1.0), (3, 0, 6.5), (4, 30, 2.0), (2, 5, 3.5)];
    check(fares, &[(HOUR, 2, 7.5)]);
}
