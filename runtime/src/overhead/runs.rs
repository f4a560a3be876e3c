//! One run of one way, for its time, its memory or its latency.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use catchment_collect::engine::ResidentWatch;
use catchment_collect::engine::sync::Instant;

use super::reader::Reader;
use super::{Spread, Way};
use crate::{Environment, JobError};

/// How many records are timed in one run for latency.
const PINGS: u64 = 31;

const MEMORY_SAMPLE_INTERVAL: Duration = Duration::from_millis(1);

impl Way {
    /// Builds and runs one job of `records` records in this way, and drops them all. This is what
    /// [`measure`](super::measure) times, so it can be the body of a benchmark of your own.
    ///
    /// # Errors
    /// If `parallelism` is out of range, or `make` panics.
    pub fn run<T, F>(self, records: u64, parallelism: usize, make: F) -> Result<(), JobError>
    where
        T: Send + Sync + 'static,
        F: FnMut(u64) -> T + Clone + Send + 'static,
    {
        self.run_and_keep(records, parallelism, make).map(drop)
    }

    /// The most MiB by which one [`run`](Self::run) raises the process's resident size, or `None`
    /// where that cannot be read. It is read every millisecond, and before kept records are dropped.
    ///
    /// Call it first thing in a fresh process. Memory that the allocator has kept from earlier work
    /// is used again unseen, and what other threads allocate meanwhile is counted.
    ///
    /// # Errors
    /// If `parallelism` is out of range, or `make` panics.
    pub fn peak_mib<T, F>(
        self,
        records: u64,
        parallelism: usize,
        make: F,
    ) -> Result<Option<f64>, JobError>
    where
        T: Send + Sync + 'static,
        F: FnMut(u64) -> T + Clone + Send + 'static,
    {
        let mut resident = ResidentWatch::start();
        let is_readable = resident.least() > 0;
        let (running, ended) = channel::<()>();
        let sampler = thread::spawn(move || {
            let mut peak = 0;
            while ended.recv_timeout(MEMORY_SAMPLE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                peak = peak.max(resident.growth());
            }
            // The watch repeats a reading that is younger than this.
            thread::sleep(MEMORY_SAMPLE_INTERVAL);
            peak.max(resident.growth())
        });
        let kept = self.run_and_keep(records, parallelism, make);
        drop(running);
        let peak = sampler.join().expect("the sampler does not panic");
        kept.map(|_| is_readable.then_some(peak as f64 / f64::from(1 << 20)))
    }

    fn run_and_keep<T: Send + Sync + 'static>(
        self,
        records: u64,
        parallelism: usize,
        make: impl FnMut(u64) -> T + Clone + Send + 'static,
    ) -> Result<Option<Reader<T>>, JobError> {
        let env = Environment::new().set_parallelism(parallelism);
        let reader = Reader::attach(self, env.from_sequence(0..records).map(make));
        let job = env.execute_async()?;
        let kept = reader.read_to_end();
        job.wait().map(|_| kept)
    }

    /// The median microseconds from sending an index until the reader has its record, with one on
    /// its way at a time. `None` if there is no reader.
    pub(super) fn latency<T: Send + Sync + 'static>(
        self,
        records: u64,
        parallelism: usize,
        make: impl FnMut(u64) -> T + Clone + Send + 'static,
    ) -> Result<Option<f64>, JobError> {
        let env = Environment::new().set_parallelism(parallelism);
        let (input, indices) = env.input();
        let mut reader = Reader::attach(self, indices.map(make));
        let job = env.execute_async()?;
        let pings = Spread::of((0..PINGS).map_while(|ping| {
            let start = Instant::now();
            let has_come = input.send(ping % records).is_ok() && reader.receive(&job);
            has_come.then(|| start.elapsed().as_secs_f64() * 1e6)
        }));
        input.close();
        job.wait().map(|_| pings.map(|pings| pings.median))
    }
}
