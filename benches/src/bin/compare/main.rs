//! Runs catchment beside its peers, and prints the tables of docs/performance.md.

mod chart;
mod docs;
mod measure;
mod memory;
mod table;
mod verdict;

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use catchment_benches::{Scale, Section};
use clap::Parser;

use crate::measure::{Effort, Measured};

#[cfg(feature = "mimalloc")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs catchment beside its peers. Tables go to standard output, and progress to standard error.
/// The command fails if results disagree for no known reason, and not if a target is missed.
#[derive(Parser)]
struct Arguments {
    /// Run only these workloads, each given by its name or a part of several names
    filters: Vec<String>,
    /// Run only this contender; may be repeated
    #[arg(short, long, value_name = "NAME")]
    contender: Vec<String>,
    /// Multiply the size of every input
    #[arg(short, long, default_value_t = 1.0, value_parser = positive)]
    scale: f64,
    /// Time each contender this often in a run [default: from 1 to 501, by how long they take]
    #[arg(short, long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
    /// Go through all the workloads this often, and give the range of each ratio [default: 1, or 5
    /// with --write]
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// List the workloads and their contenders, and run nothing
    #[arg(short, long)]
    list: bool,
    /// Write the tables and the chart into docs/
    #[arg(short, long, conflicts_with_all = ["filters", "contender", "list"])]
    write: bool,
    /// Run one contender once, and print the memory that it took
    #[arg(long, hide = true)]
    peak: bool,
}

fn positive(text: &str) -> Result<f64, &'static str> {
    let number = text.parse().ok().filter(|number: &f64| number.is_normal() && *number > 0.0);
    number.ok_or("expected a positive number")
}

fn main() -> ExitCode {
    let outcome = run(&Arguments::parse());
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| 0.into())
}

fn run(arguments: &Arguments) -> Result<(), Box<dyn Error>> {
    let sections = select(arguments);
    let mut workloads = sections.iter().flat_map(|section| &section.workloads).peekable();
    let first = workloads.peek().ok_or("no workload matches; --list shows them")?;
    if arguments.peak {
        return memory::report(&first.contenders[0]);
    }
    if arguments.list {
        for workload in workloads {
            let names: Vec<_> = workload.contenders.iter().map(|c| c.name).collect();
            println!("{}: {}", workload.name, names.join(", "));
        }
        return Ok(());
    }

    let runs = arguments.runs.unwrap_or(if arguments.write { 5 } else { 1 });
    let effort = Effort { runs, rounds: arguments.rounds };
    let mut results: Vec<_> = workloads.map(Measured::new).collect();
    let (start, total, mut tables) = (Instant::now(), results.len(), String::new());
    for run in 1..=runs {
        let mut done = 0;
        for section in &sections {
            let own = &mut results[done..][..section.workloads.len()];
            for result in own.iter_mut() {
                done += 1;
                let (name, seconds) = (&result.workload.name, start.elapsed().as_secs());
                eprintln!("[run {run}/{runs}, {done}/{total}, {seconds} s] {name}");
                result.run(effort);
            }
            if run == runs {
                let table = table::section(section, own);
                print!("{table}");
                tables += &table;
            }
        }
    }
    let machine = docs::machine()?;
    let summary = docs::summary(&results, &machine, arguments.scale, runs);
    println!("{summary}");

    let wrong: Vec<_> = results.iter().flat_map(Measured::unexplained).collect();
    if !wrong.is_empty() {
        return Err(format!("results disagree: {}", wrong.join("; ")).into());
    }
    if arguments.write {
        docs::write(&summary, &tables, &chart::draw(&results, &machine, runs)?)?;
    }
    Ok(())
}

fn select(arguments: &Arguments) -> Vec<Section> {
    let Arguments { filters, contender, .. } = arguments;
    let scale = Scale(arguments.scale);
    let mut sections = catchment_benches::all(scale);
    sections.extend(memory::section(&sections, scale));
    let workloads = sections.iter().flat_map(|section| &section.workloads);
    let names: Vec<_> = workloads.map(|workload| workload.name.clone()).collect();
    let picks = |filter: &String, name: &String| match names.contains(filter) {
        true => name == filter,
        false => name.contains(filter),
    };
    for section in &mut sections {
        section.workloads.retain_mut(|workload| {
            let contenders = &mut workload.contenders;
            contenders.retain(|c| contender.is_empty() || contender.iter().any(|n| n == c.name));
            let named = filters.is_empty() || filters.iter().any(|f| picks(f, &workload.name));
            named && !contenders.is_empty()
        });
    }
    sections.retain(|section| !section.workloads.is_empty());
    sections
}
