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

use crate::KeySelector;
use crate::hardware::prefetch;

/// Beyond this size a table no longer fits in a core's own cache.
const CACHED_BYTES: usize = 2 << 20;

/// Calls `touch` with the key of each record, if a table of `bytes` is too large for the cache and
/// keys are cheap to get. Looking up a whole batch ahead overlaps its cache misses.
#[inline]
pub(crate) fn look_ahead<T, S: KeySelector<T>>(
    bytes: usize,
    records: &[T],
    selector: &mut S,
    mut touch: impl FnMut(&S::Borrowed),
) {
    if bytes <= CACHED_BYTES {
        return;
    }
    for record in records {
        match selector.key(record) {
            Cow::Owned(_) if core::mem::needs_drop::<S::Key>() => break,
            key => touch(&key),
        }
    }
}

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
        look_ahead(self.table.allocation_size(), records, selector, |key| {
            // The first entry with a matching tag is nearly always the one.
            self.table
                .find(self.hasher.hash_one(key), |_| true)
                .inspect(|entry| prefetch::<(K, V)>(*entry));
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
