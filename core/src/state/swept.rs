//! State per key that expires, for keys without timers.

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::hash::{BuildHasher, Hash};
use core::mem;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::OccupiedEntry;

use super::sweeps::Sweeps;
use super::{Demand, look_ahead};
use crate::KeySelector;
use crate::hardware::prefetch;
use crate::plumbing::Malformed;

/// A value per key, which lies in the table itself beside the time of its latest write.
///
/// A value that has expired is never shown, so it makes no difference when a sweep frees it. This is
/// kept for `wide/history/expiry`, which took a fifth longer on [`Slots`](super::Slots) with an
/// [`Expiry`](super::Expiry).
pub(crate) struct SweptState<K, V> {
    table: HashTable<Entry<K, V>>,
    hasher: RandomState,
    lifetime: i64,
    sweeps: Sweeps,
    demand: Demand,
}

struct Entry<K, V> {
    key: K,
    written: i64,
    value: V,
}

/// A key and its value, while that is being written.
pub(crate) struct Writing<'a, K, V>(OccupiedEntry<'a, Entry<K, V>>);

impl<K, V> Writing<'_, K, V> {
    #[inline(always)]
    pub(crate) fn get(&mut self) -> (&K, &mut V) {
        let Entry { key, value, .. } = self.0.get_mut();
        (key, value)
    }

    #[inline(always)]
    pub(crate) fn remove(self) {
        self.0.remove();
    }
}

/// The table alone would leak the other entries if dropping one panicked.
impl<K, V> Drop for SweptState<K, V> {
    fn drop(&mut self) {
        if mem::needs_drop::<(K, V)>() {
            self.table.drain().for_each(drop);
        }
    }
}

impl<K: Hash + Eq, V: Default> SweptState<K, V> {
    /// `lifetime` must be positive.
    pub(crate) fn new(lifetime: i64) -> Self {
        let (table, hasher) = (HashTable::new(), RandomState::default());
        Self { table, hasher, lifetime, sweeps: Sweeps::new(lifetime), demand: Demand::default() }
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len()
    }

    pub(crate) fn lifetime(&self) -> i64 {
        self.lifetime
    }

    /// Each key, with the time of its latest write and its value.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, i64, &V)> {
        self.table.iter().map(|entry| (&entry.key, entry.written, &entry.value))
    }

    /// Adds a saved key, which must be new.
    pub(crate) fn restore(&mut self, key: K, written: i64, value: V) -> Result<(), Malformed>
    where
        K: Clone,
    {
        let len = self.len();
        *self.write(Cow::<K>::Owned(key), written).get().1 = value;
        Malformed::unless(self.len() > len)
    }

    /// Starts loading the values that `records` will need.
    pub(crate) fn prefetch<T>(&self, records: &[T], selector: &mut impl KeySelector<T, Key = K>) {
        look_ahead(self.table.allocation_size(), records, selector, |key| {
            let entry = self.table.find(self.hasher.hash_one(key), |_| true);
            entry.into_iter().for_each(|entry| prefetch(entry));
        });
    }

    /// The value of `key`, for a write at `now`. It is the default if it is new or has expired. A
    /// life is never shortened.
    #[inline(always)]
    pub(crate) fn write<Q>(&mut self, key: Cow<'_, Q>, now: i64) -> Writing<'_, K, V>
    where
        Q: ToOwned<Owned = K> + Hash + Eq + ?Sized,
        K: Borrow<Q>,
    {
        let hash = self.hasher.hash_one(&*key);
        let mut found = match self.table.find_entry(hash, |entry| entry.key.borrow() == &*key) {
            Ok(found) => found,
            Err(absent) => insert(absent.into_table(), &self.hasher, hash, key.into_owned(), now),
        };
        let entry = found.get_mut();
        let now = now.max(entry.written);
        let age = now.wrapping_sub(mem::replace(&mut entry.written, now)).cast_unsigned();
        if age >= self.lifetime.cast_unsigned() {
            entry.value = V::default();
        }
        Writing(found)
    }

    /// Takes note that no write will happen at `passed` or before.
    #[inline]
    pub(crate) fn advance(&mut self, passed: i64) {
        let size_before = self.len();
        if self.sweeps.is_due(passed, size_before) {
            self.sweep(passed);
        }
        if self.demand.should_shrink(size_before, self.len()) {
            self.shrink();
        }
    }

    /// The time that must have passed for the next sweep, if there is anything to free.
    pub(crate) fn next_sweep(&self) -> Option<i64> {
        (!self.table.is_empty()).then(|| self.sweeps.next())
    }

    #[inline(never)]
    fn sweep(&mut self, passed: i64) {
        let (span, horizon) = (self.lifetime - 1, self.sweeps.horizon(passed));
        let mut distant = 0;
        self.table.retain(|entry| {
            distant += usize::from(entry.written > horizon);
            entry.written.saturating_add(span) > passed
        });
        self.sweeps.note(passed, self.len(), distant);
    }

    #[cold]
    fn shrink(&mut self) {
        self.table.shrink_to_fit(|entry| self.hasher.hash_one(&entry.key));
    }
}

#[inline(never)]
fn insert<'a, K: Hash, V: Default>(
    table: &'a mut HashTable<Entry<K, V>>,
    hasher: &RandomState,
    hash: u64,
    key: K,
    written: i64,
) -> OccupiedEntry<'a, Entry<K, V>> {
    let entry = Entry { key, written, value: V::default() };
    table.insert_unique(hash, entry, |entry| hasher.hash_one(&entry.key))
}
