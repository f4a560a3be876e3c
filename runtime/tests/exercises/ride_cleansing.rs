//! A filter: only rides that begin and end in New York City pass.

use catchment::{CollectingSink, DataStream};

use crate::everywhere;
use crate::taxi::{PENN_STATION, Position, Ride, start};

fn ride_cleansing<R>(rides: DataStream<Ride>, sink: impl FnOnce(DataStream<Ride>) -> R) -> R {
    sink(rides.filter(|ride| in_the_city(ride.from) && in_the_city(ride.to)))
}

fn in_the_city((longitude, latitude): Position) -> bool {
    (-74.05..=-73.7).contains(&longitude) && (40.5..=41.0).contains(&latitude)
}

/// Asserts that of the rides between these pairs of positions, the job keeps those in `kept`.
fn check(kept: &[(Position, Position)], dropped: &[(Position, Position)]) {
    let ride = |&(from, to)| Ride { from, to, ..start(1, 0) };
    let all = Vec::from_iter(dropped.iter().chain(kept).map(ride));
    let kept = Vec::from_iter(kept.iter().map(ride));

    everywhere(move |env| {
        let sink = CollectingSink::new();
        ride_cleansing(env.from_data(all.clone()), |rides| rides.sink_to(&sink));
        env.execute()?;
        env.assert_final(&sink).equals_in_any_order(kept.clone());
        Ok(())
    });
}

#[test]
fn both_ends_must_be_inside() {
    let (inside, outside) = (PENN_STATION, (-75.18, 39.96));
    check(&[(inside, inside)], &[(inside, outside), (outside, inside), (outside, outside)]);
}

#[test]
fn the_border_is_inside() {
    let beyond = [(-74.06, 40.75), (-73.69, 40.75), (-73.99, 40.49), (-73.99, 41.01)];
    check(&[((-74.05, 40.5), (-73.7, 41.0))], &beyond.map(|to| (PENN_STATION, to)));
}
