//! How many records an operator handles at a time.

use std::time::Duration;

use fastrand::Rng;

/// About how long one call of an operator should hold its worker.
const TARGET: Duration = Duration::from_micros(500);

/// A batch size that starts at one, grows while records are cheap, and shrinks when they are not.
#[derive(Debug)]
pub(super) struct Pace {
    limit: usize,
    max: usize,
}

impl Pace {
    pub(super) fn new(max: usize) -> Self {
        Self { limit: 1, max }
    }

    /// The size of the next batch. A simulation draws it, with small sizes as likely as large.
    pub(super) fn limit(&mut self, rng: Option<&mut Rng>) -> usize {
        if let Some(rng) = rng {
            let scale = 1 << [0, 0, 1, 2, 3, 5, 8, 12][rng.usize(..8)];
            self.limit = usize::from(rng.u16(1..=scale)).min(self.max);
        }
        self.limit
    }

    /// Whether an input of `len` records must be taken in parts. At full speed, one that is a
    /// little too long is not worth a copy.
    pub(super) fn must_split(&self, len: usize) -> bool {
        len > self.limit && (self.limit < self.max || len / 2 >= self.max)
    }

    /// Learns from a call that handled this many records in this time.
    pub(super) fn adapt(&mut self, records: usize, took: Duration) {
        if records == 0 || (self.limit == self.max && took <= TARGET) {
            return;
        }
        let fit = records as u128 * TARGET.as_nanos() / took.as_nanos().max(1);
        // One quick call says little, so grow only so far beyond what has been tried.
        let most = self.limit.max(records.saturating_mul(8)).min(self.max);
        self.limit = usize::try_from(fit).unwrap_or(usize::MAX).clamp(1, most);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grows_on_cheap_records_and_shrinks_to_one_on_slow_ones() {
        let mut pace = Pace::new(1000);
        let mut run = |each: Duration| {
            let records = pace.limit(None);
            pace.adapt(records, each * records as u32);
            pace.limit(None)
        };
        assert_eq!([(); 4].map(|()| run(Duration::from_nanos(5))), [8, 64, 512, 1000]);
        assert_eq!(run(Duration::from_micros(10)), 50);
        assert_eq!(run(Duration::from_millis(1)), 1);
    }
}
