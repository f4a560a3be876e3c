//! The results of a measurement.

use std::fmt;
use std::ops::{Index, IndexMut};

use super::{Spread, Way};

/// What one way cost.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Cost {
    /// The way.
    pub way: Way,
    /// Elapsed time, from building the job to dropping its last record. It includes making them.
    pub nanos_per_record: Spread,
    /// From sending one record into an otherwise idle job until the calling thread has it. The reader
    /// of a sink or a mutex asks without a pause, and the others block. `Discard` has no reader.
    pub latency_micros: Option<Spread>,
    /// For you to fill in from [`Way::peak_mib`], which needs a fresh process for each run.
    pub peak_mib: Option<Spread>,
}

/// What each way cost. `costs[way]` is its [`Cost`], and it prints as a Markdown table.
///
/// The fields that are named after ways are medians in nanoseconds per record. Their differences may
/// be noise, so take those from [`overhead`](Self::overhead). With the feature `serde` it can be
/// saved, to [`compare`](Self::compare) with a later run.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Costs {
    /// How many records each job had.
    pub records: u64,
    /// The jobs' parallelism.
    pub parallelism: usize,
    /// That of [`Way::Discard`].
    pub discard: f64,
    /// That of [`Way::CollectingSink`].
    pub collecting_sink: f64,
    /// That of [`Way::CollectAsync`].
    pub collect_async: f64,
    /// That of [`Way::MutexVecPerRecord`].
    pub mutex_vec: f64,
    /// That of [`Way::ChannelPerRecord`].
    pub channel: f64,
    /// In the order of `Way::ALL`.
    ways: [Cost; Way::ALL.len()],
}

impl Costs {
    pub(super) fn new(records: u64, parallelism: usize, ways: [Cost; Way::ALL.len()]) -> Self {
        let median = |way: Way| ways[way as usize].nanos_per_record.median;
        Self {
            records,
            parallelism,
            discard: median(Way::Discard),
            collecting_sink: median(Way::CollectingSink),
            collect_async: median(Way::CollectAsync),
            mutex_vec: median(Way::MutexVecPerRecord),
            channel: median(Way::ChannelPerRecord),
            ways,
        }
    }

    /// The nanoseconds that `way` adds to a record, beyond [`Way::Discard`]. It is never negative:
    /// `None` says that no overhead stands out from the noise.
    pub fn overhead(&self, way: Way) -> Option<Spread> {
        let added = self[way].nanos_per_record.above(self[Way::Discard].nanos_per_record);
        // Spreads that all but touch say nothing of its size.
        added.filter(|added| added.least >= added.median / 4.0)
    }

    fn row(&self, way: Way) -> [String; 5] {
        let Cost { nanos_per_record, latency_micros, peak_mib, .. } = self[way];
        let overhead = match self.overhead(way) {
            Some(overhead) => overhead.to_string(),
            None if way == Way::Discard => String::new(),
            None => "lost in noise".to_owned(),
        };
        let show = |figure: Option<Spread>| figure.map(|f| f.to_string()).unwrap_or_default();
        [
            way.to_string(),
            nanos_per_record.to_string(),
            overhead,
            show(latency_micros),
            show(peak_mib),
        ]
    }
}

impl Index<Way> for Costs {
    type Output = Cost;

    fn index(&self, way: Way) -> &Cost {
        &self.ways[way as usize]
    }
}

impl IndexMut<Way> for Costs {
    fn index_mut(&mut self, way: Way) -> &mut Cost {
        &mut self.ways[way as usize]
    }
}

impl fmt::Display for Costs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let titles = ["Way", "ns per record", "Overhead, ns", "Latency, µs", "Peak, MiB"];
        let has_memory = self.ways.iter().any(|cost| cost.peak_mib.is_some());
        let line = |[way, figures @ ..]: [String; 5]| {
            let figures = figures.iter().take(3 + usize::from(has_memory));
            format!("| {way:18} |{}", String::from_iter(figures.map(|f| format!(" {f:>18} |"))))
        };
        let rule = [0, 1, 1, 1, 1].map(|colons| format!("{:->18}", ":".repeat(colons)));
        write!(f, "{}\n{}", line(titles.map(String::from)), line(rule))?;
        Way::ALL.into_iter().try_for_each(|way| write!(f, "\n{}", line(self.row(way))))
    }
}
