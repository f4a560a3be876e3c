//! How large segments are. They follow what the sink holds, not what has passed through it.

use crate::hardware::{HAS_HUGE_PAGES, HUGE_PAGE_BYTES};
use crate::sync::{AtomicUsize, IS_MODEL, Ordering};

/// The size of the segments of a lane that holds little.
const SMALLEST_BYTES: usize = 512;
/// From this size on, the page faults of a fresh segment cost about as much as a huge page.
const LARGE_BYTES: usize = LARGEST_BYTES / 8;
/// The size at which segments stop growing.
pub(super) const LARGEST_BYTES: usize = HUGE_PAGE_BYTES;

/// The capacity of the next segment of a lane that holds `held` elements. It doubles the lane.
pub(super) fn capacity_after<T>(held: usize) -> usize {
    if IS_MODEL {
        return 2;
    }
    let size = size_of::<T>().max(1);
    held.saturating_add(SMALLEST_BYTES / size).min(LARGEST_BYTES / size).max(1)
}

/// The bytes of the large segments that a sink's lanes have asked for since the last take, wrapping.
/// It only sizes segments, so `Relaxed` will do.
pub(super) struct Growth(AtomicUsize);

impl Growth {
    pub(super) fn new() -> Self {
        Self(AtomicUsize::new(0))
    }

    /// The capacity for a lane that asks for `capacity`. Once the sink has outgrown a huge page,
    /// every large segment is one, so that its lanes do not each pay to get there.
    pub(super) fn adjust<T>(&self, capacity: usize) -> usize {
        let bytes = capacity * size_of::<T>();
        if !HAS_HUGE_PAGES || bytes < LARGE_BYTES {
            return capacity;
        }
        let asked = self.0.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        if asked > LARGEST_BYTES { capacity_after::<T>(usize::MAX) } else { capacity }
    }

    pub(super) fn start_again(&self) {
        self.0.store(0, Ordering::Relaxed);
    }
}
