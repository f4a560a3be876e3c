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
use crate::plumbing::Drain;
use crate::state::{Table, look_ahead};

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
}

impl<K: Hash + Eq + Clone, A> Tables<K, A> {
    pub(super) fn new() -> Self {
        Self {
            slots: Numbers::new(),
            tables: Vec::new(),
            hasher: RandomState::default(),
            len: 0,
            hashes: Vec::new(),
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
        // As locals, the table and the hasher can stay in registers.
        let mut table = mem::take(&mut self.tables[slot]);
        let hasher = self.hasher.clone();
        let mut added = 0;
        let hashes = &mut self.hashes;
        hashes.clear();
        if count >= AHEAD {
            // The tables of a few windows are in use at once.
            let bytes = 4 * table.bytes();
            let records = &elements.records()[..count];
            look_ahead(bytes, records, &mut cx.selector, |key| hashes.push(hasher.hash_one(key)));
        }
        if hashes.len() < count {
            elements.visit_records(
                count,
                #[inline(always)]
                |_, record| {
                    add_owned(&mut table, &hasher, None, &mut added, record, cx);
                },
            );
        } else {
            hashes.extend([0; AHEAD]);
            let hashes = &hashes[..count + AHEAD];
            elements.visit_records(
                count,
                #[inline(always)]
                |index, record| {
                    table.prefetch_cell(hashes[index + AHEAD]);
                    table.prefetch_entry(hashes[index + AHEAD / 2]);
                    table.guess(hashes[index + AHEAD / 6]).into_iter().for_each(F::prefetch);
                    add_owned(&mut table, &hasher, Some(hashes[index]), &mut added, record, cx);
                },
            );
        }
        self.len += added;
        self.tables[slot] = table;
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
