//! State per key that is emptied all at once.

use alloc::borrow::Borrow;
use alloc::vec::Vec;
use core::hash::{BuildHasher, Hash};
use core::mem;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// A value per key, in order of insertion. The caller brings the hash, so that one serves many
/// tables.
pub(crate) struct Table<K, V> {
    index: HashTable<u32>,
    entries: Vec<(K, V)>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { index: HashTable::new(), entries: Vec::new() }
    }
}

impl<K: Hash + Eq, V> Table<K, V> {
    pub(crate) fn entries(&self) -> &[(K, V)] {
        &self.entries
    }

    /// Where `key` is among the entries.
    #[inline(always)]
    pub(crate) fn find<Q: Eq + ?Sized>(&self, hash: u64, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        let &at = self.index.find(hash, |&at| self.entries[at as usize].0.borrow() == key)?;
        Some(at as usize)
    }

    #[inline(always)]
    pub(crate) fn has_at<Q: Eq + ?Sized>(&self, at: usize, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.entries.get(at).is_some_and(|(known, _)| known.borrow() == key)
    }

    #[inline(always)]
    pub(crate) fn value(&mut self, at: usize) -> &mut V {
        &mut self.entries[at].1
    }

    /// Adds a key that is not there yet.
    #[inline(always)]
    pub(crate) fn insert(&mut self, hasher: &RandomState, hash: u64, key: K, value: V) -> &mut V {
        let at = self.entries.len();
        let rehash = |&at: &u32| hasher.hash_one(&self.entries[at as usize].0);
        self.index.insert_unique(hash, super::narrow(at), rehash);
        self.entries.push((key, value));
        &mut self.entries[at].1
    }

    /// Empties the table by trading its entries for the empty `entries`.
    pub(crate) fn take(&mut self, entries: &mut Vec<(K, V)>) {
        debug_assert!(entries.is_empty());
        mem::swap(&mut self.entries, entries);
        // Room left over from a burst would make every later clearing as slow as that one.
        let ample = 8 * entries.len().max(32);
        if self.index.capacity() > ample {
            self.index = HashTable::new();
        }
        self.index.clear();
        if self.entries.capacity() > ample {
            self.entries = Vec::new();
        }
    }
}
