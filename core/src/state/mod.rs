//! State per key.
//!
//! [`Slots`] is the general table. [`KeyedState`] and [`Table`] can each do less, and are kept for
//! the benchmarks that their comments name.

mod cells;
mod demand;
mod expiry;
mod group;
mod keyed;
mod slots;
mod sweeps;
mod swept;
mod table;
mod timeline;

use alloc::borrow::Cow;
use core::mem;

pub(crate) use demand::Demand;
pub(crate) use expiry::{Expiry, count_lifetime, describe_lifetime};
pub(crate) use keyed::KeyedState;
pub(crate) use slots::{Renumbering, Slots};
pub(crate) use swept::SweptState;
pub(crate) use table::Table;
pub(crate) use timeline::Timeline;

use crate::KeySelector;

/// Beyond this size a table no longer fits in a core's own cache.
pub(crate) const CACHED_BYTES: usize = 2 << 20;

/// Calls `touch` with the key of each record, if a table of `bytes` is too large for the cache and
/// keys are cheap to get. Looking up a whole batch ahead overlaps its cache misses.
///
/// It stops at a record whose key function panics. That panics again when the record's turn comes,
/// so the records before it are not lost.
#[inline]
pub(crate) fn look_ahead<T, S: KeySelector<T>>(
    bytes: usize,
    records: &[T],
    selector: &mut S,
    mut touch: impl FnMut(&S::Borrowed),
) {
    if bytes <= CACHED_BYTES {
        return;
    }
    until_panic(|| {
        for record in records {
            match selector.key(record) {
                Cow::Owned(_) if mem::needs_drop::<S::Key>() => break,
                key => touch(&key),
            }
        }
    });
}

#[cfg(feature = "std")]
#[inline(always)]
fn until_panic(work: impl FnOnce()) {
    _ = std::panic::catch_unwind(core::panic::AssertUnwindSafe(work));
}

/// Without `std`, a panic cannot be caught.
#[cfg(not(feature = "std"))]
#[inline(always)]
fn until_panic(work: impl FnOnce()) {
    work();
}

/// An index as it is stored. Half the width keeps twice as many in the cache.
#[inline]
pub(crate) fn narrow(index: usize) -> u32 {
    u32::try_from(index).expect("one subtask of an operator holds fewer than 2^32 keys")
}
