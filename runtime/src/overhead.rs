//! What each way of getting results out of a job costs, for a record type of your own.
//!
//! ```
//! let costs = catchment::overhead::measure(10_000, 2, |index| format!("order {index}"))?;
//! println!("{costs}");
//! assert!(costs.collecting_sink > 0.0);
//! # Ok::<(), catchment::JobError>(())
//! ```
//!
//! Build with `--release`, and use enough records for a job to take some milliseconds.

use std::fmt;
use std::hint::black_box;
use std::sync::{Arc, Mutex, mpsc};

use catchment_collect::engine::sync::Instant;

use crate::{CollectingSink, DataStream, Environment, JobError};

const ROUNDS: usize = 5;
const CHANNEL_CAPACITY: usize = 16_384;

/// Nanoseconds of elapsed time per record, from building a job to dropping its last record.
///
/// All include making and dropping the record, so a way's overhead is what it adds to `discard`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Costs {
    /// Each subtask drops its records.
    pub discard: f64,
    /// A [`CollectingSink`] keeps them until the job ends.
    pub collecting_sink: f64,
    /// The calling thread reads them from [`DataStream::collect_async`].
    pub collect_async: f64,
    /// Each is pushed to one `Mutex<Vec<T>>`, which keeps them until the job ends.
    pub mutex_vec: f64,
    /// Each is sent to the calling thread through a [`mpsc::sync_channel`] of 16,384.
    pub channel: f64,
}

/// Runs a job of `records` records, which `make` builds from their indices, into each kind of
/// sink. The kinds take turns, and each cost is the median of five runs after one to warm up.
///
/// # Errors
/// If `parallelism` is out of range, or `make` panics.
///
/// # Panics
/// If `records` is 0.
#[track_caller]
pub fn measure<T, F>(records: u64, parallelism: usize, make: F) -> Result<Costs, JobError>
where
    T: Send + Sync + 'static,
    F: FnMut(u64) -> T + Clone + Send + 'static,
{
    assert!(records > 0, "a cost per record needs at least one record");
    let ways: [Way<T>; 5] = [discard, collecting_sink, collect_async, mutex_vec, channel];
    let mut costs = ways.map(|_| [0.0; 1 + ROUNDS]);
    for round in 0..=ROUNDS {
        for (way, costs) in ways.iter().zip(&mut costs) {
            let (start, env) = (Instant::now(), Environment::new());
            way(
                env.set_parallelism(parallelism).from_sequence(0..records).map(make.clone()),
                &env,
            )?;
            costs[round] = start.elapsed().as_secs_f64() * 1e9 / records as f64;
        }
    }
    let [discard, collecting_sink, collect_async, mutex_vec, channel] = costs
        .map(|[_, mut costs @ ..]| *costs.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
    Ok(Costs { discard, collecting_sink, collect_async, mutex_vec, channel })
}

/// Ends a stream, runs its job, and drops the records.
type Way<T> = fn(DataStream<T>, &Environment) -> Result<(), JobError>;

/// Drops a record that the optimiser must still have built.
fn consume<T>(record: T) {
    black_box(&record);
}

fn discard<T: Send + 'static>(stream: DataStream<T>, env: &Environment) -> Result<(), JobError> {
    stream.for_each(consume);
    env.execute().map(drop)
}

fn collecting_sink<T>(stream: DataStream<T>, env: &Environment) -> Result<(), JobError>
where
    T: Send + Sync + 'static,
{
    let sink = CollectingSink::new();
    stream.sink_to(&sink);
    env.execute().map(drop)
}

fn collect_async<T>(stream: DataStream<T>, env: &Environment) -> Result<(), JobError>
where
    T: Send + 'static,
{
    let output = stream.collect_async();
    let job = env.execute_async()?;
    // If the output ends in an error, the job reports it too.
    output.map_while(Result::ok).for_each(consume);
    job.wait().map(drop)
}

fn mutex_vec<T: Send + 'static>(stream: DataStream<T>, env: &Environment) -> Result<(), JobError> {
    let vec = Arc::new(Mutex::new(Vec::new()));
    let shared = Arc::clone(&vec);
    stream.for_each(move |record| shared.lock().expect("no push panics").push(record));
    env.execute().map(drop)
}

fn channel<T: Send + 'static>(stream: DataStream<T>, env: &Environment) -> Result<(), JobError> {
    let (sender, receiver) = mpsc::sync_channel(CHANNEL_CAPACITY);
    stream.for_each(move |record| sender.send(record).expect("the caller reads to the end"));
    let job = env.execute_async()?;
    receiver.into_iter().for_each(consume);
    job.wait().map(drop)
}

impl fmt::Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { discard, collecting_sink, collect_async, mutex_vec, channel } = self;
        write!(
            f,
            "ns per record: discard {discard:.1}, CollectingSink {collecting_sink:.1}, \
             collect_async {collect_async:.1}, Mutex<Vec> {mutex_vec:.1}, channel {channel:.1}"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_run_makes_and_drops_every_record() {
        let (made, token) = (Arc::new(Mutex::new([0; 3])), Arc::new(()));
        let (counts, shared) = (Arc::clone(&made), Arc::clone(&token));
        let make = move |index: u64| {
            counts.lock().unwrap()[index as usize] += 1;
            Arc::clone(&shared)
        };
        measure(3, 2, make).unwrap();
        assert_eq!(*made.lock().unwrap(), [5 * (1 + ROUNDS); 3]);
        assert_eq!(Arc::strong_count(&token), 1);
    }

    #[test]
    fn a_bad_parallelism_is_an_error() {
        assert!(matches!(measure(1, 0, |index| index), Err(JobError::Invalid { .. })));
    }

    #[test]
    #[should_panic = "at least one record"]
    fn no_records_is_refused() {
        let _ = measure(0, 1, |index| index);
    }
}
