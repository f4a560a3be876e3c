//! Counts departures and sums their delays per airport and hour, by scheduled time.
//!
//! ```sh
//! cargo run --release --example flights -- [FILE]
//! cargo run --release --example flights --features checkpoints -- FILE --output OUT --state DIR
//! ```
//!
//! The file is CSV in order of actual departure, with at least the columns `scheduled` (RFC 3339),
//! `origin` and `delay_minutes` (empty if the flight was cancelled). A flight may be listed up to
//! 30 minutes out of order. One that comes after its hour has been reported is counted as late. Fields
//! may be separated by commas, semicolons or tabs, and a title may come before the header.
//!
//! The second command resumes where it was. However often it is killed and run again, and at any
//! `--parallelism`, OUT ends up with just what the first one prints.

mod job;
mod reading;
#[cfg(feature = "checkpoints")]
mod resuming;
mod rows;

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use catchment::{BoxError, Environment};
use clap::{ArgMatches, Command, arg, value_parser};

pub use self::job::LeftOut;
use self::job::{HEADER, cause, hourly, left_out, line};
use self::reading::Flights;

/// The file that is read by default.
pub const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/departures.csv");

/// The options of a run that can be resumed.
#[cfg_attr(not(feature = "checkpoints"), allow(dead_code))]
struct Resuming {
    output: PathBuf,
    state: PathBuf,
    every: Duration,
    parallelism: usize,
}

fn command() -> Command {
    let path = || value_parser!(PathBuf);
    Command::new("flights").about("Counts departures and their delays per airport and hour").args([
        arg!([FILE] "The flights, as CSV [default: a sample]").value_parser(path()),
        arg!(--output <OUT> "Write to this file").value_parser(path()).requires("state"),
        arg!(--state <DIR> "Keep checkpoints here, and resume from them")
            .value_parser(path())
            .requires("output"),
        arg!(--every <MS> "Milliseconds between checkpoints")
            .value_parser(value_parser!(u64).range(1..))
            .default_value("1000")
            .requires("state"),
        arg!(--parallelism <N> "Subtasks that share the airports")
            .value_parser(value_parser!(u16).range(1..=256))
            .default_value("1")
            .requires("state"),
    ])
}

impl Resuming {
    fn from(arguments: &mut ArgMatches) -> Option<Self> {
        Some(Self {
            output: arguments.remove_one("output")?,
            state: arguments.remove_one("state")?,
            every: Duration::from_millis(arguments.remove_one("every")?),
            parallelism: arguments.remove_one::<u16>("parallelism")?.into(),
        })
    }
}

/// Reads flights from `input` and writes each hour's totals to `output` as the hour ends. Only
/// an error of the output is an `io::Error`.
pub fn run(input: impl Read + Send + 'static, output: impl Write) -> Result<LeftOut, BoxError> {
    let env = Environment::new();
    let flights = Flights::new(input).map_err(|error| error.to_string())?;
    let hours = hourly(env.try_from_iter(flights)).collect_async();
    let job = env.execute_async()?;

    let mut output = BufWriter::new(output);
    writeln!(output, "{HEADER}")?;
    for hour in hours {
        let hour =
            hour.map_err(|error| error.job_error().map_or_else(|| error.to_string(), cause))?;
        writeln!(output, "{}", line(hour)?)?;
    }
    output.flush()?;
    left_out(&job)
}

fn print(path: &Path) -> Result<LeftOut, BoxError> {
    let file = File::open(path).map_err(|error| in_file(path)(error.into()))?;
    let printed = run(file, io::stdout().lock());
    printed.map_err(|error| if error.is::<io::Error>() { error } else { in_file(path)(error) })
}

fn in_file(path: &Path) -> impl Fn(BoxError) -> BoxError {
    move |error| format!("{}: {error}", path.display()).into()
}

fn main() -> ExitCode {
    let mut arguments = command().get_matches();
    let path = arguments.remove_one("FILE").unwrap_or_else(|| PathBuf::from(SAMPLE));
    let left_out = match Resuming::from(&mut arguments) {
        None => print(&path),
        #[cfg(feature = "checkpoints")]
        Some(options) => resuming::run(&path, &options),
        #[cfg(not(feature = "checkpoints"))]
        Some(_) => Err("--state needs a build with `--features checkpoints`".into()),
    };
    match left_out {
        Ok(LeftOut { cancelled: Some(cancelled), late }) => {
            eprintln!("{cancelled} cancelled flights, {late} late flights");
        }
        Ok(LeftOut { cancelled: None, late }) => {
            eprintln!("resumed, so cancelled flights are not counted, {late} late flights");
        }
        // Whoever reads the output has had enough, as `head` does.
        Err(error)
            if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => {}
        Err(error) => {
            eprintln!("flights: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
