//! State per key that is never removed.

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

use super::cells::Cells;
use super::{CACHED_BYTES, look_ahead};
use crate::KeySelector;
use crate::plumbing::Malformed;

/// A value per key, in a randomly seeded table. Its order never shows in results.
///
/// The values lie in the table itself, which saves the second cache miss of [`Slots`](super::Slots).
/// It is kept for the `jobs/rolling_sum` benchmarks: on `Slots`, such a sum took a fifth longer over
/// 1,000 keys, and half as long again over a million.
pub(crate) struct KeyedState<K, V> {
    table: Cells<(K, V)>,
    hasher: RandomState,
}

impl<K: Hash + Eq, V> KeyedState<K, V> {
    pub(crate) fn new() -> Self {
        Self { table: Cells::new(), hasher: RandomState::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &(K, V)> {
        self.table.iter()
    }

    /// Adds a saved key, which must be new.
    #[inline]
    pub(crate) fn restore(&mut self, key: K, value: V) -> Result<(), Malformed> {
        let hash = self.hasher.hash_one(&key);
        let table = self.table.find(hash, |(known, _)| *known == key).err().ok_or(Malformed)?;
        table.insert(hash, (key, value), |(key, _)| self.hasher.hash_one(key));
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn outgrows_cache(&self) -> bool {
        self.table.bytes() > CACHED_BYTES
    }

    /// Starts loading the values that `records` will need.
    pub(crate) fn prefetch<T>(&self, records: &[T], selector: &mut impl KeySelector<T, Key = K>) {
        look_ahead(self.table.bytes(), records, selector, |key| {
            self.table.prefetch(self.hasher.hash_one(key));
        });
    }

    /// The value of `key`, which starts as the default.
    #[inline(always)]
    pub(crate) fn get_or_default<Q>(&mut self, key: Cow<'_, Q>) -> &mut V
    where
        Q: ToOwned<Owned = K> + Hash + Eq + ?Sized,
        K: Borrow<Q>,
        V: Default,
    {
        let hash = self.hasher.hash_one(&*key);
        let entry = match self.table.find(hash, |(known, _)| known.borrow() == &*key) {
            Ok(entry) => entry,
            Err(table) => insert(table, &self.hasher, hash, key.into_owned()),
        };
        &mut entry.1
    }
}

#[cold]
#[inline(never)]
fn insert<'a, K: Hash, V: Default>(
    table: &'a mut Cells<(K, V)>,
    hasher: &RandomState,
    hash: u64,
    key: K,
) -> &'a mut (K, V) {
    table.insert(hash, (key, V::default()), |(key, _)| hasher.hash_one(key))
}
