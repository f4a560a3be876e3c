//! State per key that is emptied all at once.

use alloc::borrow::Borrow;
use alloc::vec;
use alloc::vec::Vec;
use core::hash::{BuildHasher, Hash};
use core::mem;

use foldhash::fast::RandomState;

use crate::hardware::prefetch;

/// A value per key, in order of insertion. The caller brings the hash, so that one serves many
/// tables.
///
/// Nothing is removed singly, so the index is plain open addressing. Unlike a general hash table,
/// that can say where a key probably is without a branch, which is what prefetching needs when
/// it is anybody's guess whether the key is there. It is kept for `jobs/tumbling/keys=100k`: with
/// an index like that of [`Slots`](super::Slots), such a sum took a quarter longer.
pub(crate) struct Table<K, V> {
    /// Empty, or a power of two of cells. A cell is 0, or holds an entry's position plus one in as
    /// many bits as it takes to number the cells, and a part of the entry's hash in the others.
    index: Vec<u32>,
    entries: Vec<(K, V)>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { index: Vec::new(), entries: Vec::new() }
    }
}

/// Where a search for a key that is not there has ended.
pub(crate) struct Vacancy {
    place: usize,
    hash: u64,
}

impl<K: Hash + Eq, V> Table<K, V> {
    pub(crate) fn entries(&self) -> &[(K, V)] {
        &self.entries
    }

    /// The memory that it spreads over when it is as full as it has been.
    pub(crate) fn bytes(&self) -> usize {
        size_of_val(&self.index[..]) + room(self.index.len()) * size_of::<(K, V)>()
    }

    /// Where `key` is among the entries.
    #[inline(always)]
    pub(crate) fn find<Q: Eq + ?Sized>(&self, hash: u64, key: &Q) -> Result<usize, Vacancy>
    where
        K: Borrow<Q>,
    {
        probe(&self.index, &self.entries, hash, |known| known.borrow() == key)
    }

    /// The keys that it has now.
    #[inline(always)]
    pub(crate) fn known(&mut self) -> Known<'_, K, V> {
        Known { index: &self.index, entries: &mut self.entries }
    }

    /// Starts loading the cell where a search for `hash` begins.
    #[inline(always)]
    pub(crate) fn prefetch_cell(&self, hash: u64) {
        prefetch(self.index.as_ptr().wrapping_add(self.home(hash)));
    }

    /// Starts loading the entry that the cell points to.
    #[inline(always)]
    pub(crate) fn prefetch_entry(&self, hash: u64) {
        let cell = self.index.get(self.home(hash)).map_or(0, |&cell| cell as usize);
        let entry = self.entries.as_ptr().wrapping_add(cell & self.mask());
        // The cell counts from 1, so these are the first and the last byte of the entry.
        prefetch(entry.wrapping_sub(1));
        prefetch(entry.cast::<u8>().wrapping_sub(1));
    }

    /// The value that the cell points to, which is most likely that of the hashed key.
    #[inline(always)]
    pub(crate) fn guess(&self, hash: u64) -> Option<&V> {
        let cell = self.index.get(self.home(hash)).map_or(0, |&cell| cell as usize);
        // For an empty cell any entry will do, and spares a branch that nobody could predict.
        let at = (cell & self.mask()).saturating_sub(1);
        self.entries.get(at).map(|(_, value)| value)
    }

    #[inline(always)]
    pub(crate) fn value(&mut self, at: usize) -> &mut V {
        &mut self.entries[at].1
    }

    /// Adds the key that [`find`](Self::find) has just missed.
    #[inline(always)]
    pub(crate) fn insert(
        &mut self,
        hasher: &RandomState,
        vacancy: Vacancy,
        entry: (K, V),
    ) -> &mut V {
        let at = self.entries.len();
        self.entries.push(entry);
        if at < room(self.index.len()) {
            self.index[vacancy.place] = self.tag(vacancy.hash) | (at as u32 + 1);
        } else {
            self.rebuild_index(hasher);
        }
        &mut self.entries[at].1
    }

    /// Frees the room that its entries do not need.
    pub(crate) fn shrink(&mut self, hasher: &RandomState) {
        self.entries.shrink_to_fit();
        self.rebuild_index(hasher);
    }

    /// Makes the smallest index that takes the entries.
    #[cold]
    fn rebuild_index(&mut self, hasher: &RandomState) {
        let mut cells = 8;
        while room(cells) < self.entries.len() {
            cells *= 2;
        }
        self.index = vec![0; super::narrow(cells) as usize];
        for (at, (key, _)) in self.entries.iter().enumerate() {
            let hash = hasher.hash_one(key);
            if let Err(Vacancy { place, .. }) = probe(&self.index, &self.entries, hash, |_| false) {
                self.index[place] = self.tag(hash) | (at as u32 + 1);
            }
        }
    }

    /// Empties the table by trading its entries for the empty `entries`.
    pub(crate) fn take(&mut self, entries: &mut Vec<(K, V)>) {
        debug_assert!(entries.is_empty());
        mem::swap(&mut self.entries, entries);
        // Room left over from a burst would make every later clearing as slow as that one.
        let ample = 8 * entries.len().max(32);
        if room(self.index.len()) > ample {
            self.index = Vec::new();
        }
        self.index.fill(0);
        if self.entries.capacity() > ample {
            self.entries = Vec::new();
        }
    }

    #[inline(always)]
    fn mask(&self) -> usize {
        self.index.len().wrapping_sub(1)
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        hash as usize & self.mask()
    }

    #[inline(always)]
    fn tag(&self, hash: u64) -> u32 {
        tag(hash, self.mask())
    }
}

/// A [`Table`] that takes no new key. A loop over one need not look again where its parts are.
pub(crate) struct Known<'a, K, V> {
    index: &'a [u32],
    entries: &'a mut [(K, V)],
}

impl<K, V> Known<'_, K, V> {
    #[inline(always)]
    pub(crate) fn find<Q: Eq + ?Sized>(&mut self, hash: u64, key: &Q) -> Result<&mut V, Vacancy>
    where
        K: Borrow<Q>,
    {
        let at = probe(self.index, self.entries, hash, |known| known.borrow() == key)?;
        Ok(&mut self.entries[at].1)
    }
}

#[inline(always)]
fn probe<K, V>(
    index: &[u32],
    entries: &[(K, V)],
    hash: u64,
    is_it: impl Fn(&K) -> bool,
) -> Result<usize, Vacancy> {
    let mask = index.len().wrapping_sub(1);
    let mut place = hash as usize & mask;
    let mut stride = 0;
    while let Some(&cell) = index.get(place) {
        // If the cell is empty or the hashes differ, this is out of bounds.
        let at = (cell ^ tag(hash, mask)).wrapping_sub(1) as usize;
        if entries.get(at).is_some_and(|(known, _)| is_it(known)) {
            return Ok(at);
        }
        if cell == 0 {
            break;
        }
        stride += 1;
        place = (place + stride) & mask;
    }
    Err(Vacancy { place, hash })
}

#[inline(always)]
fn tag(hash: u64, mask: usize) -> u32 {
    (hash >> 32) as u32 & !(mask as u32)
}

/// How many entries an index of so many cells takes. Every collision is a mispredicted branch, so
/// one that is small enough to stay in the cache is kept sparser.
#[inline(always)]
fn room(cells: usize) -> usize {
    cells / if cells <= 1 << 13 { 8 } else { 4 }
}
