//! State per key, under numbers that timers can refer to.

use alloc::borrow::{Borrow, Cow, ToOwned};
use alloc::vec::Vec;
use core::hash::{BuildHasher, Hash};
use core::mem;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use super::{look_ahead, narrow};
use crate::KeySelector;
use crate::hardware::prefetch;
use crate::plumbing::Malformed;

/// A value per key, in a numbered slot. The numbers depend only on the order of the calls, never
/// on the hasher's seed.
///
/// A released slot keeps its value for the next key, so that an emptied buffer is used again.
pub(crate) struct Slots<K, V> {
    /// The numbers of the claimed slots, by the hash of their keys.
    index: HashTable<u32>,
    slots: Vec<Slot<K, V>>,
    /// The numbers of the others.
    free: Vec<u32>,
    hasher: RandomState,
}

/// The key comes first, so that it shares a cache line with the start of the value.
#[repr(C)]
struct Slot<K, V> {
    /// `None` while the slot is free.
    key: Option<K>,
    value: V,
}

/// The numbers that slots have after [`Slots::compact`].
pub(crate) struct Renumbering {
    /// By new number, and so in rising order.
    old_numbers: Vec<u32>,
}

impl Renumbering {
    /// The new number of a slot, if it was claimed.
    pub(crate) fn get(&self, old: usize) -> Option<usize> {
        self.old_numbers.binary_search(&narrow(old)).ok()
    }
}

impl<K: Hash + Eq, V: Default> Slots<K, V> {
    pub(crate) fn new() -> Self {
        let hasher = RandomState::default();
        Self { index: HashTable::new(), slots: Vec::new(), free: Vec::new(), hasher }
    }

    pub(crate) fn len(&self) -> usize {
        self.index.len()
    }

    /// Starts loading the slots that `records` will need.
    pub(crate) fn prefetch<T>(&self, records: &[T], selector: &mut impl KeySelector<T, Key = K>) {
        look_ahead(size_of_val(&self.slots[..]), records, selector, |key| {
            let slot = self.index.find(self.hasher.hash_one(key), |_| true);
            slot.into_iter().for_each(|&slot| prefetch(&self.slots[slot as usize]));
        });
    }

    /// The value in a slot, claimed or not, if there are that many.
    #[inline(always)]
    pub(crate) fn peek(&self, slot: usize) -> Option<&V> {
        self.slots.get(slot).map(|slot| &slot.value)
    }

    /// The slot of `key`, if it has one.
    #[inline(always)]
    pub(crate) fn find<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<usize>
    where
        K: Borrow<Q>,
    {
        let holds_key =
            |&slot: &u32| self.slots[slot as usize].key.as_ref().is_some_and(|k| k.borrow() == key);
        self.index.find(self.hasher.hash_one(key), holds_key).map(|&slot| slot as usize)
    }

    /// The slot of `key`, which gets one if it has none.
    #[inline(always)]
    pub(crate) fn claim<Q>(&mut self, key: Cow<'_, Q>) -> usize
    where
        Q: ToOwned<Owned = K> + Hash + Eq + ?Sized,
        K: Borrow<Q>,
    {
        let hash = self.hasher.hash_one(&*key);
        let holds_key = |&slot: &u32| {
            self.slots[slot as usize].key.as_ref().is_some_and(|k| k.borrow() == &*key)
        };
        match self.index.find(hash, holds_key) {
            Some(&slot) => slot as usize,
            None => self.insert(hash, key.into_owned()),
        }
    }

    /// The slot for a saved key, which must be new.
    pub(crate) fn restore(&mut self, key: K) -> Result<usize, Malformed> {
        Malformed::unless(self.find(&key).is_none())?;
        if self.index.len() == self.index.capacity() {
            self.grow_index();
        }
        Ok(self.insert(self.hasher.hash_one(&key), key))
    }

    /// The index itself would fetch the keys in the order of their hashes, and miss the cache for each.
    #[cold]
    fn grow_index(&mut self) {
        let mut index = HashTable::with_capacity(2 * self.len());
        for (slot, key, _) in self.iter() {
            index.insert_unique(self.hasher.hash_one(key), narrow(slot), |_| {
                unreachable!("it has room")
            });
        }
        self.index = index;
    }

    /// The claimed slots in order, each with its key and value.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, &K, &V)> {
        let slots = self.slots.iter().enumerate();
        slots.filter_map(|(number, Slot { key, value })| Some((number, key.as_ref()?, value)))
    }

    #[inline(never)]
    fn insert(&mut self, hash: u64, key: K) -> usize {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(Slot { key: None, value: V::default() });
            narrow(self.slots.len() - 1)
        });
        self.slots[slot as usize].key = Some(key);
        let rehash = |&slot: &u32| {
            self.slots[slot as usize].key.as_ref().map_or(0, |key| self.hasher.hash_one(key))
        };
        self.index.insert_unique(hash, slot, rehash);
        slot as usize
    }

    /// The key and value in a claimed slot.
    #[inline(always)]
    pub(crate) fn get(&mut self, slot: usize) -> (&K, &mut V) {
        let Slot { key, value } = &mut self.slots[slot];
        (key.as_ref().expect("the slot is claimed"), value)
    }

    #[inline(always)]
    pub(crate) fn value(&mut self, slot: usize) -> &mut V {
        &mut self.slots[slot].value
    }

    /// The first claimed slot at or after `slot`.
    #[inline(always)]
    pub(crate) fn first_claimed_from(&self, slot: usize) -> Option<usize> {
        (slot..self.slots.len()).find(|&slot| self.slots[slot].key.is_some())
    }

    pub(crate) fn free_slots(&self) -> usize {
        self.free.len()
    }

    /// Frees all room but that of the claimed slots, which keep their order and get new numbers.
    #[cold]
    pub(crate) fn compact(&mut self) -> Renumbering {
        let old = mem::replace(self, Self::new());
        let mut old_numbers = Vec::with_capacity(old.len());
        self.slots.reserve_exact(old.len());
        for (number, Slot { key, value }) in old.slots.into_iter().enumerate() {
            let Some(key) = key else { continue };
            let slot = self.insert(self.hasher.hash_one(&key), key);
            self.slots[slot].value = value;
            old_numbers.push(narrow(number));
        }
        Renumbering { old_numbers }
    }

    /// Frees a claimed slot, whose value the caller has emptied, and returns its key.
    pub(crate) fn release(&mut self, slot: usize) -> K {
        let key = self.slots[slot].key.take().expect("the slot is claimed");
        let hash = self.hasher.hash_one(&key);
        let entry = self.index.find_entry(hash, |&known| known as usize == slot);
        let (number, _) = entry.expect("a key's hash never changes").remove();
        self.free.push(number);
        key
    }
}
