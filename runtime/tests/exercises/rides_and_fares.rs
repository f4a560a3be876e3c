//! A join in keyed state: the start of each ride is paired with its fare, whichever comes first.

use catchment::Either::{Left, Right};
use catchment::testing::assert_that;
use catchment::{BoxError, CollectIter, DataStream, Environment, Input, JobHandle};

use crate::everywhere;
use crate::taxi::{Event, Fare, Ride, end, start};

fn rides_and_fares<R>(
    rides: DataStream<Ride>,
    fares: DataStream<Fare>,
    sink: impl FnOnce(DataStream<(Ride, Fare)>) -> R,
) -> R {
    let starts = rides.filter(|ride| ride.event == Event::Start).key_by(|ride| ride.id);
    let both = starts.connect(fares.key_by(|fare| fare.ride));
    let pairs = both.process(|held, new, cx| match (held.take(), new) {
        (Some(Left(ride)), Right(fare)) | (Some(Right(fare)), Left(ride)) => cx.push((ride, fare)),
        (_, new) => *held = Some(new),
    });
    sink(pairs.name("pair"))
}

type Running = (Input<Ride>, Input<Fare>, CollectIter<(Ride, Fare)>, JobHandle);

fn run(env: &Environment) -> Result<Running, BoxError> {
    let ((rides, ride_stream), (fares, fare_stream)) = (env.input(), env.input());
    let pairs = rides_and_fares(ride_stream, fare_stream, DataStream::collect_async);
    Ok((rides, fares, pairs, env.execute_async()?))
}

fn fare(ride: u64) -> Fare {
    Fare { ride, driver: 7, start_time: 0, tip: 2.5 }
}

#[test]
fn a_ride_waits_for_its_fare() {
    everywhere(|env| {
        let (rides, fares, mut pairs, job) = run(env)?;
        rides.send_all([start(1, 0), end(1, 9)])?;
        job.barrier()?;
        assert_that(pairs.try_drain()?).is_empty();

        fares.send(fare(1))?;
        assert_that(pairs.wait_for(1)?).equals([(start(1, 0), fare(1))]);
        Ok(())
    });
}

#[test]
fn a_fare_waits_for_the_start_of_its_ride() {
    everywhere(|env| {
        let (rides, fares, mut pairs, job) = run(env)?;
        fares.send(fare(1))?;
        job.barrier()?;
        assert_eq!(job.operator("pair").keys, 1);

        rides.send_all([end(1, 9), start(1, 0)])?;
        assert_that(pairs.wait_for(1)?).equals([(start(1, 0), fare(1))]);
        Ok(())
    });
}

#[test]
fn shuffled_pairs_all_meet_and_leave_no_state() {
    everywhere(|env| {
        let (rides, fares, mut pairs, job) = run(env)?;
        for (ride_id, fare_id) in [(3, 5), (1, 1), (6, 2), (2, 6), (5, 4), (4, 3)] {
            rides.send_all([start(ride_id, 0), end(ride_id, 9)])?;
            fares.send(fare(fare_id))?;
        }
        job.barrier()?;

        let expected = (1..=6).map(|id| (start(id, 0), fare(id)));
        assert_that(pairs.try_drain()?).equals_in_any_order(expected);
        assert_eq!(job.operator("pair").keys, 0);
        Ok(())
    });
}
