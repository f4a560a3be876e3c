//! Running the job from a file into a file, so that it can be killed and run again.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, absolute};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use catchment::windows::Windowed;
use catchment::{
    BoxError, CheckpointError, Checkpoints, DataStream, Environment, JobError, ReplayableSource,
    Source, SourceOutput, SourceStatus,
};

use super::job::{Departures, HEADER, HOURS, LeftOut, hourly, left_out, line};
use super::reading::{Flight, Flights};
use super::{Resuming, in_file};

/// Leaves in the output what a plain run prints.
pub(super) fn run(path: &Path, options: &Resuming) -> Result<LeftOut, BoxError> {
    let Resuming { output, state, every, parallelism } = options;
    if absolute(output)?.starts_with(absolute(state)?) {
        return Err("--output must be outside the directory of --state".into());
    }
    let name = check(path, output).and_then(|()| fingerprint(path)).map_err(in_file(path))?;
    // A bad row would be just as bad after a restart.
    let checkpoints = Checkpoints::in_dir(state).every(*every).restarts(0, Duration::ZERO);
    let env = Environment::new().set_parallelism(*parallelism).set_checkpoints(checkpoints);

    let began_afresh = Arc::new(OnceLock::new());
    let (file, afresh) = (path.to_owned(), began_afresh.clone());
    let flights = env.add_replayable_source(move |_, _, position: Option<Position>| {
        afresh.get_or_init(|| position.is_none());
        let flights = open(&file, position).map_err(in_file(&file))?;
        Ok::<_, BoxError>(FlightsFile { flights, path: file.into() })
    });
    // State is saved under its operator's name, so that of another file finds no owner.
    let hours = hourly(flights.name(name).set_parallelism(1));
    let lines = in_order(hours).try_map(line).set_parallelism(1);
    let header = env.from_data([HEADER.to_owned()]).replayable().name("header");
    header.read_first().union(lines).write_lines(output);

    let job = env.execute_async().map_err(|error| explain(error, path, state))?;
    let LeftOut { cancelled, late } = left_out(&job)?;
    // A checkpoint has the count of late records, but no operator's metrics.
    Ok(LeftOut { cancelled: cancelled.filter(|_| began_afresh.get() == Some(&true)), late })
}

/// Finds what it can before the output is emptied.
fn check(path: &Path, output: &Path) -> Result<(), BoxError> {
    if !fs::metadata(path)?.is_file() {
        return Err("--state needs a plain file, which can be read again".into());
    }
    if output.is_file() && same_file::is_same_file(path, output)? {
        return Err("--output is the same file, and would overwrite it".into());
    }
    open(path, None).map(drop)
}

fn fingerprint(path: &Path) -> Result<String, BoxError> {
    let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
    let (mut length, mut checksum) = (0, crc32fast::Hasher::new());
    while let bytes @ [_, ..] = file.fill_buf()? {
        checksum.update(bytes);
        let read = bytes.len();
        file.consume(read);
        length += read as u64;
    }
    Ok(format!("file of {length} bytes with CRC {:08x}", checksum.finalize()))
}

fn explain(error: JobError, path: &Path, state: &Path) -> BoxError {
    let JobError::Checkpoint(cause) = &error else { return error.into() };
    let CheckpointError::Unclaimed { .. } = **cause else { return error.into() };
    let state = state.display();
    in_file(path)(
        format!("it has changed since the checkpoint. To begin again, remove {state}").into(),
    )
}

/// Brings the subtasks' results together as one subtask gives them: by hour, and then by first flight.
fn in_order(
    hours: DataStream<Windowed<String, Departures>>,
) -> DataStream<Windowed<String, Departures>> {
    hours.window_all(HOURS).persist("order").process(|_, _, airports, cx| {
        let mut airports = airports.to_vec();
        airports.sort_by_key(|airport| airport.value.line);
        cx.extend(airports);
    })
}

/// The byte, line and record of a `csv::Position`.
type Position = (u64, u64, u64);

fn open(path: &Path, position: Option<Position>) -> Result<Flights<File>, BoxError> {
    let mut flights = Flights::new(File::open(path)?)?;
    if let Some((byte, line, record)) = position {
        let mut position = csv::Position::new();
        position.set_byte(byte).set_line(line).set_record(record);
        flights.rows.reader.seek(position)?;
    }
    Ok(flights)
}

struct FlightsFile {
    flights: Flights<File>,
    path: Box<Path>,
}

impl Source for FlightsFile {
    type Item = Flight;

    const MAY_BLOCK: bool = false;

    fn read(&mut self, out: &mut SourceOutput<'_, Flight>) -> Result<SourceStatus, BoxError> {
        let Some(flight) = self.flights.next() else { return Ok(SourceStatus::Finished) };
        out.push(flight.map_err(in_file(&self.path))?);
        Ok(SourceStatus::More)
    }
}

impl ReplayableSource for FlightsFile {
    type Position = Position;

    fn position(&self) -> Position {
        let position = self.flights.rows.reader.position();
        (position.byte(), position.line(), position.record())
    }
}
