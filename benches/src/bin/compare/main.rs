//! Runs catchment beside its peers, and prints the tables of docs/performance.md.

mod chart;
mod docs;
mod measure;
mod memory;
mod table;

use std::error::Error;
use std::process::ExitCode;
use std::time::Instant;

use catchment_benches::{Scale, Section};
use clap::Parser;

use crate::measure::Measured;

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
    /// Time each contender this often [default: from 3 to 501, by how long they take]
    #[arg(short, long, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: Option<u32>,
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

    let (start, total) = (Instant::now(), workloads.count());
    let (mut results, mut tables) = (Vec::new(), String::new());
    for section in &sections {
        let done = results.len();
        for workload in &section.workloads {
            let (number, seconds) = (results.len() + 1, start.elapsed().as_secs());
            eprintln!("[{number}/{total}, {seconds} s] {}", workload.name);
            results.push(measure::measure(workload, arguments.rounds));
        }
        let table = table::section(section, &results[done..]);
        print!("{table}");
        tables += &table;
    }
    let summary = docs::summary(&results, arguments.scale)?;
    println!("{summary}");

    let wrong: Vec<_> = results.iter().flat_map(Measured::unexplained).collect();
    if !wrong.is_empty() {
        return Err(format!("results disagree: {}", wrong.join("; ")).into());
    }
    if arguments.write {
        docs::write(&summary, &tables, &chart::draw(&results)?)?;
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
