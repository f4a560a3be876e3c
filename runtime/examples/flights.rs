//! Counts departures and sums their delays per airport and hour, by scheduled time.
//!
//! ```sh
//! cargo run --release --example flights -- [FILE]
//! ```
//!
//! The file is CSV in order of actual departure, with at least the columns `scheduled` (RFC 3339),
//! `origin` and `delay_minutes` (empty if the flight was cancelled). A flight may be listed up to
//! 30 minutes out of order. One that comes after its hour has been reported is counted as late.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, iter};

use catchment::windows::{Tumbling, Windowed};
use catchment::{BoxError, DataStream, Environment, Watermarks};
use csv::{ByteRecord, ReaderBuilder, Terminator, Trim};
use jiff::Timestamp;

/// The file that is read by default.
pub const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/departures.csv");

const COLUMNS: [&str; 3] = ["scheduled", "origin", "delay_minutes"];

struct Flight {
    scheduled: Timestamp,
    origin: String,
    /// `None` if the flight was cancelled.
    delay_minutes: Option<i32>,
}

#[derive(Clone)]
struct Departures {
    origin: String,
    scheduled: Timestamp,
    flights: u64,
    delay_minutes: i64,
}

/// The flights that are in no hour's total.
#[derive(Debug, PartialEq)]
pub struct LeftOut {
    /// Those that did not leave.
    pub cancelled: u64,
    /// Those that were listed too long after their hour.
    pub late: u64,
}

fn hourly(flights: DataStream<Flight>) -> DataStream<Windowed<String, Departures>> {
    let disorder = Watermarks::bounded_out_of_orderness(Duration::from_secs(30 * 60));
    flights
        .filter_map(|Flight { scheduled, origin, delay_minutes }| {
            Some(Departures { origin, scheduled, flights: 1, delay_minutes: delay_minutes?.into() })
        })
        .name("departed")
        .assign_timestamps(|departure| departure.scheduled.as_millisecond(), disorder)
        .key_by_ref(|departure| departure.origin.as_str())
        .window(Tumbling::of(Duration::from_secs(60 * 60)))
        .drop_late_data()
        .reduce_windowed(|a, b| Departures {
            flights: a.flights + b.flights,
            delay_minutes: a.delay_minutes + b.delay_minutes,
            ..a
        })
}

/// Reads flights from `input` and writes each hour's totals to `output` as the hour ends.
pub fn run(input: impl Read + Send + 'static, output: impl Write) -> Result<LeftOut, BoxError> {
    let env = Environment::new();
    let hours = hourly(env.try_from_iter(read(input)?)).collect_async();
    let job = env.execute_async()?;

    let mut output = csv::Writer::from_writer(output);
    output.write_record(["origin", "hour", "flights", "delay_minutes"])?;
    for hour in hours {
        // The job's error also names the operator, which is of no use to whoever made the file.
        let Windowed { key, window, value } = hour.map_err(|error| {
            let failure = error.job_error().and_then(|error| error.failure());
            failure.map_or_else(|| error.to_string(), |failure| failure.message.clone())
        })?;
        let start = Timestamp::from_millisecond(window.start())?.to_string();
        output.serialize((key, start, value.flights, value.delay_minutes))?;
    }
    output.flush()?;

    let (late, departed) = (job.wait()?.late_records, job.operator("departed"));
    Ok(LeftOut { cancelled: departed.records_in - departed.records_out, late })
}

fn read(input: impl Read) -> Result<impl Iterator<Item = Result<Flight, BoxError>>, BoxError> {
    // With every row ending in "\n", the reader is always on the line after the row it has read.
    let mut reader = ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .terminator(Terminator::Any(b'\n'))
        .trim(Trim::All)
        .from_reader(input.chain(&b"\n"[..]));
    let rows = iter::from_fn(move || {
        let mut row = ByteRecord::new();
        let more = reader.read_byte_record(&mut row);
        more.map(|more| more.then(|| (reader.position().line() - 1, row))).transpose()
    });
    let mut rows =
        rows.filter(|row| !matches!(row, Ok((_, row)) if row.iter().all(<[u8]>::is_empty)));

    let (line, header) = rows.next().ok_or("the file is empty")??;
    let [scheduled, origin, delay] = COLUMNS.map(|name| {
        let mut named =
            (0..header.len()).filter(|&at| header[at].eq_ignore_ascii_case(name.as_ref()));
        named.next().filter(|_| named.next().is_none()).ok_or_else(|| {
            let found = Vec::from_iter(header.iter().map(String::from_utf8_lossy));
            let found = format!("{found:?}");
            format!(
                "line {line}: the header needs one column `{name}`, between commas: {found:.120}"
            )
        })
    });
    let columns = [scheduled?, origin?, delay?];
    let mut doubtful = HashSet::new();
    Ok(rows.map(move |row| {
        let (line, row) = row?;
        let flight = match (row.len(), header.len()) {
            (found, wanted) if found == wanted => parse(columns.map(|at| &row[at])),
            (found, wanted) => Err(format!("it has {found} fields, and the header {wanted}")),
        };
        let flight = flight.map_err(|problem| format!("line {line}: {problem}"))?;
        let origin = &flight.origin;
        let is_code = origin.bytes().all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
        if !is_code && doubtful.insert(origin.clone()) {
            eprintln!("warning: line {line}: {origin:?} is no airport code, and is counted apart");
        }
        Ok(flight)
    }))
}

fn parse(fields: [&[u8]; 3]) -> Result<Flight, String> {
    let [scheduled, origin, delay] =
        fields.map(str::from_utf8).map(|text| text.map_err(|_| "it is not UTF-8".to_owned()));
    let (scheduled, origin, delay) = (scheduled?, origin?, delay?);
    if origin.is_empty() {
        return Err("`origin` is empty".to_owned());
    }
    Ok(Flight {
        scheduled: scheduled.parse().map_err(|_| {
            format!("`scheduled` is {scheduled:?}, not a time such as 2013-02-06T10:00:00Z")
        })?,
        origin: origin.to_owned(),
        delay_minutes: (!delay.is_empty())
            .then(|| delay.parse())
            .transpose()
            .map_err(|_| format!("`delay_minutes` is {delay:?}, not a whole number or empty"))?,
    })
}

fn report(path: &Path) -> Result<LeftOut, BoxError> {
    run(File::open(path)?, io::stdout().lock())
}

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let path = arguments.next().map_or_else(|| PathBuf::from(SAMPLE), PathBuf::from);
    if arguments.next().is_some() || path.as_os_str() == "--help" {
        eprintln!("usage: flights [FILE]");
        return ExitCode::from(2);
    }
    match report(&path) {
        Ok(LeftOut { cancelled, late }) => {
            eprintln!("{cancelled} cancelled flights, {late} late flights");
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("flights: {}: {error}", path.display());
            ExitCode::FAILURE
        }
    }
}
