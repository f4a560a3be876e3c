//! The totals of each airport and hour, and their lines of CSV.

use std::time::Duration;

use catchment::windows::{Tumbling, Windowed};
use catchment::{BoxError, DataStream, JobError, JobHandle, Watermarks};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::reading::Flight;

pub(super) const HEADER: &str = "origin,hour,flights,delay_minutes";
pub(super) const HOURS: Tumbling = Tumbling::of(Duration::from_secs(60 * 60));

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Departures {
    origin: String,
    /// The line of the first of them, and its time in milliseconds.
    pub(super) line: u64,
    scheduled: i64,
    flights: u64,
    delay_minutes: i64,
}

/// The flights that are in no hour's total.
#[derive(Debug, PartialEq)]
pub struct LeftOut {
    /// Those that did not leave, unless some were read before the job resumed.
    pub cancelled: Option<u64>,
    /// Those that were listed too long after their hour.
    pub late: u64,
}

pub(super) fn hourly(flights: DataStream<Flight>) -> DataStream<Windowed<String, Departures>> {
    let disorder = Watermarks::bounded_out_of_orderness(Duration::from_secs(30 * 60));
    // One subtask sets the watermarks, so that the file's order alone decides which flights are late.
    let airports = flights
        .filter_map(|Flight { line, scheduled, origin, delay_minutes }| {
            let (scheduled, delay_minutes) = (scheduled.as_millisecond(), delay_minutes?.into());
            Some(Departures { origin, line, scheduled, flights: 1, delay_minutes })
        })
        .name("departed")
        .set_parallelism(1)
        .assign_timestamps(|departure| departure.scheduled, disorder)
        .set_parallelism(1)
        .key_by_ref(|departure| departure.origin.as_str());
    #[cfg(feature = "checkpoints")]
    let airports = airports.persist("hours");
    airports.window(HOURS).drop_late_data().reduce_windowed(|a, b| Departures {
        flights: a.flights + b.flights,
        delay_minutes: a.delay_minutes + b.delay_minutes,
        ..a
    })
}

/// An hour's line, without its ending.
pub(super) fn line(hour: Windowed<String, Departures>) -> Result<String, BoxError> {
    let Windowed { key, window, value } = hour;
    let start = Timestamp::from_millisecond(window.start())?.to_string();
    let mut writer = csv::WriterBuilder::new().buffer_capacity(64).from_writer(Vec::new());
    writer.serialize((key, start, value.flights, value.delay_minutes))?;
    let mut line = String::from_utf8(writer.into_inner()?)?;
    line.pop();
    Ok(line)
}

/// Waits for the job's end, and counts what it has left out.
pub(super) fn left_out(job: &JobHandle) -> Result<LeftOut, BoxError> {
    let late = job.wait().map_err(|error| cause(&error))?.late_records;
    let departed = job.operator("departed");
    Ok(LeftOut { cancelled: Some(departed.records_in - departed.records_out), late })
}

/// The job's error also names the operator, which is of no use to whoever made the file.
pub(super) fn cause(error: &JobError) -> String {
    error.failure().map_or_else(|| error.to_string(), |failure| failure.message.clone())
}
