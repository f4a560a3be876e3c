//! The hourly delays of real flights, as an ordinary job and as a timely dataflow.

use std::time::Duration;

use catchment::timely::TimelyStream;
use catchment::windows::{Tumbling, Windowed};
use catchment::{CollectIter, DataStream, Environment, KeySelector, KeyedStream, Watermarks};
use timely::dataflow::InputHandleVec;
use timely::dataflow::operators::Input;
use timely::worker::Worker;

/// The origin, a timestamp and a value: a flight's delay, or a window's `count * 1000 + sum`.
pub(crate) type Record = (String, i64, i64);

const DISORDER_MS: i64 = 30 * 60_000;

fn recorded(pointer: &str) -> Vec<Record> {
    let case: serde_json::Value =
        serde_json::from_str(include_str!("../flink_conformance/cases/flights.jsonl")).unwrap();
    serde_json::from_value(case.pointer(pointer).unwrap().clone()).unwrap()
}

pub(crate) fn departures() -> Vec<Record> {
    recorded("/sources/0/events")
}

/// Flink's answer, sorted.
pub(crate) fn expected() -> Vec<Record> {
    recorded("/expected/main")
}

fn hourly(
    flights: KeyedStream<Record, impl KeySelector<Record, Key = String>>,
) -> DataStream<Record> {
    let hours = flights.window(Tumbling::of(Duration::from_secs(3600))).drop_late_data();
    hours.sum(|flight| 1000 + flight.2).map(|Windowed { key, window, value }| {
        (format!("{key}@{}:{}", window.start(), window.end()), window.max_timestamp(), value)
    })
}

pub(crate) fn as_ordinary_job() -> CollectIter<Record> {
    let disorder = Duration::from_millis(DISORDER_MS.unsigned_abs());
    let flights = Environment::new().set_parallelism(2).from_data(departures());
    let flights =
        flights.assign_timestamps(|f| f.1, Watermarks::bounded_out_of_orderness(disorder));
    hourly(flights.key_by(|flight| flight.0.clone())).execute_and_collect().unwrap()
}

/// Builds the dataflow and sends this worker's share of the flights. The input is left open.
pub(crate) fn on_timely(worker: &mut Worker) -> (InputHandleVec<i64, Record>, CollectIter<Record>) {
    let mut input = InputHandleVec::new();
    let windows = worker.dataflow(|scope| {
        let flights = scope.input_from(&mut input);
        flights.run_keyed(|f: &Record| f.0.clone(), |f| f.1, hourly).unwrap().collect_async()
    });
    for (index, flight) in departures().into_iter().enumerate() {
        let next = (flight.1 - DISORDER_MS).max(*input.time());
        if index % worker.peers() == worker.index() {
            input.send(flight);
        }
        input.advance_to(next);
        if index % 16 == 0 {
            worker.step();
        }
    }
    (input, windows)
}
