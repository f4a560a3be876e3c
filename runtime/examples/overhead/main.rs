//! Prints what each way of getting results costs: time, latency to the reader and peak memory.
//!
//! `cargo run --release --example overhead -- --help`

mod case;
mod chart;
mod saved;

use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use catchment::overhead::{Costs, Way};
use clap::Parser;

use crate::case::{Case, Record};

const START: &str = "<!-- overhead: start -->";
const END: &str = "<!-- overhead: end -->";

/// Prints what each way of getting results out of a job costs: time, latency and peak memory.
#[derive(Parser)]
struct Arguments {
    /// The kinds of record
    #[arg(long, value_delimiter = ',', default_value = "8,64,1024,heap")]
    record: Vec<Record>,
    /// The parallelisms, such as 1,2,8
    #[arg(long, short, value_delimiter = ',', default_value = "2")]
    parallelism: Vec<usize>,
    /// Records in each job [default: by the kind of record]
    #[arg(long, short = 'n', value_parser = clap::value_parser!(u64).range(1..))]
    count: Option<u64>,
    /// Draw the times as an SVG chart
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// Put the tables between the `overhead` markers of a Markdown page
    #[arg(long, value_name = "FILE")]
    page: Option<PathBuf>,
    /// Save the results as JSON (needs `--features serde`)
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Compare with saved results, and fail if time or memory is worse (needs `--features serde`)
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// By how many percent a figure may be worse than the baseline, beyond both spreads
    #[arg(long, value_name = "PERCENT", default_value_t = 25, requires = "baseline")]
    tolerance: u32,
    /// Print only the peak memory of the way with this index, as a child process does
    #[arg(long, hide = true)]
    peak_of: Option<usize>,
}

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse()) else { return ExitCode::SUCCESS };
    note(&format!("error: {error:#}"));
    ExitCode::FAILURE
}

fn run(arguments: &Arguments) -> Result<()> {
    let mut cases = Vec::new();
    for &record in &arguments.record {
        cases.extend(arguments.parallelism.iter().map(|&p| Case::new(record, arguments.count, p)));
    }
    if let Some(index) = arguments.peak_of {
        let peak = cases[0].peak_mib(*Way::ALL.get(index).context("there is no such way")?)?;
        return print(&peak.map(|peak| peak.to_string()).unwrap_or_default());
    }
    ensure!(arguments.save.is_none() || cfg!(feature = "serde"), saved::NEEDS_SERDE);
    let baseline =
        arguments.baseline.as_deref().map(|path| saved::load(path, &cases)).transpose()?;
    if cfg!(debug_assertions) {
        note("warning: these figures mean little without --release");
    }

    let mut results = Vec::new();
    for (index, &case) in cases.iter().enumerate() {
        note(&format!("[{}/{}] {case}", index + 1, cases.len()));
        results.push((case, case.measure()?));
    }

    let machine = machine();
    let tables = tables(&results, &machine);
    print(&tables)?;
    if let Some(path) = &arguments.chart {
        write(path, &chart::draw(&results, &machine)?)?;
    }
    if let Some(path) = &arguments.page {
        update_page(path, &tables).with_context(|| format!("cannot update {}", path.display()))?;
    }
    if let Some(path) = &arguments.save {
        write(path, &saved::to_json(&results)?)?;
    }
    if let Some(baseline) = baseline {
        let tolerance = f64::from(arguments.tolerance) / 100.0;
        let (report, regressions) = saved::compare(&results, &baseline, tolerance);
        print(&report)?;
        ensure!(regressions == 0, "figures that are worse than the baseline: {regressions}");
    }
    Ok(())
}

fn tables(results: &[(Case, Costs)], machine: &str) -> String {
    let tables = results.iter().map(|(case, costs)| format!("\n\n### {case}\n\n{costs}"));
    format!(
        "Measured on {machine}. Each figure is a median and its spread.{}",
        String::from_iter(tables)
    )
}

fn machine() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = info.lines().find_map(|line| line.strip_prefix("model name")?.split_once(':'));
    let processor = model.map_or(env::consts::ARCH, |(_, name)| name.trim());
    let cpus = thread::available_parallelism().map_or(1, usize::from);
    format!("{processor} ({cpus} CPUs, {})", env::consts::OS)
}

fn update_page(path: &Path, tables: &str) -> Result<()> {
    let page = fs::read_to_string(path)?;
    let (before, rest) = page.split_once(START).with_context(|| format!("it lacks {START}"))?;
    let (_, after) = rest.split_once(END).with_context(|| format!("it lacks {END}"))?;
    Ok(fs::write(path, format!("{before}{START}\n\n{tables}\n\n{END}{after}"))?)
}

fn write(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// A reader that has gone, as `head` does, is no failure, and the files are still to be written.
fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{text}") {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error).context("cannot print"),
        _ => Ok(()),
    }
}

/// Unlike `eprintln!`, it does not panic on a closed pipe.
fn note(text: &str) {
    let _ = writeln!(io::stderr(), "{text}");
}
