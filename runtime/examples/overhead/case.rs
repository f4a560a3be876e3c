//! One kind of record at one parallelism.

use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use catchment::overhead::{self, Costs, Spread, Way};
use clap::ValueEnum;

/// How many fresh processes measure each way's memory.
const MEMORY_RUNS: usize = 5;

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Record {
    /// 8 bytes
    #[value(name = "8")]
    Bytes8,
    /// 64 bytes
    #[value(name = "64")]
    Bytes64,
    /// 1,024 bytes
    #[value(name = "1024")]
    Bytes1024,
    /// A Vec of 64 bytes
    Heap,
}

/// Evaluates `$body` with `$make` as the function that makes this kind of record.
macro_rules! with_maker {
    ($record:expr, |$make:ident| $body:expr) => {
        match $record {
            Record::Bytes8 => with_maker!($make = |index: u64| index, $body),
            Record::Bytes64 => with_maker!($make = |index: u64| [index; 8], $body),
            Record::Bytes1024 => with_maker!($make = |index: u64| [index; 128], $body),
            Record::Heap => with_maker!($make = |index: u64| vec![index; 8], $body),
        }
    };
    ($make:ident = $function:expr, $body:expr) => {{
        let $make = $function;
        $body
    }};
}

impl Record {
    /// Its name, and enough records for the quickest way to take a millisecond or so.
    fn describe(self) -> (&'static str, u64) {
        match self {
            Self::Bytes8 => ("8 bytes", 2_000_000),
            Self::Bytes64 => ("64 bytes", 1_000_000),
            Self::Bytes1024 => ("1,024 bytes", 100_000),
            Self::Heap => ("Vec of 64 bytes", 500_000),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Case {
    record: Record,
    count: u64,
    parallelism: usize,
}

impl Case {
    pub(crate) fn new(record: Record, count: Option<u64>, parallelism: usize) -> Self {
        Self { record, count: count.unwrap_or(record.describe().1), parallelism }
    }

    /// Whether `costs` are of jobs of this size.
    pub(crate) fn fits(self, costs: &Costs) -> bool {
        (costs.records, costs.parallelism) == (self.count, self.parallelism)
    }

    pub(crate) fn measure(self) -> Result<Costs> {
        let Self { record, count, parallelism } = self;
        let mut costs = with_maker!(record, |make| overhead::measure(count, parallelism, make))?;
        for (index, way) in Way::ALL.into_iter().enumerate() {
            let peaks = (0..MEMORY_RUNS).filter_map(|_| self.peak_in_child(index).transpose());
            costs[way].peak_mib = Spread::of(peaks.collect::<Result<Vec<_>>>()?);
        }
        Ok(costs)
    }

    pub(crate) fn peak_mib(self, way: Way) -> Result<Option<f64>> {
        Ok(with_maker!(self.record, |make| way.peak_mib(self.count, self.parallelism, make))?)
    }

    /// In this process, the allocator would use again what earlier runs have freed.
    fn peak_in_child(self, way: usize) -> Result<Option<f64>> {
        let record = self.record.to_possible_value().context("the record has no name")?;
        let child = Command::new(env::current_exe()?)
            .arg(format!("--record={}", record.get_name()))
            .arg(format!("--count={}", self.count))
            .arg(format!("--parallelism={}", self.parallelism))
            .arg(format!("--peak-of={way}"))
            .stderr(Stdio::inherit())
            .output()
            .context("cannot start a process to measure memory")?;
        ensure!(child.status.success(), "measuring memory ended with {}", child.status);
        Ok(String::from_utf8(child.stdout)?.trim().parse().ok())
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { record, count, parallelism } = self;
        write!(f, "{}, {count} records, parallelism {parallelism}", record.describe().0)
    }
}
