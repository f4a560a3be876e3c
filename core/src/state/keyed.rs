//! State per key that is never removed.

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::hash::{BuildHasher, Hash};
use core::{mem, ptr};

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::look_ahead;
use crate::KeySelector;
use crate::hardware::{HUGE_PAGE_BYTES, prefault_huge, prefetch};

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
        if mem::needs_drop::<(K, V)>() {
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
    if table.len() == table.capacity() && table.allocation_size() >= HUGE_PAGE_BYTES {
        grow(table, hasher);
    }
    table.insert_unique(hash, (key, V::default()), |(key, _)| hasher.hash_one(key)).into_mut()
}

/// Doubles a large table, into huge pages. It touches all its pages anyway, and reads them at random.
#[cold]
fn grow<K: Hash, V>(table: &mut HashTable<(K, V)>, hasher: &RandomState) {
    let rehash = |(key, _): &(K, V)| hasher.hash_one(key);
    let mut old = mem::replace(table, HashTable::with_capacity(table.capacity() + 1));
    for (moved, entry) in old.drain().enumerate() {
        let entry = table.insert_unique(rehash(&entry), entry, rehash);
        if moved == 0 {
            // hashbrown lays its buckets out downwards. If it did not, the hint would only miss.
            let end = ptr::from_ref(entry.get()).addr()
                + (entry.bucket_index() + 1) * size_of::<(K, V)>();
            prefault_huge(end.saturating_sub(table.num_buckets() * size_of::<(K, V)>())..end);
        }
    }
}
