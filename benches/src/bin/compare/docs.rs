//! The generated part of docs/performance.md.

use std::error::Error;
use std::path::Path;
use std::{fs, io, thread};

use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

use crate::measure::Measured;

const ALLOCATOR: &str =
    if cfg!(feature = "mimalloc") { "mimalloc" } else { "the system allocator" };
const START: &str = "<!-- compare: start -->";
const END: &str = "<!-- compare: end -->";

/// The hardware and the kernel.
pub(crate) fn machine() -> Result<String, sysinfo::Error> {
    let wanted = RefreshKind::nothing()
        .with_cpu(CpuRefreshKind::nothing())
        .with_memory(MemoryRefreshKind::nothing().with_ram());
    let system = System::new_with_specifics(wanted)?;
    Ok(format!(
        "{} ({} CPUs, {} GiB, {})",
        system.cpus().first().map_or("an unknown processor", |cpu| cpu.brand().trim()),
        thread::available_parallelism().map_or(1, usize::from),
        system.total_memory() >> 30,
        System::kernel_long_version()?,
    ))
}

/// How the figures were taken, and how many targets were met.
pub(crate) fn summary(results: &[Measured<'_>], machine: &str, scale: f64, runs: u32) -> String {
    let verdicts: Vec<_> = results.iter().flat_map(Measured::verdicts).collect();
    let met = verdicts.iter().filter(|verdict| verdict.is_met).count();
    let always = verdicts.iter().filter(|verdict| verdict.runs_met == verdict.runs).count();
    let text = format!(
        "Measured on {machine} with {ALLOCATOR}, at {scale}× the stated input sizes. Each figure \
         is a median, and less is better. Targets met: {met} of {}",
        verdicts.len(),
    );
    match runs {
        1 => format!("{text}."),
        _ => format!("{text}, and {always} in every run. Brackets give the range of {runs} runs."),
    }
}

/// Replaces the page's marked region, which is added at its end if there is none, and the chart.
pub(crate) fn write(summary: &str, tables: &str, chart: &str) -> Result<(), Box<dyn Error>> {
    let docs = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("docs");
    let path = docs.join("performance.md");
    let page = match fs::read_to_string(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => "# Performance\n\n".to_owned(),
        page => page?,
    };
    let (before, after) = match page.split_once(START) {
        Some((before, rest)) => {
            let unclosed = || format!("{} lacks {END}", path.display());
            (before, rest.split_once(END).ok_or_else(unclosed)?.1)
        }
        None => (&*page, "\n"),
    };
    let image = "![Throughput of the five jobs](performance.svg)";
    fs::create_dir_all(&docs)?;
    fs::write(docs.join("performance.svg"), chart)?;
    fs::write(path, format!("{before}{START}\n\n{summary}\n\n{image}\n\n{tables}{END}{after}"))?;
    Ok(())
}
