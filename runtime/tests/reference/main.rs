//! Six jobs on real flights and weather, against DuckDB's answers. `REFERENCE_DIR` names a folder to
//! read instead of `data/`.

#[path = "../support/mod.rs"]
mod support;

use std::env;
use std::path::Path;
use std::time::Duration;

use catchment::testing::assert_that;
use catchment::windows::{Global, Tumbling};
use catchment::{BoxError, DataStream, Environment, TimeDomain, Watermarks};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::support::within_deadline;

const HOUR: Duration = Duration::from_secs(3600);
const SEEDS: u64 = 3;

#[derive(Clone, Deserialize)]
struct Departure {
    id: u64,
    scheduled: i64,
    origin: String,
    dest: String,
    carrier: String,
    delay_minutes: i64,
}

#[derive(Deserialize)]
struct Weather {
    observed: i64,
    origin: String,
}

fn read<T: DeserializeOwned>(table: &str) -> Vec<T> {
    let package = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = match env::var_os("REFERENCE_DIR") {
        // Cargo runs tests in the package, and people run cargo in the workspace.
        Some(folder) => package.join("..").join(folder),
        None => package.join("tests/reference/data"),
    };
    let file = folder.join(table).with_extension("csv");
    let rows = csv::Reader::from_path(&file).and_then(|rows| rows.into_deserialize().collect());
    rows.unwrap_or_else(|error| panic!("{}: {error}", file.display()))
}

/// Runs a job at each parallelism, on threads and in simulation.
fn check<Row>(name: &'static str, job: fn(&Environment) -> DataStream<Row>)
where
    Row: DeserializeOwned + Clone + Ord + std::fmt::Debug + Send + 'static,
{
    let mut expected = read::<Row>(&format!("expected/{name}"));
    expected.sort();
    for parallelism in [1, 2, 5] {
        for seed in [None].into_iter().chain((0..SEEDS).map(Some)) {
            let expected = expected.clone();
            within_deadline(move || {
                println!("{name} at parallelism {parallelism}, with simulation seed {seed:?}");
                let env = seed.map_or_else(Environment::new, Environment::simulated);
                env.set_parallelism(parallelism);
                let mut rows = job(&env).execute_and_collect()?.try_to_vec()?;
                rows.sort();
                assert_that(rows).equals(expected);
                Ok(())
            });
        }
    }
}

fn departures(env: &Environment) -> DataStream<Departure> {
    let watermarks = Watermarks::bounded_out_of_orderness(24 * HOUR);
    env.from_data(read::<Departure>("departures")).assign_timestamps(|d| d.scheduled, watermarks)
}

#[test]
fn weather_at_departure() {
    check("weather_at_departure", |env| {
        let weather = env.from_data(read::<Weather>("weather"));
        let weather = weather.assign_timestamps(|w| w.observed, Watermarks::monotonic());
        departures(env)
            .key_by_ref(|d| d.origin.as_str())
            .as_of_join(weather.key_by_ref(|w| w.origin.as_str()))
            .apply(|departure, weather| (departure.id, weather.map(|w| w.observed)))
    });
}

#[test]
fn rivals() {
    check("rivals", |env| {
        let all = departures(env);
        let from = |origin| all.clone().filter(move |d| d.origin == origin).key_by_ref(|d| &d.dest);
        from("EWR")
            .interval_join(from("JFK"), -600_000..=600_000)
            .full_outer(|ewr, jfk| (ewr.map(|d| d.id), jfk.map(|d| d.id)))
    });
}

#[test]
fn local_days() {
    check("local_days", |env| {
        let zone = TimeZone::get("America/New_York").unwrap();
        let days = Tumbling::try_from_fn(move |time| -> Result<_, BoxError> {
            let day = Timestamp::from_millisecond(time)?
                .to_zoned_datetime(zone.clone())
                .start_of_day()?;
            Ok(day.timestamp().as_millisecond()..day.end_of_day()?.timestamp().as_millisecond() + 1)
        });
        let counts = departures(env).key_by_ref(|d| &d.origin).window(days).count();
        counts.map(|day| (day.key, day.window.start(), day.window.end(), day.value))
    });
}

#[test]
fn delay_streaks() {
    check("delay_streaks", |env| {
        departures(env)
            .key_by(|d| (d.origin.clone(), d.carrier.clone()))
            .sort_by_time()
            .into_keyed()
            .flat_map_with_state(|streak: &mut u32, d| {
                *streak = if d.delay_minutes >= 15 { *streak + 1 } else { 0 };
                (*streak >= 3).then_some(d.id)
            })
    });
}

#[test]
fn first_in_a_while() {
    check("first_in_a_while", |env| {
        departures(env)
            .key_by(|d| (d.origin.clone(), d.dest.clone()))
            .sort_by_time()
            .into_keyed()
            .expire_state(6 * HOUR, TimeDomain::EventTime)
            .process(|seen, d, cx| cx.extend(seen.replace(()).is_none().then_some(d.id)))
    });
}

#[test]
fn carrier_totals() {
    check("carrier_totals", |env| {
        env.from_data(read::<Departure>("departures"))
            .map(|d| (d.carrier, 1_u64, d.delay_minutes))
            .key_by_ref(|total| &total.0)
            .window(Global)
            .in_any_order()
            .reduce(|a, b| (a.0, a.1 + b.1, a.2 + b.2))
    });
}
