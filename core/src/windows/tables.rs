//! A table of accumulators for each live window or pane.

use alloc::borrow::Borrow;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::hash::{BuildHasher, Hash};
use core::mem;

use foldhash::fast::RandomState;

use super::function::WindowFunction;
use super::starts::Numbers;
use super::store::StoreContext;
use crate::KeySelector;
use crate::plumbing::{Drain, Malformed, Run};
use crate::state::{CACHED_BYTES, Table, look_ahead};

/// How many records ahead a large table is prefetched.
const AHEAD: usize = 48;

/// Tables under the start of their window or pane. An emptied table serves a later one.
///
/// A slot number is good until its table is closed, or the tables [shrink](Self::shrink).
pub(super) struct Tables<K, A> {
    slots: Numbers,
    /// By slot.
    tables: Vec<Table<K, A>>,
    /// One for all tables, so that a key is hashed once for all its windows.
    hasher: RandomState,
    /// The entries of all tables.
    len: usize,
    /// The hashes of the run that is being added to a large table.
    hashes: Vec<u64>,
    /// The keys of the run that is being added to several tables, with their hashes.
    keys: Vec<(u64, K)>,
}

impl<K: Hash + Eq + Clone, A> Tables<K, A> {
    pub(super) fn new() -> Self {
        Self {
            slots: Numbers::new(),
            tables: Vec::new(),
            hasher: RandomState::default(),
            len: 0,
            hashes: Vec::new(),
            keys: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn tables(&self) -> usize {
        self.slots.len()
    }

    /// The slot of the table for `start`, and whether it is new.
    #[inline(never)]
    pub(super) fn open(&mut self, start: i128) -> (usize, bool) {
        let before = self.slots.len();
        let slot = self.slots.claim(start);
        if slot == self.tables.len() {
            self.tables.push(Table::default());
        }
        (slot, self.slots.len() > before)
    }

    /// Gives up the table for `start`, moving its entries to the empty `entries`.
    pub(super) fn close(&mut self, start: i128, entries: &mut VecDeque<(K, A)>) {
        let slot = self.open(start).0;
        // Neither conversion moves or allocates anything.
        let mut buffer = Vec::from(mem::take(entries));
        self.tables[slot].take(&mut buffer);
        *entries = buffer.into();
        self.slots.release(slot);
        self.len -= entries.len();
    }

    /// The entries of a table, in order of arrival.
    pub(super) fn entries(&mut self, slot: usize) -> &[(K, A)] {
        self.tables[slot].entries()
    }

    /// The start of each table, and its entries in order of arrival.
    pub(super) fn iter(&self) -> impl Iterator<Item = (i128, &[(K, A)])> {
        self.slots.iter().map(|(start, slot)| (start, self.tables[slot].entries()))
    }

    /// Adds a saved key, which must be new to the table.
    pub(super) fn restore(&mut self, slot: usize, key: K, acc: A) -> Result<(), Malformed> {
        let len = self.len;
        self.merge(slot, key, acc, |_, _| ());
        Malformed::unless(self.len > len)
    }

    /// The accumulator of `key` in a table.
    pub(super) fn get(&mut self, slot: usize, key: &K) -> Option<&mut A> {
        let table = &mut self.tables[slot];
        let at = table.find(self.hasher.hash_one(key), key).ok()?;
        Some(table.value(at))
    }

    /// Merges `acc` into that of its key, or adds the key.
    pub(super) fn merge(&mut self, slot: usize, key: K, acc: A, merge: impl FnOnce(&mut A, A)) {
        let table = &mut self.tables[slot];
        match table.find(self.hasher.hash_one(&key), &key) {
            Ok(at) => merge(table.value(at), acc),
            Err(vacancy) => {
                self.len += 1;
                table.insert(&self.hasher, vacancy, (key, acc));
            }
        }
    }

    /// Frees the emptied tables, and the room that others have inherited.
    pub(super) fn shrink(&mut self) {
        let renumbering = self.slots.compact();
        let mut tables = Vec::with_capacity(self.slots.len());
        for (slot, table) in self.tables.iter_mut().enumerate() {
            if renumbering.get(slot).is_some() {
                table.shrink(&self.hasher);
                tables.push(mem::take(table));
            }
        }
        self.tables = tables;
        self.hashes = Vec::new();
        self.keys = Vec::new();
    }

    /// Adds a record to any number of tables. The last one gets the record itself.
    #[inline(always)]
    pub(super) fn add<T, S, F>(&mut self, slots: &[usize], record: T, cx: &mut StoreContext<S, F>)
    where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
        K: Borrow<S::Borrowed>,
    {
        let Some((&last, others)) = slots.split_last() else { return };
        let hash = (!others.is_empty()).then(|| self.add_ref(others, &record, cx));
        add_owned(&mut self.tables[last], &self.hasher, hash, &mut self.len, record, cx);
    }

    /// Adds a record to one table.
    #[inline(always)]
    pub(super) fn add_one<T, S, F>(&mut self, slot: usize, record: T, cx: &mut StoreContext<S, F>)
    where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
    {
        add_owned(&mut self.tables[slot], &self.hasher, None, &mut self.len, record, cx);
    }

    /// Like [`add`](Self::add), for a record that is still needed. Returns the hash of its key.
    #[inline(always)]
    pub(super) fn add_ref<T, S, F>(
        &mut self,
        slots: &[usize],
        record: &T,
        StoreContext { selector, function, .. }: &mut StoreContext<S, F>,
    ) -> u64
    where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
        K: Borrow<S::Borrowed>,
    {
        let key = selector.key(record);
        let hash = self.hasher.hash_one(&*key);
        for &slot in slots {
            let table = &mut self.tables[slot];
            match table.find(hash, &*key) {
                Ok(at) => function.add_ref(table.value(at), record),
                Err(vacancy) => {
                    self.len += 1;
                    let entry = (key.clone().into_owned(), function.start_ref(record));
                    table.insert(&self.hasher, vacancy, entry);
                }
            }
        }
        hash
    }

    /// Like [`add_ref`](Self::add_ref), for many records. It clones each one's key.
    ///
    /// A table gets them all before the next gets any, and so stays in the cache. It is kept for the
    /// `reduce_in_order` benchmarks, which took 1.2 to 1.4 times as long record by record.
    #[inline(never)]
    pub(super) fn add_refs<T, S, F>(
        &mut self,
        slots: &[usize],
        records: &[T],
        StoreContext { selector, function, .. }: &mut StoreContext<S, F>,
    ) where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
        K: Borrow<S::Borrowed>,
    {
        let Self { tables, hasher, len, keys, .. } = self;
        keys.clear();
        keys.extend(records.iter().map(|record| {
            let key = selector.key(record);
            (hasher.hash_one(&*key), key.into_owned())
        }));
        for &slot in slots {
            let table = &mut tables[slot];
            if slots.len() * table.bytes() > CACHED_BYTES {
                keys.iter().for_each(|(hash, _)| table.prefetch_entry(*hash));
            }
            let mut known = table.known();
            for ((hash, key), record) in keys.iter().zip(records) {
                match known.find::<K>(*hash, key) {
                    Ok(acc) => function.add_ref(acc, record),
                    Err(vacancy) => {
                        *len += 1;
                        table.insert(hasher, vacancy, (key.clone(), function.start_ref(record)));
                        known = table.known();
                    }
                }
            }
        }
    }

    /// Adds the next `count` records to one table.
    ///
    /// Nearly every record of a windowed job ends here. It does what [`add`](Self::add) would, and
    /// is kept for the `tumbling` benchmarks. Adding record by record made a tumbling sum 1.7 times
    /// as slow over 1,000 keys, and twice as slow over 100,000.
    #[inline(never)]
    pub(super) fn add_run<T, S, F>(
        &mut self,
        slot: usize,
        elements: &mut Drain<'_, T>,
        count: usize,
        cx: &mut StoreContext<S, F>,
    ) where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
    {
        let Self { tables, hasher, len, hashes, .. } = self;
        let table = &mut tables[slot];
        hashes.clear();
        if count >= AHEAD {
            // The tables of a few windows are in use at once.
            let bytes = 4 * table.bytes();
            let records = &elements.records()[..count];
            look_ahead(bytes, records, &mut cx.selector, |key| hashes.push(hasher.hash_one(key)));
        }
        let records = elements.run(count);
        if hashes.len() < count {
            return add_to_small(table, hasher.clone(), len, records, cx);
        }
        hashes.extend([0; AHEAD]);
        // As locals, the table and the count can stay in registers.
        let (mut large, mut added) = (mem::take(table), 0);
        for (record, hashes) in records.zip(hashes.windows(AHEAD + 1)) {
            large.prefetch_cell(hashes[AHEAD]);
            large.prefetch_entry(hashes[AHEAD / 2]);
            large.guess(hashes[AHEAD / 6]).into_iter().for_each(F::prefetch);
            add_owned(&mut large, hasher, Some(hashes[0]), &mut added, record, cx);
        }
        *len += added;
        *table = large;
    }
}

/// Adds records to a table that is in the cache. That takes as long as its instructions do, so records
/// of known keys have a loop to themselves.
#[inline(always)]
fn add_to_small<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
    table: &mut Table<S::Key, F::Acc>,
    hasher: RandomState,
    len: &mut usize,
    mut records: Run<'_, T>,
    StoreContext { selector, function, .. }: &mut StoreContext<S, F>,
) {
    loop {
        let mut known = table.known();
        let (vacancy, key, record) = loop {
            let Some(record) = records.next() else { return };
            let key = selector.key(&record);
            match known.find(hasher.hash_one(&*key), &*key) {
                Ok(acc) => {
                    drop(key);
                    function.add(acc, record);
                }
                Err(vacancy) => break (vacancy, key.into_owned(), record),
            }
        };
        *len += 1;
        table.insert(&hasher, vacancy, (key, function.start(record)));
    }
}

/// Adds a record to a table, given the hash of its key if that is known.
#[inline(always)]
fn add_owned<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
    table: &mut Table<S::Key, F::Acc>,
    hasher: &RandomState,
    hash: Option<u64>,
    len: &mut usize,
    record: T,
    StoreContext { selector, function, .. }: &mut StoreContext<S, F>,
) {
    let key = selector.key(&record);
    let hash = hash.unwrap_or_else(|| hasher.hash_one(&*key));
    match table.find(hash, &*key) {
        Ok(at) => {
            drop(key);
            function.add(table.value(at), record);
        }
        Err(vacancy) => {
            *len += 1;
            table.insert(hasher, vacancy, (key.into_owned(), function.start(record)));
        }
    }
}
