//! Every workload, with catchment and its rivals as contenders.
//!
//! The `compare` command and the criterion benchmarks both run what is listed here.
//!
//! ```text
//! cargo run --release -p catchment-benches                  # everything, as Markdown
//! cargo run --release -p catchment-benches -- --write       # five runs, into docs/
//! cargo run --release -p catchment-benches -- jobs/tumbling --contender catchment --scale 10
//! cargo run --release -p catchment-benches --features mimalloc -- string_keys heap_records words
//! cargo bench -p catchment-benches                          # the headline workloads
//! ```

#[cfg(feature = "wide")]
mod checkpoints;
mod collecting;
mod jobs;
#[cfg(feature = "wide")]
mod latency;
#[cfg(feature = "wide")]
mod nexmark;
mod simulation;
mod streams;
mod sums;
#[cfg(feature = "wide")]
mod wide;
mod workload;

pub use self::workload::{Check, Contender, Sample, Scale, Section, Target, Unit, Workload};

/// The sections that criterion runs too.
pub fn headline(scale: Scale) -> Vec<Section> {
    let mut sections = collecting::sections(scale);
    sections.extend([jobs::section(scale), sums::section(scale), simulation::section()]);
    sections
}

/// All sections. Listing them runs and generates nothing.
pub fn all(scale: Scale) -> Vec<Section> {
    let sections = headline(scale).into_iter();
    #[cfg(feature = "wide")]
    let sections = sections.chain(wide::sections(scale)).chain([
        nexmark::section(scale),
        latency::section(scale),
        checkpoints::section(scale),
    ]);
    sections.collect()
}
