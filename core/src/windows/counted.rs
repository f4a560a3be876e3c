//! Windows over a number of records.

use alloc::collections::VecDeque;
use core::hash::Hash;

use super::function::WindowFunction;
use super::operator::{Store, Tools};
use super::queue::Queue;
use super::{Window, Windowed};
use crate::KeySelector;
use crate::plumbing::{Batch, Gauges, Outlet, Resolution};
use crate::state::Slots;
use crate::time::TimeError;

/// After every `slide` records of a key, the window of its last `size` records fires.
pub(super) struct Counted<T, K, A> {
    size: u64,
    slide: u64,
    keys: Keys<T, K, A>,
    buffered: usize,
}

/// For each key, the number of records since it last fired, and what it keeps of them.
enum Keys<T, K, A> {
    /// The windows do not overlap, so one accumulator will do.
    Apart(Slots<K, (u64, Option<A>)>),
    /// They overlap and share panes. The third number counts the windows that have fired.
    Shared(Slots<K, (u64, Queue<u64, A>, u64)>),
    /// They overlap, and each folds the records anew.
    Kept(Slots<K, (u64, VecDeque<T>)>),
}

impl<T, K: Hash + Eq, A> Counted<T, K, A> {
    pub(super) fn new(size: u64, slide: u64, any_order: bool) -> Self {
        let keys = match (size > slide, any_order) {
            (false, _) => Keys::Apart(Slots::new()),
            (true, true) => Keys::Shared(Slots::new()),
            (true, false) => Keys::Kept(Slots::new()),
        };
        Self { size, slide, keys, buffered: 0 }
    }
}

/// Counts a record, and returns how many more must come before a window fires.
#[inline(always)]
fn count(seen: &mut u64, slide: u64) -> u64 {
    let missing = slide - 1 - *seen;
    *seen = if missing == 0 { 0 } else { *seen + 1 };
    missing
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> Store<T, S, F>
    for Counted<T, S::Key, F::Acc>
{
    fn prepare(&mut self, batch: &mut Batch<T>, Tools { selector, .. }: &mut Tools<S, F>) {
        match &self.keys {
            Keys::Apart(keys) => keys.prefetch(batch.records(), selector),
            Keys::Shared(keys) => keys.prefetch(batch.records(), selector),
            Keys::Kept(keys) => keys.prefetch(batch.records(), selector),
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        record: T,
        time: Option<i64>,
        Tools { selector, function, .. }: &mut Tools<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Option<T>, TimeError> {
        let (size, slide, key) = (self.size, self.slide, selector.key(&record));
        let fired = match &mut self.keys {
            Keys::Apart(keys) => {
                let slot = keys.claim(key);
                let (seen, acc) = keys.value(slot);
                let missing = count(seen, slide);
                match acc {
                    Some(acc) => function.add(acc, record),
                    None if missing < size => *acc = Some(function.start(record)),
                    None => {}
                }
                acc.take_if(|_| missing == 0).map(|acc| (keys.release(slot), acc))
            }
            Keys::Shared(keys) => {
                let slot = keys.claim(key);
                let (key, (seen, queue, window)) = keys.get(slot);
                let (missing, acc) = (count(seen, slide), function.start(record));
                let mut merge = |acc: &mut F::Acc, other| function.merge(acc, other);
                queue.insert(window.saturating_add((size - 1 - missing) / slide), acc, &mut merge);
                let acc =
                    (missing == 0).then(|| queue.fire(|until| until == *window, merge)).flatten();
                *window += u64::from(missing == 0);
                acc.map(|acc| (key.clone(), acc))
            }
            Keys::Kept(keys) => {
                let slot = keys.claim(key);
                let (key, (seen, records)) = keys.get(slot);
                if records.len() as u64 == size {
                    records.pop_front();
                } else {
                    self.buffered += 1;
                }
                records.push_back(record);
                (count(seen, slide) == 0).then(|| {
                    let mut acc = function.start_ref(&records[0]);
                    records.range(1..).for_each(|record| function.add_ref(&mut acc, record));
                    (key.clone(), acc)
                })
            }
        };
        if let Some((key, value)) = fired {
            let window = Window::GLOBAL;
            function
                .emit(Windowed { key, window, value }, &mut out.at(time.and(Some(window.last))));
        }
        Ok(None)
    }

    fn resolution(&self, _: i64) -> Resolution {
        Resolution::none()
    }

    fn gauges(&self) -> Gauges {
        let keys = match &self.keys {
            Keys::Apart(keys) => keys.len(),
            Keys::Shared(keys) => keys.len(),
            Keys::Kept(keys) => keys.len(),
        };
        Gauges { keys, buffered: self.buffered, ..Gauges::default() }
    }
}
