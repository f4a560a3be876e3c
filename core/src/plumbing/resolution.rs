//! Which watermarks make a difference.

use alloc::vec::Vec;
use core::ops::RangeInclusive;

/// The watermarks that an operator can tell apart. A generator or an exchange may skip the others,
/// and no result changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Resolution {
    /// `(period, phase)`: reaching any time that is `phase` modulo `period` matters.
    grids: Vec<(i64, i64)>,
    /// Whether the last watermark before each record matters.
    at_records: bool,
    /// Whether that holds even for a record that is ahead of it.
    at_timely_records: bool,
    /// Whether that holds even for the records that timers emit.
    at_timers: bool,
    /// Whether somebody asks which watermarks were skipped.
    has_lookups: bool,
    /// Whether none may be skipped.
    is_all: bool,
}

impl Resolution {
    /// No watermark matters, other than the end of the stream.
    pub const fn none() -> Self {
        Self {
            grids: Vec::new(),
            at_records: false,
            at_timely_records: false,
            at_timers: false,
            has_lookups: false,
            is_all: false,
        }
    }

    /// Every rise of the watermark matters.
    pub fn all() -> Self {
        Self { is_all: true, ..Self::none().at_records() }
    }

    /// Adds the watermark that each record meets.
    #[must_use]
    pub fn at_records(self) -> Self {
        Self { at_timely_records: true, ..self.at_late_records() }
    }

    /// Adds the watermark that a record meets, if that has reached the record's timestamp, and then
    /// also the next.
    #[must_use]
    pub(crate) fn at_late_records(self) -> Self {
        Self { at_records: true, at_timers: true, ..self }
    }

    /// What an operator with these consumers needs, if a timely record may have a late result.
    #[must_use]
    pub(crate) fn with_new_timestamps(self) -> Self {
        Self { at_timely_records: self.at_records, ..self }
    }

    /// What an operator with these consumers needs, if it has timers: anything that emits when the
    /// watermark reaches a time that is not known beforehand.
    #[must_use]
    pub fn with_timers(self) -> Self {
        if self.at_timers { Self::all().union(&self) } else { self.at_records() }
    }

    /// Adds that the operator reads [`Context::skipped`](super::Context::skipped).
    #[must_use]
    pub fn with_lookups(self) -> Self {
        Self { has_lookups: true, ..self }
    }

    /// What is left of it for one of several senders that race. The others may hold the watermark
    /// back, so nobody can count on the one that a timer's record meets.
    #[must_use]
    pub fn in_a_race(self) -> Self {
        Self { at_timers: false, ..self }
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
        if !self.grids.contains(&grid) {
            self.grids.push(grid);
        }
        self
    }

    /// What matters to either of two consumers.
    #[must_use]
    pub fn union(mut self, other: &Self) -> Self {
        self.at_records |= other.at_records;
        self.at_timely_records |= other.at_timely_records;
        self.at_timers |= other.at_timers;
        self.has_lookups |= other.has_lookups;
        self.is_all |= other.is_all;
        other.grids.iter().fold(self, |all, &(period, phase)| all.with_boundaries(period, phase))
    }

    /// Whether no watermark matters.
    pub fn is_none(&self) -> bool {
        self.grids.is_empty() && !self.at_records
    }

    /// Whether the watermark that each record meets matters.
    pub fn is_at_records(&self) -> bool {
        self.at_records
    }

    /// Whether it matters to late records, and to no others.
    pub(crate) fn is_only_at_late_records(&self) -> bool {
        self.at_records && !self.at_timely_records
    }

    /// Whether every watermark matters.
    pub fn is_all(&self) -> bool {
        self.is_all
    }

    /// Whether the operator looks up the watermarks that were skipped.
    pub fn has_lookups(&self) -> bool {
        self.has_lookups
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

    /// The least watermark above `watermark` that may matter, or else `i64::MAX`.
    #[inline]
    pub fn next_after(&self, watermark: i64) -> i64 {
        if self.at_records {
            watermark.saturating_add(1)
        } else {
            self.next_boundary_after(watermark)
        }
    }

    /// The highest watermark that no consumer can tell from `sent`.
    #[inline]
    pub(crate) fn alike_up_to(&self, sent: i64) -> i64 {
        sent.max(self.next_after(sent) - 1)
    }

    /// The least boundary above `watermark`, or else `i64::MAX`.
    pub(super) fn next_boundary_after(&self, watermark: i64) -> i64 {
        let next = |&(period, phase): &(i64, i64)| {
            let past = watermark.rem_euclid(period) - phase;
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
