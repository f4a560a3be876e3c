//! The beginnings and ends that catchment's jobs share. All settings are the defaults.

#![cfg_attr(not(feature = "wide"), allow(dead_code))]

use std::hash::Hash;
use std::time::Duration;

use catchment::windows::{Tumbling, Windowed};
use catchment::{
    CollectingSink, DataStream, Environment, KeySelector, KeyedStream, Snapshot, Watermarks,
};
use catchment_peers::data::{Event, Load, WINDOW};
use catchment_peers::digest::{Digest, Tally};

pub(crate) const TUMBLING: Tumbling = Tumbling::of(millis(WINDOW));

pub(crate) const fn millis(length: i64) -> Duration {
    Duration::from_millis(length as u64)
}

pub(crate) fn environment(load: Load) -> Environment {
    let env = Environment::new();
    env.set_parallelism(load.parallelism);
    env
}

pub(crate) fn numbers(env: &Environment, load: Load) -> DataStream<u64> {
    env.generate(move |subtask, _| load.numbers(subtask))
}

pub(crate) fn events(load: Load) -> DataStream<Event> {
    environment(load).generate(move |subtask, _| load.events(subtask))
}

pub(crate) fn timed_events(load: Load) -> DataStream<Event> {
    events(load).assign_timestamps(|event| event.time, Watermarks::monotonic())
}

pub(crate) fn by_key(
    events: DataStream<Event>,
) -> KeyedStream<Event, impl KeySelector<Event, Key = u64, Borrowed = u64>> {
    events.key_by(|event| event.key)
}

pub(crate) fn add(sum: Event, event: Event) -> Event {
    Event { value: sum.value + event.value, ..sum }
}

pub(crate) fn as_event(sum: Windowed<u64, u64>) -> Event {
    Event { key: sum.key, time: sum.window.start(), value: sum.value }
}

/// Runs the stream's job, into a sink.
pub(crate) fn collect<T: Send + Sync + 'static>(stream: DataStream<T>) -> Snapshot<T> {
    let (env, sink) = (stream.environment().clone(), CollectingSink::new());
    stream.sink_to(&sink);
    env.execute().unwrap();
    sink.elements()
}

/// Runs the stream's job, and hashes the records as they come.
pub(crate) fn digest<T: Hash + Send + 'static>(stream: DataStream<T>) -> Digest {
    let (env, tally) = (stream.environment().clone(), Tally::default());
    stream.for_each(tally.sink());
    env.execute().unwrap();
    tally.total()
}
