//! The bounds of a window, and why it fired.

use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};

/// The bounds of a window in the job's [unit](crate::time::TimeUnit), cut off at the ends of `i64`.
///
/// It also says [why it fired](Self::firing). Comparisons and hashes ignore that, so a later result
/// replaces an earlier one in a map.
///
/// To serde it is a `start`, an `end` and a `firing`. The end is none if the window includes `i64::MAX`.
#[doc(alias = "TimeWindow")]
#[derive(Clone, Copy, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(
    feature = "serde",
    serde(into = "super::bounds::Bounds", try_from = "super::bounds::Bounds")
)]
pub struct Window {
    pub(super) start: i64,
    pub(super) last: i64,
    firing: Firing,
}

impl Window {
    /// All of time. It stands for the bounds of a [`Global`](super::Global) or
    /// [`Count`](super::Count) window.
    #[doc(alias = "GlobalWindow")]
    pub const GLOBAL: Self = Self::new(i64::MIN, i64::MAX);

    #[inline]
    pub(super) const fn new(start: i64, last: i64) -> Self {
        Self { start, last, firing: Firing::OnTime }
    }

    #[inline]
    pub(super) const fn fired(self, firing: Firing) -> Self {
        Self { firing, ..self }
    }

    #[inline]
    const fn bounds(&self) -> (i64, i64) {
        (self.start, self.last)
    }

    /// The first timestamp in the window.
    #[doc(alias = "getStart")]
    pub const fn start(self) -> i64 {
        self.start
    }

    /// The first timestamp after the window.
    #[doc(alias = "getEnd")]
    pub const fn end(self) -> i64 {
        self.last.saturating_add(1)
    }

    /// The last timestamp in the window, which is the timestamp of its results.
    #[doc(alias = "maxTimestamp")]
    pub const fn max_timestamp(self) -> i64 {
        self.last
    }

    /// Whether the result that it comes with is early, on time or late.
    pub const fn firing(self) -> Firing {
        self.firing
    }
}

impl fmt::Debug for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.start..self.end()).fmt(f)
    }
}

impl PartialEq for Window {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.bounds() == other.bounds()
    }
}

impl PartialOrd for Window {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Window {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.bounds().cmp(&other.bounds())
    }
}

impl Hash for Window {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.bounds().hash(state);
    }
}

/// Why a window fired.
#[doc(alias = "PaneInfo", alias = "Timing")]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Firing {
    /// It is an [`Early`](super::Early) window, and not yet complete.
    Early,
    /// It has just become complete.
    #[default]
    OnTime,
    /// A record came after that, within the allowed lateness.
    Late,
}
