//! The process's resident size, which stands in for the memory that records own.

use std::time::Duration;

use super::sync::Instant;

/// How long a reading is good for. Taking one costs some microseconds.
const READING_LASTS: Duration = Duration::from_millis(1);

/// Follows the process's resident size, which is 0 where it cannot be had.
#[derive(Debug)]
pub struct ResidentWatch {
    least: usize,
    latest: usize,
    read_at: Instant,
}

impl ResidentWatch {
    /// Takes a first reading.
    pub fn start() -> Self {
        let bytes = resident_bytes();
        Self { least: bytes, latest: bytes, read_at: Instant::now() }
    }

    /// The least size that it has seen.
    pub fn least(&self) -> usize {
        self.least
    }

    /// How far the size is now above the least.
    pub fn growth(&mut self) -> usize {
        if self.read_at.elapsed() >= READING_LASTS {
            let least = self.least;
            *self = Self::start();
            self.least = self.least.min(least);
        }
        self.latest - self.least
    }
}

fn resident_bytes() -> usize {
    memory_stats::memory_stats().map_or(0, |stats| stats.physical_mem)
}
