//! Accumulators that reach sliding windows out of order.

use foldhash::fast::RandomState;
use hashbrown::HashMap;
use hashbrown::hash_map::Entry;

/// Accumulators that each belong to all windows from the next one up to some later one. Windows are
/// numbered from 1, and fire in that order. Adding and firing take logarithmic time.
///
/// It is a sparse Fenwick tree. The block numbered `n` stands for the [`span(n)`](span) windows that
/// end with window `n`. A few blocks cover the windows up to any one, and a window lies in few.
pub(super) struct Stragglers<A> {
    blocks: HashMap<u64, A, RandomState>,
    /// The highest number that any block has had.
    highest: u64,
}

impl<A> Default for Stragglers<A> {
    fn default() -> Self {
        Self { blocks: HashMap::default(), highest: 0 }
    }
}

impl<A: Clone> Stragglers<A> {
    pub(super) fn is_empty(&self) -> bool {
        self.blocks.is_empty()
    }

    /// Adds `acc` to the windows `next..=until`.
    pub(super) fn insert(
        &mut self,
        next: u64,
        until: u64,
        acc: A,
        mut merge: impl FnMut(&mut A, A),
    ) {
        self.highest = self.highest.max(until);
        let mut block = until;
        // The last block may also cover windows before `next`. Those never fire again.
        while block >= next {
            match self.blocks.entry(block) {
                Entry::Occupied(mut known) => merge(known.get_mut(), acc.clone()),
                Entry::Vacant(vacant) => _ = vacant.insert(acc.clone()),
            }
            block -= span(block);
        }
    }

    /// Adds to `result` what belongs to `window`, and drops the block that ends there.
    #[inline(never)]
    pub(super) fn fire(&mut self, window: u64, result: &mut A, mut merge: impl FnMut(&mut A, A)) {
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
}

/// The lowest bit that is set in `block`.
fn span(block: u64) -> u64 {
    block & block.wrapping_neg()
}
