//! The fold of a moving run of panes, in constant time per pane.

mod saved;

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::ptr;

use super::stragglers::Stragglers;
use crate::hardware::prefetch;

/// One key's accumulators, each for all windows from the next one up to its own last. The caller
/// numbers the windows from 1, and fires every one for as long as the queue is not empty.
///
/// The entries are a front and a back. Each in the front holds the fold of itself and the rest of
/// the front. Each in the back holds only its own, and `back` is their fold. So a window's result is
/// the first entry and `back`. When the front runs out, one pass turns the back into the front.
pub(super) struct Queue<A> {
    /// In order of their last windows. Only the two where front and back meet can have the same.
    entries: VecDeque<Entry<A>>,
    /// That of the last entry, if there is one. Reading it there would miss the cache.
    last_window: u64,
    front_len: usize,
    back: Option<A>,
    /// What belongs before the last entry, and so is gone before that is. Putting it in its place
    /// would take a merge into every entry before it.
    stragglers: Option<Box<Stragglers<A>>>,
}

struct Entry<A> {
    last_window: u64,
    acc: A,
}

impl<A> Default for Queue<A> {
    fn default() -> Self {
        Self {
            entries: VecDeque::new(),
            last_window: 0,
            front_len: 0,
            back: None,
            stragglers: None,
        }
    }
}

impl<A: Clone> Queue<A> {
    /// The number of entries. With none, there are no stragglers either.
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Adds `acc` to the windows `next..=last_window`, where `next` is the next to fire.
    #[inline(always)]
    pub(super) fn insert(
        &mut self,
        next: u64,
        last_window: u64,
        acc: A,
        mut merge: impl FnMut(&mut A, A),
    ) {
        let has_back = self.back.is_some();
        if !self.entries.is_empty() && last_window < self.last_window {
            return self.insert_straggler(next, last_window, acc, merge);
        }
        match &mut self.back {
            Some(back) => merge(back, acc.clone()),
            None => self.back = Some(acc.clone()),
        }
        match self.entries.back_mut() {
            Some(last) if has_back && self.last_window == last_window => merge(&mut last.acc, acc),
            _ => self.entries.push_back(Entry { last_window, acc }),
        }
        self.last_window = last_window;
    }

    #[cold]
    fn insert_straggler(&mut self, next: u64, last: u64, acc: A, merge: impl FnMut(&mut A, A)) {
        self.stragglers.get_or_insert_default().insert(last - next, acc, merge);
    }

    /// The result of `window`, which is the fold of everything. Drops what no later window needs.
    #[inline(always)]
    pub(super) fn fire(&mut self, window: u64, mut merge: impl FnMut(&mut A, A)) -> Option<A> {
        let first = self.entries.front()?;
        let mut result = if first.last_window == window {
            self.pop(&mut merge)?
        } else if self.front_len > 0 {
            first.acc.clone()
        } else {
            let back = self.back.clone()?;
            return Some(self.with_stragglers(back, merge));
        };
        if let Some(back) = &self.back {
            merge(&mut result, back.clone());
        }
        if self.front_len == 0 {
            self.drop_expired_back(window, &mut merge);
        }
        Some(self.with_stragglers(result, merge))
    }

    /// Starts loading the entry that the next firing will need, and the room for the next pane's. An
    /// entry may end in a cache line after the one where it begins.
    #[inline(always)]
    pub(super) fn prefetch(&self) {
        let Some((first, last)) = self.entries.front().zip(self.entries.back()) else { return };
        let last_byte = |entry: *const Entry<A>| entry.wrapping_add(1).cast::<u8>().wrapping_sub(1);
        prefetch(first);
        prefetch(last_byte(first));
        prefetch(last_byte(ptr::from_ref(last).wrapping_add(1)));
    }

    pub(super) fn shrink(&mut self) {
        self.entries.shrink_to_fit();
        self.stragglers.take_if(|stragglers| stragglers.is_empty());
    }

    /// Removes the first entry, and returns the fold of the front as it was.
    #[inline(always)]
    fn pop(&mut self, merge: &mut impl FnMut(&mut A, A)) -> Option<A> {
        if self.front_len == 0 {
            self.turn_back_into_front(merge);
        }
        self.front_len -= 1;
        self.entries.pop_front().map(|first| first.acc)
    }

    /// The first entry of the back may end with the same window as the last of the front did.
    #[inline]
    fn drop_expired_back(&mut self, window: u64, merge: &mut impl FnMut(&mut A, A)) {
        if self.entries.front().is_some_and(|first| first.last_window == window) {
            self.pop(merge);
        }
    }

    fn turn_back_into_front(&mut self, merge: &mut impl FnMut(&mut A, A)) {
        let entries = self.entries.make_contiguous();
        for at in (1..entries.len()).rev() {
            let rest = entries[at].acc.clone();
            merge(&mut entries[at - 1].acc, rest);
        }
        self.front_len = entries.len();
        self.back = None;
    }

    #[inline(always)]
    fn with_stragglers(&mut self, mut result: A, merge: impl FnMut(&mut A, A)) -> A {
        if let Some(stragglers) = &mut self.stragglers {
            stragglers.fire(&mut result, merge);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(256) })]

        /// Each step adds a number to so many windows, or else fires one.
        #[test]
        fn each_window_gets_exactly_what_was_added_to_it(
            overlap in prop_oneof![Just(3_u64), Just(200)],
            steps in prop::collection::vec(prop::option::of(0..200_u64), 0..400),
        ) {
            let merge = |all: &mut Vec<usize>, more: Vec<usize>| all.extend(more);
            let mut queue = Queue::default();
            let mut model = Vec::new();
            let mut next = 1;
            for (number, step) in steps.into_iter().chain([None; 200]).enumerate() {
                if let Some(reach) = step {
                    queue.insert(next, next + reach % overlap, Vec::from([number]), merge);
                    model.push((next + reach % overlap, number));
                    continue;
                }
                let mut result = queue.fire(next, merge).unwrap_or_default();
                result.sort_unstable();
                model.retain(|&(last, _)| last >= next);
                prop_assert_eq!(result, Vec::from_iter(model.iter().map(|&(_, number)| number)));
                next += 1;
            }
            prop_assert_eq!(queue.len(), 0);
        }
    }
}
