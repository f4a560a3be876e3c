//! State and timers: one alert for each ride that takes more than two hours, or that has not ended
//! when event time is two hours past its start. Events may be up to a minute out of order.

use std::time::Duration;

use catchment::testing::assert_that;
use catchment::{DataStream, Watermarks};

use crate::everywhere;
use crate::taxi::{Event, HOUR, MINUTE, Ride, end, start};

const LIMIT: i64 = 2 * HOUR;

fn long_rides<R>(rides: DataStream<Ride>, sink: impl FnOnce(DataStream<u64>) -> R) -> R {
    let watermarks = Watermarks::bounded_out_of_orderness(Duration::from_secs(60));
    let rides = rides.assign_timestamps(|ride| ride.time, watermarks).key_by(|ride| ride.id);
    let alerts = rides.process_with_timers(
        |held: &mut Option<Ride>, ride, cx| match held.take() {
            None => cx.register_event_time_timer(held.insert(ride).time + LIMIT),
            Some(first) => {
                cx.delete_event_time_timer(first.time + LIMIT);
                if (ride.time - first.time).abs() > LIMIT {
                    cx.push(ride.id);
                }
            }
        },
        // An end that is still alone came after its ride's alert, and is just forgotten.
        |held, _timer, cx| {
            if let Some(Ride { id, event: Event::Start, .. }) = held.take() {
                cx.push(id);
            }
        },
    );
    sink(alerts.name("alert"))
}

/// Asserts the alerts for a ride of this length in both orders of arrival, and that nothing is left.
fn check(length: i64, expected: &'static [u64]) {
    for events in [[start(1, 0), end(1, length)], [end(1, length), start(1, 0)]] {
        everywhere(move |env| {
            let (input, rides) = env.input();
            let mut alerts = long_rides(rides, DataStream::collect_async);
            let job = env.execute_async()?;

            input.send_all(events)?;
            job.barrier()?;
            assert_that(alerts.try_drain()?).equals(expected.iter().copied());
            let left = job.operator("alert");
            assert_eq!((left.keys, left.timers), (0, 0));
            Ok(())
        });
    }
}

#[test]
fn a_short_ride_raises_no_alert() {
    check(MINUTE, &[]);
}

#[test]
fn exactly_two_hours_is_not_too_long() {
    check(LIMIT, &[]);
}

#[test]
fn a_long_ride_raises_one_alert() {
    check(LIMIT + 1, &[1]);
    check(3 * HOUR, &[1]);
}

#[test]
fn a_missing_end_raises_an_alert_when_the_input_ends() {
    everywhere(|env| {
        let mut alerts = long_rides(env.from_data([start(1, 0)]), DataStream::collect_async);
        env.execute()?;
        alerts.assert_final().equals([1]);
        Ok(())
    });
}

#[test]
fn the_alert_waits_for_the_watermark_and_comes_once() {
    // A whole other ride at `time`, which takes the watermark to a minute and 1 ms before it.
    let other_ride = |time| [start(2, time), end(2, time)];

    everywhere(move |env| {
        let (input, rides) = env.input();
        let mut alerts = long_rides(rides, DataStream::collect_async);
        let job = env.execute_async()?;

        input.send(start(1, 0))?;
        input.send_all(other_ride(LIMIT + MINUTE))?;
        job.barrier()?;
        assert_that(alerts.try_drain()?).is_empty();
        assert_eq!(job.operator("alert").watermark, LIMIT - 1);

        input.send_all(other_ride(LIMIT + MINUTE + 1))?;
        assert_that(alerts.wait_for(1)?).equals([1]);

        input.send(end(1, 3 * HOUR))?;
        input.send_all(other_ride(6 * HOUR))?;
        job.barrier()?;
        assert_that(alerts.try_drain()?).is_empty();
        let left = job.operator("alert");
        assert_eq!((left.keys, left.timers), (0, 0));
        Ok(())
    });
}
