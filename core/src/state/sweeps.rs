//! When to go through a whole table for state that has expired.

/// So few keys are swept once in each lifetime, whenever they expire.
const FEW_KEYS: usize = 4096;

/// A key is distant if it would outlast this many more sweeps.
const DISTANT_SWEEPS: i64 = 16;

/// Sweeps come once in a lifetime, so each write pays for looking at its key twice at most.
///
/// But a watermark that lags by many lifetimes would have the same keys looked at over and over. So
/// while most are distant the sweeps grow rarer, unless the table has doubled.
pub(super) struct Sweeps {
    lifetime: i64,
    interval: i64,
    next: i64,
    /// A table that has grown beyond this is swept at once.
    most_keys: usize,
}

impl Sweeps {
    pub(super) fn new(lifetime: i64) -> Self {
        Self { lifetime, interval: lifetime, next: i64::MIN, most_keys: usize::MAX }
    }

    /// The time after which the next is due.
    pub(super) fn next(&self) -> i64 {
        self.next
    }

    #[inline(always)]
    pub(super) fn is_due(&self, passed: i64, keys: usize) -> bool {
        passed >= self.next || keys > self.most_keys
    }

    /// In a sweep at `passed`, keys that were written after this are distant.
    pub(super) fn horizon(&self, passed: i64) -> i64 {
        passed.saturating_add(self.interval.saturating_mul(DISTANT_SWEEPS))
    }

    /// Takes note of a sweep at `passed` that has left so many `keys`, some of them `distant`.
    pub(super) fn note(&mut self, passed: i64, keys: usize, distant: usize) {
        self.interval = match keys {
            ..=FEW_KEYS => self.lifetime,
            _ if distant > keys / 2 => self.interval.saturating_mul(2),
            _ => self.lifetime.max(self.interval / 2),
        };
        self.next = passed.saturating_add(self.interval);
        self.most_keys = if self.interval > self.lifetime { 2 * keys } else { usize::MAX };
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    /// Writes a new key at each time, with a watermark that lags. Gives how often a key was looked
    /// at on average, and the most that were held.
    fn run(lifetime: i64, lag: i64, outliers: usize) -> (usize, usize) {
        const WRITES: usize = 100_000;
        let (mut sweeps, mut written) = (Sweeps::new(lifetime), Vec::new());
        written.resize(outliers, i64::MAX);
        let (mut looks, mut most) = (0, 0);
        for now in 0..WRITES as i64 {
            written.push(now);
            most = most.max(written.len());
            let passed = now - lag;
            if sweeps.is_due(passed, written.len()) {
                looks += written.len();
                written.retain(|&time| time > passed + 1 - lifetime);
                let distant = written.iter().filter(|&&time| time > sweeps.horizon(passed)).count();
                sweeps.note(passed, written.len(), distant);
            }
        }
        (looks / WRITES, most)
    }

    #[test]
    fn work_and_memory_stay_in_proportion_however_far_the_watermark_lags() {
        let (looks, most) = run(10_000, 0, 0);
        assert!(looks <= 2 && most <= 20_000, "{looks} looks, {most} keys");
        let (looks, most) = run(100, 50_000, 0);
        assert!(looks <= 50 && most <= 55_000, "{looks} looks, {most} keys");
        let (looks, most) = run(100, 0, 10_000);
        assert!(looks <= 50 && most <= 21_000, "{looks} looks, {most} keys");
    }
}
