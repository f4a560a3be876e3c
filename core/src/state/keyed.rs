//! State per key that is never removed.

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::hash::{BuildHasher, Hash};
use core::ptr;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::look_ahead;
use crate::KeySelector;
use crate::hardware::prefetch;

/// A value per key, in a randomly seeded table. It cannot be iterated, so its order never shows.
///
/// The values lie in the table itself, which saves the second cache miss of [`Slots`](super::Slots).
/// It is kept for the `jobs/rolling_sum` benchmarks: on `Slots`, such a sum took a fifth longer over
/// 1,000 keys, and half as long again over a million.
pub(crate) struct KeyedState<K, V> {
    table: HashTable<(K, V)>,
    hasher: RandomState,
}

/// The table alone would leak the other entries if dropping one panicked.
impl<K, V> Drop for KeyedState<K, V> {
    fn drop(&mut self) {
        if core::mem::needs_drop::<(K, V)>() {
            self.table.drain().for_each(drop);
        }
    }
}

impl<K: Hash + Eq, V> KeyedState<K, V> {
    pub(crate) fn new() -> Self {
        Self { table: HashTable::default(), hasher: RandomState::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    /// Starts loading the values that `records` will need.
    pub(crate) fn prefetch<T>(&self, records: &[T], selector: &mut impl KeySelector<T, Key = K>) {
        // A search would wait for the tags, and then often guess wrong whether the key is there. So
        // this works out where it will begin: the tags lie upwards from one address and the entries
        // downwards. If hashbrown changes that, the hints are merely useless.
        let Some(index) = self.table.iter_buckets().next() else { return };
        let Some(entry) = self.table.get_bucket(index) else { return };
        let middle = ptr::from_ref(entry).wrapping_add(index + 1);
        let mask = self.table.num_buckets() - 1;
        look_ahead(self.table.allocation_size(), records, selector, |key| {
            let home = self.hasher.hash_one(key) as usize & mask;
            prefetch(middle.cast::<u8>().wrapping_add(home));
            prefetch(middle.wrapping_sub(home + 1));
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
        let entry = match self.table.find_entry(hash, |(known, _)| known.borrow() == &*key) {
            Ok(entry) => entry.into_mut(),
            Err(absent) => insert(absent.into_table(), &self.hasher, hash, key.into_owned()),
        };
        &mut entry.1
    }
}

#[inline(never)]
fn insert<'a, K: Hash, V: Default>(
    table: &'a mut HashTable<(K, V)>,
    hasher: &RandomState,
    hash: u64,
    key: K,
) -> &'a mut (K, V) {
    table.insert_unique(hash, (key, V::default()), |(key, _)| hasher.hash_one(key)).into_mut()
}
