//! What each way of getting results out of a job costs, for a record type of your own.
//!
//! ```
//! use catchment::overhead::{Way, measure};
//!
//! let costs = measure(10_000, 2, |index| format!("order {index}"))?;
//! println!("{costs}");
//! match costs.overhead(Way::CollectingSink) {
//!     Some(added) => println!("the sink adds {added} ns to a record"),
//!     None => println!("what the sink adds is lost in the noise"),
//! }
//! # Ok::<(), catchment::JobError>(())
//! ```
//!
//! Build with `--release`, and use enough records for a job to take some milliseconds.

mod change;
mod costs;
mod reader;
mod runs;
mod spread;
mod way;

use catchment_collect::engine::sync::Instant;

pub use self::change::{Change, Quantity};
pub use self::costs::{Cost, Costs};
pub use self::spread::Spread;
pub use self::way::Way;
use crate::JobError;

/// With nine, the spreads of two equal costs fail to overlap about once in 300 times.
const ROUNDS: usize = 9;

/// Runs a job of `records` records, which `make` builds from their indices, in each [`Way`], and
/// takes its time and latency. The ways take turns, for nine rounds after one to warm up.
///
/// # Errors
/// If `parallelism` is out of range, or `make` panics.
///
/// # Panics
/// If `records` is 0.
#[track_caller]
pub fn measure<T, F>(records: u64, parallelism: usize, make: F) -> Result<Costs, JobError>
where
    T: Send + Sync + 'static,
    F: FnMut(u64) -> T + Clone + Send + 'static,
{
    assert!(records > 0, "a cost per record needs at least one record");
    let mut samples = Way::ALL.map(|way| (way, Vec::new(), Vec::new()));
    for _ in 0..=ROUNDS {
        for (way, times, latencies) in &mut samples {
            let start = Instant::now();
            way.run(records, parallelism, make.clone())?;
            times.push(start.elapsed().as_secs_f64() * 1e9 / records as f64);
            latencies.extend(way.latency(records, parallelism, make.clone())?);
        }
    }
    let warm = |samples: Vec<f64>| Spread::of(samples.into_iter().skip(1));
    let ways = samples.map(|(way, times, latencies)| Cost {
        way,
        nanos_per_record: warm(times).expect("there are rounds after the first"),
        latency_micros: warm(latencies),
        peak_mib: None,
    });
    Ok(Costs::new(records, parallelism, ways))
}
