//! Which watermarks make a difference.

use alloc::vec::Vec;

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
