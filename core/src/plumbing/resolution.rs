//! Which watermarks make a difference.

use alloc::vec::Vec;
use core::ops::RangeInclusive;

/// The watermarks that an operator can tell apart. A generator may skip the others, and no result
/// changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolution {
    /// `(period, phase)`: reaching any time that is `phase` modulo `period` matters.
    grids: Vec<(i64, i64)>,
}

impl Resolution {
    /// No watermark matters, other than the end of the stream.
    pub const fn none() -> Self {
        Self { grids: Vec::new() }
    }

    /// Every rise of the watermark matters.
    pub fn all() -> Self {
        Self::none().with_boundaries(1, 0)
    }

    /// Adds the times `phase + n * period`: it matters when the watermark reaches one.
    ///
    /// # Panics
    /// If `period` is not positive.
    #[must_use]
    #[track_caller]
    pub fn with_boundaries(mut self, period: i64, phase: i64) -> Self {
        assert!(period > 0, "the period of watermark boundaries must be positive");
        let grid = (period, phase.rem_euclid(period));
        if period == 1 {
            self.grids.clear();
        }
        if !self.grids.iter().any(|&known| known == grid || known.0 == 1) {
            self.grids.push(grid);
        }
        self
    }

    /// What matters to either of two consumers.
    #[must_use]
    pub fn union(self, other: &Self) -> Self {
        other.grids.iter().fold(self, |all, &(period, phase)| all.with_boundaries(period, phase))
    }

    /// Whether no watermark matters.
    pub fn is_none(&self) -> bool {
        self.grids.is_empty()
    }

    /// The times around `time` that no boundary separates from it. A boundary is the last of its
    /// span.
    pub fn span(&self, time: i64) -> RangeInclusive<i64> {
        let mut from = i64::MIN;
        let mut to = i64::MAX;
        for &(period, phase) in &self.grids {
            let ahead = (phase - time.rem_euclid(period)).rem_euclid(period);
            from = from.max(time.saturating_sub(period - 1 - ahead));
            to = to.min(time.saturating_add(ahead));
        }
        from..=to
    }

    /// The least watermark above `watermark` that matters, or else `i64::MAX`.
    #[inline]
    pub fn next_after(&self, watermark: i64) -> i64 {
        let next = |&(period, phase): &(i64, i64)| {
            let past = if period == 1 { 0 } else { watermark.rem_euclid(period) - phase };
            watermark.saturating_add(if past < 0 { -past } else { period - past })
        };
        self.grids.iter().map(next).min().unwrap_or(i64::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_runs_from_after_one_boundary_to_the_next() {
        let resolution = Resolution::none().with_boundaries(10, -1).with_boundaries(7, 3);
        for time in -50..50 {
            let span = resolution.span(time);
            assert_eq!(*span.end(), resolution.next_after(time - 1));
            assert_eq!(*span.end(), resolution.next_after(span.start() - 1));
            assert_eq!(span.start() - 1, resolution.next_after(span.start() - 2));
        }
        let tens = Resolution::none().with_boundaries(10, 9);
        assert_eq!(tens.span(i64::MAX), i64::MAX - 7..=i64::MAX);
        assert_eq!(tens.span(i64::MIN), i64::MIN..=i64::MIN + 7);
    }
}
