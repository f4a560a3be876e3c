//! A figure and how far it varies.

use std::fmt;

/// The median of some runs, and their range. It prints as `median (least–most)`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Spread {
    /// The low end of the range.
    pub least: f64,
    /// The middle run.
    pub median: f64,
    /// The high end of the range.
    pub most: f64,
}

impl Spread {
    /// The spread of `runs`, if there are any. Of seven or more, the range leaves out the lowest and
    /// the highest, so that one disturbed run does not hide every difference.
    pub fn of(runs: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut runs = Vec::from_iter(runs);
        runs.sort_by(f64::total_cmp);
        let (last, left_out) = (runs.len().checked_sub(1)?, usize::from(runs.len() >= 7));
        let median = runs[last / 2].midpoint(runs[last.div_ceil(2)]);
        Some(Self { least: runs[left_out], median, most: runs[last - left_out] })
    }

    /// By how much this exceeds `other`, unless noise could explain it: its whole range must lie above.
    pub fn above(self, other: Self) -> Option<Self> {
        (self.least > other.most).then_some(Self {
            least: self.least - other.most,
            median: self.median - other.median,
            most: self.most - other.least,
        })
    }
}

impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { least, median, most } = self;
        let digits = f.precision().unwrap_or(match median {
            ..1.0 => 2,
            ..100.0 => 1,
            _ => 0,
        });
        write!(f, "{median:.digits$} ({least:.digits$}–{most:.digits$})")
    }
}
