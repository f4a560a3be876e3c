//! Accumulators that reach sliding windows out of order.

use alloc::vec::Vec;

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

use super::function::WindowFunction;
use crate::BoxError;
use crate::plumbing::{Loader, Malformed, Saver};

/// Accumulators that each belong to all windows from the next one up to some later one. Adding and
/// firing take logarithmic time. It numbers the windows itself, from 1 whenever it has been empty, so
/// it does not matter which subtask has it.
///
/// It is a sparse Fenwick tree. The block numbered `n` stands for the [`span(n)`](span) windows that
/// end with window `n`. A few blocks cover the windows up to any one, and a window lies in few.
pub(super) struct Stragglers<A> {
    blocks: HashMap<u64, A, RandomState>,
    /// The number of the next window.
    next: u64,
    /// The highest number that any block has had.
    highest: u64,
}

impl<A> Default for Stragglers<A> {
    fn default() -> Self {
        Self { blocks: HashMap::default(), next: 1, highest: 0 }
    }
}

impl<A: Clone> Stragglers<A> {
    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Adds `acc` to the next window, and to so many `more`.
    pub(super) fn insert(&mut self, more: u64, acc: A, mut merge: impl FnMut(&mut A, A)) {
        if self.is_empty() {
            (self.next, self.highest) = (1, 0);
        }
        let until = self.next.saturating_add(more);
        self.highest = self.highest.max(until);
        let mut block = until;
        // The last block may also cover windows before `next`. Those never fire again.
        while block >= self.next {
            match self.blocks.entry(block) {
                Entry::Occupied(mut known) => merge(known.get_mut(), acc.clone()),
                Entry::Vacant(vacant) => _ = vacant.insert(acc.clone()),
            }
            block -= span(block);
        }
    }

    /// Adds to `result` what belongs to the next window, and drops the block that ends there.
    #[inline(never)]
    pub(super) fn fire(&mut self, result: &mut A, mut merge: impl FnMut(&mut A, A)) {
        let window = self.next;
        self.next += 1;
        if let Some(acc) = self.blocks.remove(&window) {
            merge(result, acc);
            if self.blocks.capacity() > 8 * self.blocks.len() + 64 {
                self.blocks.shrink_to_fit();
            }
        }
        let mut block = window;
        while let Some(wider) = block.checked_add(span(block)).filter(|&n| n <= self.highest) {
            block = wider;
            if let Some(acc) = self.blocks.get(&block) {
                merge(result, acc.clone());
            }
        }
    }

    pub(super) fn save<T, K, F: WindowFunction<T, K, Acc = A>>(
        &self,
        function: &F,
        to: &mut impl Saver<K, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        let mut blocks = Vec::from_iter(&self.blocks);
        blocks.sort_unstable_by_key(|&(block, _)| block);
        to.count(self.next);
        to.count(blocks.len() as u64);
        for (&block, acc) in blocks {
            to.count(block);
            function.save(acc, to)?;
        }
        Ok(())
    }

    pub(super) fn load<T, K, F: WindowFunction<T, K, Acc = A>>(
        function: &mut F,
        from: &mut impl Loader<K, F::Value, F::Other>,
    ) -> Result<Self, BoxError> {
        let mut loaded = Self { next: from.count()?, ..Self::default() };
        // That leaves room to count on.
        Malformed::unless((1..=u64::MAX / 2).contains(&loaded.next))?;
        for _ in 0..from.count()? {
            let block = from.count()?;
            Malformed::unless(block >= loaded.next && block > loaded.highest)?;
            loaded.highest = block;
            loaded.blocks.insert(block, function.load(from)?);
        }
        Ok(loaded)
    }
}

/// The lowest bit that is set in `block`.
fn span(block: u64) -> u64 {
    block & block.wrapping_neg()
}
