//! The cells of a hash table whose entries are never removed.
//!
//! A general table cannot be put in memory of our own, and a large one spends much of its time on
//! page faults unless it lies in huge pages.
//!
//! Each cell has a tag of one byte: `EMPTY`, or seven bits of its entry's hash. A search compares a
//! group of neighbouring tags at once. One pointer finds both, which spares a loop a register.
//!
//! ```text
//! | ... | entry 1 | entry 0 | tag 0 | tag 1 | ... | a group more, from tag 0 again |
//! ```

#![allow(unsafe_code)]

use alloc::alloc::handle_alloc_error;
use core::alloc::Layout;
use core::marker::PhantomData;
use core::{iter, mem};

use super::group::{GROUP, Matches};
use crate::hardware::prefetch;
use crate::memory::Memory;

const EMPTY: u8 = u8::MAX;
const FEWEST_CELLS: usize = 4;

/// The tags of a table that has no cells.
static NO_TAGS: [u8; GROUP] = [EMPTY; GROUP];

/// Entries, found by a hash that the caller brings.
pub(super) struct Cells<E> {
    block: Block<E>,
    len: usize,
}

impl<E> Cells<E> {
    pub(super) fn new() -> Self {
        Self { block: Block::NONE, len: 0 }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// The memory that it spreads over.
    pub(super) fn bytes(&self) -> usize {
        self.block.memory.as_ref().map_or(0, Memory::size)
    }

    /// The entries, in an order that depends on their hashes.
    pub(super) fn iter(&self) -> impl Iterator<Item = &E> {
        // SAFETY: the cells are full, and `&self` keeps them as they are.
        self.block.entries().map(|entry| unsafe { &*entry })
    }

    /// Starts loading the cell that most likely has the entry with this hash, or will get it.
    ///
    /// It waits for the tags, but takes no branch on them, so the waits of many calls overlap.
    #[inline(always)]
    pub(super) fn prefetch(&self, hash: u64) {
        let probe = Probe::new(hash, self.block.mask);
        let group = self.block.group(probe.place);
        let first = |tag| Matches::new(group, tag).first().unwrap_or(GROUP);
        prefetch(self.block.entry(probe.cell(first(tag(hash)).min(first(EMPTY)))));
    }

    /// The entry with this hash that `is_it` accepts, or else the table again.
    #[inline(always)]
    pub(super) fn find(
        &mut self,
        hash: u64,
        is_it: impl Fn(&E) -> bool,
    ) -> Result<&mut E, &mut Self> {
        let mut probe = Probe::new(hash, self.block.mask);
        loop {
            let group = self.block.group(probe.place);
            let mut matches = Matches::new(group, tag(hash));
            while let Some(offset) = matches.first() {
                // SAFETY: even a false match is a tag of seven bits, so the cell is full. `&mut self`
                // gives us its entry.
                let entry = unsafe { &mut *self.block.entry(probe.cell(offset)) };
                if is_it(entry) {
                    return Ok(entry);
                }
                matches.skip_first();
            }
            if Matches::new(group, EMPTY).first().is_some() {
                return Err(self);
            }
            probe.advance();
        }
    }

    /// Adds an entry that is not there yet. If `hash_of` panics, the table stays as it was.
    #[inline]
    pub(super) fn insert(&mut self, hash: u64, entry: E, hash_of: impl Fn(&E) -> u64) -> &mut E {
        if self.len == self.block.room() {
            self.grow(hash_of);
        }
        self.len += 1;
        // SAFETY: the block has room, and its cell is written at once.
        unsafe {
            let cell = self.block.occupy(hash);
            cell.write(entry);
            &mut *cell
        }
    }

    #[cold]
    fn grow(&mut self, hash_of: impl Fn(&E) -> u64) {
        let mut larger = Block::<E>::new((self.block.cells() * 2).max(FEWEST_CELLS));
        for entry in self.block.entries() {
            // SAFETY: the entry exists, and `larger` has room. A block drops no entry, so the
            // copies count only once `larger` has taken the place of the originals.
            unsafe { larger.occupy(hash_of(&*entry)).copy_from_nonoverlapping(entry, 1) };
        }
        self.block = larger;
    }
}

impl<E> Drop for Cells<E> {
    fn drop(&mut self) {
        /// If dropping an entry panics, unwinding drops this, which goes on with the others.
        struct Rest<I: Iterator>(I);

        impl<I: Iterator> Drop for Rest<I> {
            fn drop(&mut self) {
                self.0.by_ref().for_each(drop);
            }
        }

        if mem::needs_drop::<E>() {
            // SAFETY: each entry exists, and is moved out once.
            let mut rest = Rest(self.block.entries().map(|entry| unsafe { entry.read() }));
            rest.0.by_ref().for_each(drop);
        }
    }
}

/// No cells, or a power of two of them. It leaves dropping entries to its owner.
struct Block<E> {
    tags: *mut u8,
    /// The number of the last cell, or zero.
    mask: usize,
    memory: Option<Memory>,
    owns: PhantomData<E>,
}

// SAFETY: it holds entries as a `Vec` does.
unsafe impl<E: Send> Send for Block<E> {}
// SAFETY: as for `Send`.
unsafe impl<E: Sync> Sync for Block<E> {}

impl<E> Block<E> {
    const NONE: Self =
        Self { tags: NO_TAGS.as_ptr().cast_mut(), mask: 0, memory: None, owns: PhantomData };

    fn new(cells: usize) -> Self {
        let (layout, tags_at) = Layout::array::<E>(cells)
            .and_then(|entries| entries.extend(Layout::array::<u8>(cells + GROUP)?))
            .expect("capacity overflow");
        let memory = Memory::map(layout).or_else(|| Memory::allocate(layout));
        let memory = memory.unwrap_or_else(|| handle_alloc_error(layout));
        let tags = memory.as_ptr().wrapping_add(tags_at);
        // SAFETY: the layout ends with these bytes.
        unsafe { tags.write_bytes(EMPTY, cells + GROUP) };
        Self { tags, mask: cells - 1, memory: Some(memory), owns: PhantomData }
    }

    fn cells(&self) -> usize {
        if self.mask == 0 { 0 } else { self.mask + 1 }
    }

    /// How many entries it takes. Some cell stays empty, so every search ends.
    #[inline]
    fn room(&self) -> usize {
        self.cells() - self.cells().div_ceil(8)
    }

    #[inline(always)]
    fn entry(&self, cell: usize) -> *mut E {
        self.tags.cast::<E>().wrapping_sub(cell + 1)
    }

    /// The tags from `cell` on, round the end.
    #[inline(always)]
    fn group(&self, cell: usize) -> [u8; GROUP] {
        // SAFETY: `GROUP` tags follow that of each cell, and `NO_TAGS` has as many.
        unsafe { self.tags.add(cell & self.mask).cast::<[u8; GROUP]>().read() }
    }

    /// The full cells.
    fn entries(&self) -> impl Iterator<Item = *mut E> {
        // A branch for each cell would be mispredicted half the time.
        let (mut first, mut full) = (0, Matches::other_than(self.group(0), EMPTY));
        iter::from_fn(move || {
            while first < self.cells() {
                // A group of fewer cells than `GROUP` goes round the end.
                if let Some(offset) = full.first().filter(|&offset| offset <= self.mask) {
                    full.skip_first();
                    return Some(self.entry(first + offset));
                }
                first += GROUP;
                full = Matches::other_than(self.group(first), EMPTY);
            }
            None
        })
    }

    /// Tags the first empty cell that a search for `hash` comes to.
    ///
    /// # Safety
    ///
    /// The block has room, and the caller writes an entry to the cell.
    #[inline]
    unsafe fn occupy(&mut self, hash: u64) -> *mut E {
        let mut probe = Probe::new(hash, self.mask);
        let cell = loop {
            match Matches::new(self.group(probe.place), EMPTY).first() {
                Some(offset) => break probe.cell(offset),
                None => probe.advance(),
            }
        };
        let mut copy = cell;
        while copy <= self.mask + GROUP {
            // SAFETY: a block with room has tags of its own, and this is one of them.
            unsafe { self.tags.add(copy).write(tag(hash)) };
            copy += self.mask + 1;
        }
        self.entry(cell)
    }
}

/// The groups that a search looks at. Its strides grow by one group, and so it reaches every cell.
struct Probe {
    place: usize,
    stride: usize,
    mask: usize,
}

impl Probe {
    #[inline(always)]
    fn new(hash: u64, mask: usize) -> Self {
        Self { place: hash as usize & mask, stride: 0, mask }
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.stride += GROUP;
        self.place = (self.place + self.stride) & self.mask;
    }

    #[inline(always)]
    fn cell(&self, offset: usize) -> usize {
        (self.place + offset) & self.mask
    }
}

#[inline(always)]
fn tag(hash: u64) -> u8 {
    (hash >> 57) as u8
}

#[cfg(test)]
mod tests {
    use alloc::collections::BTreeMap;
    use alloc::rc::Rc;
    use alloc::vec::Vec;
    use core::panic::AssertUnwindSafe;
    use std::panic::catch_unwind;

    use super::Cells;

    fn spread(key: u64) -> u64 {
        key.wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(26)
    }

    /// Counts random keys in a table and in a map.
    fn assert_like_a_map(keys: u64, hash: fn(u64) -> u64) {
        let mut random = fastrand::Rng::with_seed(keys);
        let (mut cells, mut map) = (Cells::<(u64, u32)>::new(), BTreeMap::new());
        for _ in 0..2 * keys {
            let key = random.u64(..keys);
            let entry = match cells.find(hash(key), |entry| entry.0 == key) {
                Ok(entry) => entry,
                Err(cells) => cells.insert(hash(key), (key, 0), |entry| hash(entry.0)),
            };
            entry.1 += 1;
            *map.entry(key).or_insert(0) += 1;
        }
        assert_eq!(cells.len(), map.len());
        let mut entries = Vec::from_iter(cells.iter().copied());
        entries.sort_unstable();
        assert_eq!(entries, Vec::from_iter(map));
    }

    #[test]
    fn it_is_a_map_however_bad_the_hashes_are() {
        let hashes: [fn(u64) -> u64; 5] =
            [spread, |_| 0, |_| u64::MAX, |key| key << 57, |key| !(key % 3)];
        for hash in hashes {
            (0..70).chain([500]).for_each(|keys| assert_like_a_map(keys, hash));
        }
    }

    #[test]
    fn it_is_a_map_in_huge_pages_too() {
        assert_like_a_map(150_000, spread);
    }

    #[test]
    fn entries_can_be_empty_or_widely_aligned() {
        #[repr(align(256))]
        struct Wide;

        let mut cells = Cells::new();
        for key in 0..100 {
            assert_eq!((&raw const *cells.insert(key, Wide, |_| 0)).addr() % 256, 0);
        }
        assert_eq!(cells.iter().count(), 100);
    }

    struct Entry {
        key: u64,
        _token: Rc<()>,
    }

    impl Drop for Entry {
        fn drop(&mut self) {
            assert_ne!(self.key, 3, "a drop fails");
        }
    }

    #[test]
    fn each_entry_is_dropped_once_though_a_hash_and_a_drop_panic() {
        let token = Rc::new(());
        let mut cells = Cells::new();
        let mut insert = |key, hash_of: fn(&Entry) -> u64| {
            cells.insert(spread(key), Entry { key, _token: Rc::clone(&token) }, hash_of);
        };
        (0..14).for_each(|key| insert(key, |entry| spread(entry.key)));
        let fails = |entry: &Entry| if entry.key == 7 { panic!("a hash fails") } else { 0 };
        assert!(catch_unwind(AssertUnwindSafe(|| insert(14, fails))).is_err());
        assert!((0..14).all(|key| cells.find(spread(key), |entry| entry.key == key).is_ok()));
        assert_eq!((cells.len(), Rc::strong_count(&token)), (14, 15));

        assert!(catch_unwind(AssertUnwindSafe(|| drop(cells))).is_err());
        assert_eq!(Rc::strong_count(&token), 1);
    }
}
