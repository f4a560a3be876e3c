//! Windows over a number of records.

mod saved;

use alloc::collections::VecDeque;
use core::hash::Hash;

use super::function::WindowFunction;
use super::queue::Queue;
use super::store::{Added, Store, StoreContext};
use super::{Window, Windowed};
use crate::plumbing::{Gauges, Outlet, Resolution};
use crate::state::Slots;
use crate::{BoxError, KeySelector};

/// After every `slide` records of a key, the window of its last `size` records fires.
pub(super) struct Counted<T, K, A> {
    size: u64,
    slide: u64,
    keys: Keys<T, K, A>,
    /// The records that [`Keys::Refolding`] holds.
    buffered: usize,
}

enum Keys<T, K, A> {
    /// The windows do not overlap, so one accumulator will do. A key goes when its window fires.
    Disjoint(Slots<K, Disjoint<A>>),
    /// They overlap and share panes. A key stays for good.
    Sharing(Slots<K, Sharing<A>>),
    /// They overlap, and each folds the records anew. A key stays for good.
    Refolding(Slots<K, Refolding<T>>),
    /// They overlap, and each has an accumulator from its first record on. That gives the same as
    /// refolding and keeps no record, but accumulators that grow take more room. A key stays for good.
    Staggered(Slots<K, Staggered<A>>),
}

/// What to keep if the windows overlap. See [`Keys`].
pub(super) enum Overlap {
    Sharing,
    Refolding,
    Staggered,
}

struct Disjoint<A> {
    since_firing: u64,
    acc: Option<A>,
}

struct Sharing<A> {
    since_firing: u64,
    panes: Queue<A>,
    /// The number of the next window.
    next: u64,
}

struct Refolding<T> {
    since_firing: u64,
    /// The last `size` records, or as many as have come.
    records: VecDeque<T>,
}

struct Staggered<A> {
    since_firing: u64,
    /// Oldest first. The windows that reach back to the key's first record share one.
    open: VecDeque<A>,
}

impl<A> Default for Disjoint<A> {
    fn default() -> Self {
        Self { since_firing: 0, acc: None }
    }
}

impl<A> Default for Sharing<A> {
    fn default() -> Self {
        Self { since_firing: 0, panes: Queue::default(), next: 1 }
    }
}

impl<T> Default for Refolding<T> {
    fn default() -> Self {
        Self { since_firing: 0, records: VecDeque::new() }
    }
}

impl<A> Default for Staggered<A> {
    fn default() -> Self {
        Self { since_firing: 0, open: VecDeque::new() }
    }
}

impl<T, K: Hash + Eq, A> Counted<T, K, A> {
    pub(super) fn new(size: u64, slide: u64, overlap: Overlap) -> Self {
        let keys = match (size > slide, overlap) {
            (false, _) => Keys::Disjoint(Slots::new()),
            (true, Overlap::Sharing) => Keys::Sharing(Slots::new()),
            (true, Overlap::Refolding) => Keys::Refolding(Slots::new()),
            (true, Overlap::Staggered) => Keys::Staggered(Slots::new()),
        };
        Self { size, slide, keys, buffered: 0 }
    }

    fn len(&self) -> usize {
        match &self.keys {
            Keys::Disjoint(keys) => keys.len(),
            Keys::Sharing(keys) => keys.len(),
            Keys::Refolding(keys) => keys.len(),
            Keys::Staggered(keys) => keys.len(),
        }
    }
}

impl<A> Staggered<A> {
    /// Adds a record, and returns the accumulator of the window that it completes.
    #[inline(never)]
    fn add<T, K>(
        &mut self,
        record: T,
        size: u64,
        slide: u64,
        function: &mut impl WindowFunction<T, K, Acc = A>,
    ) -> Option<A> {
        let missing = count(&mut self.since_firing, slide);
        self.open.iter_mut().for_each(|acc| function.add_ref(acc, &record));
        if self.open.is_empty() || missing == (size - 1) % slide {
            self.open.push_back(function.start(record));
        }
        match missing {
            // Until as many are open as ever will be, the next window needs the oldest too.
            0 if (self.open.len() as u64) < size.div_ceil(slide) => {
                self.open.front().map(|acc| function.copy(acc))
            }
            0 => self.open.pop_front(),
            _ => None,
        }
    }
}

/// Counts a record, and returns how many more must come before a window fires.
#[inline(always)]
fn count(since_firing: &mut u64, slide: u64) -> u64 {
    let missing = slide - 1 - *since_firing;
    *since_firing = if missing == 0 { 0 } else { *since_firing + 1 };
    missing
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> Store<T, S, F>
    for Counted<T, S::Key, F::Acc>
{
    const GOES_BY_TIME: bool = false;

    fn prefetch(&self, records: &[T], selector: &mut S) {
        match &self.keys {
            Keys::Disjoint(keys) => keys.prefetch(records, selector),
            Keys::Sharing(keys) => keys.prefetch(records, selector),
            Keys::Refolding(keys) => keys.prefetch(records, selector),
            Keys::Staggered(keys) => keys.prefetch(records, selector),
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        record: T,
        timestamp: Option<i64>,
        StoreContext { selector, function, .. }: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Added<T>, BoxError> {
        let Self { size, slide, .. } = *self;
        let key = selector.key(&record);
        let fired = match &mut self.keys {
            Keys::Disjoint(keys) => {
                let slot = keys.claim(key);
                let Disjoint { since_firing, acc } = keys.value(slot);
                let missing = count(since_firing, slide);
                match acc {
                    Some(acc) => function.add(acc, record),
                    None if missing < size => *acc = Some(function.start(record)),
                    // It lies in the gap before the next window.
                    None => {}
                }
                acc.take_if(|_| missing == 0).map(|acc| (keys.release(slot), acc))
            }
            Keys::Sharing(keys) => {
                let slot = keys.claim(key);
                let (key, Sharing { since_firing, panes, next }) = keys.get(slot);
                let missing = count(since_firing, slide);
                let acc = function.start(record);
                let mut merge = |acc: &mut F::Acc, other| function.merge(acc, other);
                let last_window = next.saturating_add((size - 1 - missing) / slide);
                panes.insert(*next, last_window, acc, &mut merge);
                if missing > 0 {
                    return Ok(Added::Stored);
                }
                let acc = panes.fire(*next, merge);
                *next += 1;
                acc.map(|acc| (key.clone(), acc))
            }
            Keys::Refolding(keys) => {
                let slot = keys.claim(key);
                let (key, Refolding { since_firing, records }) = keys.get(slot);
                if records.len() as u64 == size {
                    records.pop_front();
                } else {
                    self.buffered += 1;
                }
                records.push_back(record);
                (count(since_firing, slide) == 0).then(|| {
                    let mut acc = function.start_ref(&records[0]);
                    records.range(1..).for_each(|record| function.add_ref(&mut acc, record));
                    (key.clone(), acc)
                })
            }
            Keys::Staggered(keys) => {
                let slot = keys.claim(key);
                let (key, windows) = keys.get(slot);
                windows.add(record, size, slide, function).map(|acc| (key.clone(), acc))
            }
        };
        let Some((key, value)) = fired else { return Ok(Added::Stored) };
        let window = Window::GLOBAL;
        let timestamp = timestamp.and(Some(window.last));
        function.emit(Windowed { key, window, value }, &mut out.at(timestamp))?;
        Ok(Added::Fired)
    }

    fn resolution(&self, _: i64) -> Resolution {
        Resolution::none()
    }

    fn size(&self) -> usize {
        self.len() + self.buffered
    }

    #[cold]
    fn shrink(&mut self) {
        if let Keys::Disjoint(keys) = &mut self.keys {
            keys.compact();
        }
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.len(), buffered: self.buffered, ..Gauges::default() }
    }
}
