//! State per key.

mod slots;
mod table;
mod timeline;

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
pub(crate) use slots::Slots;
pub(crate) use table::Table;
pub(crate) use timeline::Timeline;

/// An index as it is stored. Half the width keeps twice as many in the cache.
#[inline]
pub(crate) fn narrow(index: usize) -> u32 {
    u32::try_from(index).expect("one subtask of an operator holds fewer than 2^32 keys")
}

/// A value per key, in a randomly seeded table. It cannot be iterated, so its order never shows.
pub(crate) struct KeyedState<K, V> {
    table: HashTable<(K, V)>,
    hasher: RandomState,
}

impl<K: Hash + Eq, V> KeyedState<K, V> {
    pub(crate) fn new() -> Self {
        Self { table: HashTable::new(), hasher: RandomState::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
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
