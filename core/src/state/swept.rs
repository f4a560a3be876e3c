//! State per key that expires, for keys without timers.

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::hash::{BuildHasher, Hash};
use core::hint::select_unpredictable;
use core::mem;

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use hashbrown::hash_table::OccupiedEntry;

use super::sweeps::Sweeps;
use super::{CACHED_BYTES, Demand, look_ahead};
use crate::KeySelector;
use crate::hardware::prefetch;
use crate::plumbing::Malformed;

/// The time of writing of an entry that was removed, and keeps its place in case its key comes back.
const VACATED: i64 = i64::MIN;

/// So many vacated entries are never worth a sweep of their own.
const FEW_VACATED: usize = 256;

/// A value per key, which lies in the table itself beside the time of its latest write.
///
/// A value that has expired is never shown, so it makes no difference when a sweep frees it. This is
/// kept for `wide/history/expiry`, which took a fifth longer on [`Slots`](super::Slots) with an
/// [`Expiry`](super::Expiry).
pub(crate) struct SweptState<K, V> {
    table: HashTable<Entry<K, V>>,
    /// How many entries are [`VACATED`].
    vacated: usize,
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
pub(crate) struct Writing<'a, K, V> {
    entry: OccupiedEntry<'a, Entry<K, V>>,
    /// Whether `vacated` still counts this entry.
    was_vacated: bool,
    vacated: &'a mut usize,
}

impl<K, V> Writing<'_, K, V> {
    #[inline(always)]
    pub(crate) fn get(&mut self) -> (&K, &mut V) {
        let Entry { key, value, .. } = self.entry.get_mut();
        (key, value)
    }
}

impl<K, V> Writing<'_, K, Option<V>> {
    /// Expiry is hard to predict, so a small value is cleared without a branch.
    #[inline(always)]
    pub(crate) fn clear_if(&mut self, is_expired: bool) {
        let (_, value) = self.get();
        if !mem::needs_drop::<V>() && size_of::<V>() <= size_of::<u64>() {
            *value = select_unpredictable(is_expired, None, value.take());
        } else if is_expired {
            *value = None;
        }
    }

    /// Ends the write. A table whose writes ever end this way must have them all do so.
    ///
    /// A key that owns nothing is left to a sweep. That spares a branch which is hard to predict, and
    /// another when the key comes back.
    #[inline(always)]
    pub(crate) fn remove_if_none(mut self) {
        let Entry { written, value, .. } = self.entry.get_mut();
        if !mem::needs_drop::<K>() {
            *written = select_unpredictable(value.is_none(), VACATED, *written);
            *self.vacated =
                *self.vacated + usize::from(value.is_none()) - usize::from(self.was_vacated);
        } else if value.is_none() {
            self.entry.remove();
        }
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
        let (sweeps, demand) = (Sweeps::new(lifetime), Demand::default());
        Self { table, vacated: 0, hasher, lifetime, sweeps, demand }
    }

    pub(crate) fn len(&self) -> usize {
        self.table.len() - self.vacated
    }

    pub(crate) fn lifetime(&self) -> i64 {
        self.lifetime
    }

    /// Each key, with the time of its latest write and its value.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&K, i64, &V)> {
        let held = self.table.iter().filter(|entry| entry.written != VACATED);
        held.map(|entry| (&entry.key, entry.written, &entry.value))
    }

    /// Adds a saved key, which must be new.
    pub(crate) fn restore(&mut self, key: K, written: i64, value: V) -> Result<(), Malformed>
    where
        K: Clone,
    {
        Malformed::unless(written != VACATED)?;
        let len = self.len();
        *self.write(Cow::<K>::Owned(key), written).get().1 = value;
        Malformed::unless(self.len() > len)
    }

    #[inline(always)]
    pub(crate) fn outgrows_cache(&self) -> bool {
        self.table.allocation_size() > CACHED_BYTES
    }

    /// Starts loading the values that `records` will need.
    pub(crate) fn prefetch<T>(&self, records: &[T], selector: &mut impl KeySelector<T, Key = K>) {
        look_ahead(self.table.allocation_size(), records, selector, |key| {
            let entry = self.table.find(self.hasher.hash_one(key), |_| true);
            entry.into_iter().for_each(|entry| prefetch(entry));
        });
    }

    /// The value of `key`, for a write at `now`. It is the default if it is new or has expired. A
    /// life is never shortened. `now` must be above `i64::MIN`.
    #[inline(always)]
    pub(crate) fn write<Q>(&mut self, key: Cow<'_, Q>, now: i64) -> Writing<'_, K, V>
    where
        Q: ToOwned<Owned = K> + Hash + Eq + ?Sized,
        K: Borrow<Q>,
    {
        let (mut writing, is_expired) = self.touch(key, now);
        if is_expired {
            *writing.get().1 = V::default();
        }
        writing
    }

    /// Like [`write`](Self::write), but says whether the value has expired, for the caller to clear it.
    #[inline(always)]
    pub(crate) fn touch<Q>(&mut self, key: Cow<'_, Q>, now: i64) -> (Writing<'_, K, V>, bool)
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
        let was_vacated = entry.written == VACATED;
        let now = now.max(entry.written);
        let age = now.wrapping_sub(mem::replace(&mut entry.written, now)).cast_unsigned();
        let writing = Writing { entry: found, was_vacated, vacated: &mut self.vacated };
        (writing, age >= self.lifetime.cast_unsigned())
    }

    /// Takes note that no write will happen at `passed` or before.
    #[inline]
    pub(crate) fn advance(&mut self, passed: i64) {
        let size_before = self.table.len();
        if self.sweeps.is_due(passed, size_before) || self.is_mostly_vacated() {
            self.sweep(passed);
        }
        if self.demand.should_shrink(size_before, self.table.len()) {
            self.shrink();
        }
    }

    /// The time that must have passed for the next sweep, if there is anything to free.
    pub(crate) fn next_sweep(&self) -> Option<i64> {
        (!self.table.is_empty()).then(|| self.sweeps.next())
    }

    /// The removals then pay for a look at the whole table.
    #[inline(always)]
    fn is_mostly_vacated(&self) -> bool {
        self.vacated > FEW_VACATED && self.vacated > self.len().max(self.table.capacity() / 16)
    }

    #[inline(never)]
    fn sweep(&mut self, passed: i64) {
        let (span, horizon) = (self.lifetime - 1, self.sweeps.horizon(passed));
        let mut distant = 0;
        self.table.retain(|entry| {
            distant += usize::from(entry.written > horizon);
            (entry.written != VACATED) & (entry.written.saturating_add(span) > passed)
        });
        self.vacated = 0;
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
