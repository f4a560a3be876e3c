//! A table of accumulators for each live window or pane.

use alloc::borrow::{Borrow, Cow, ToOwned};
use alloc::vec::Vec;
use core::hash::{BuildHasher, Hash};
use core::mem;

use foldhash::fast::RandomState;

use super::function::WindowFunction;
use super::operator::Tools;
use crate::KeySelector;
use crate::plumbing::Element;
use crate::state::{Slots, Table, look_ahead};

/// How many records ahead a large table is prefetched.
const AHEAD: usize = 48;

/// Tables under the start of their window. An emptied table serves a later window.
pub(super) struct Tables<K, A> {
    tables: Slots<i128, Table<K, A>>,
    hasher: RandomState,
    /// The entries of all tables.
    len: usize,
    /// Those of the batch that is being added to a large table.
    hashes: Vec<u64>,
}

impl<K: Hash + Eq + Clone, A> Tables<K, A> {
    pub(super) fn new() -> Self {
        Self { tables: Slots::new(), hasher: RandomState::default(), len: 0, hashes: Vec::new() }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn tables(&self) -> usize {
        self.tables.len()
    }

    /// The slot of the table for `start`, and whether it is new.
    #[inline]
    pub(super) fn open(&mut self, start: i128) -> (usize, bool) {
        let before = self.tables.len();
        let slot = self.tables.claim(Cow::<i128>::Owned(start));
        (slot, self.tables.len() > before)
    }

    /// Gives up a table, moving its entries to the empty `entries`.
    pub(super) fn close(&mut self, slot: usize, entries: &mut Vec<(K, A)>) {
        self.tables.value(slot).take(entries);
        self.tables.release(slot);
        self.len -= entries.len();
    }

    pub(super) fn entries(&mut self, slot: usize) -> &[(K, A)] {
        self.tables.value(slot).entries()
    }

    /// `key` with its hash, which is the same for all the tables.
    #[inline(always)]
    pub(super) fn hashed<'a, Q: Hash + ?Sized>(&self, key: &'a Q) -> (u64, &'a Q) {
        (self.hasher.hash_one(key), key)
    }

    /// Adds a key that the table does not have.
    pub(super) fn insert(&mut self, slot: usize, key: K, acc: A) {
        self.len += 1;
        let (table, hash) = (self.tables.value(slot), self.hasher.hash_one(&key));
        let vacancy = table.find(hash, &key).expect_err("the key is new");
        table.insert(&self.hasher, (hash, vacancy), (key, acc));
    }

    /// Adds a record to one table, leaving it to the caller, and returns its key's accumulator.
    #[inline(always)]
    pub(super) fn add_ref<T, Q>(
        &mut self,
        slot: usize,
        (hash, key): (u64, &Q),
        record: &T,
        function: &mut impl WindowFunction<T, K, Acc = A>,
    ) -> &A
    where
        Q: ToOwned<Owned = K> + Eq + ?Sized,
        K: Borrow<Q>,
    {
        let table = self.tables.value(slot);
        match table.find(hash, key) {
            Ok(at) => {
                function.add_ref(table.value(at), record);
                table.value(at)
            }
            Err(vacancy) => {
                self.len += 1;
                let entry = (key.to_owned(), function.start_ref(record));
                table.insert(&self.hasher, (hash, vacancy), entry)
            }
        }
    }

    /// Adds a record to several tables. The last one gets the record itself.
    #[inline]
    pub(super) fn add_to_all<T, S, F>(
        &mut self,
        slots: &[usize],
        record: T,
        tools: &mut Tools<S, F>,
    ) where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
        K: Borrow<S::Borrowed>,
    {
        let Some((&last, others)) = slots.split_last() else { return };
        if !others.is_empty() {
            let key = tools.selector.key(&record);
            let hashed = self.hashed(&*key);
            for &slot in others {
                self.add_ref(slot, hashed, &record, &mut tools.function);
            }
        }
        add(self.tables.value(last), &self.hasher, None, &mut self.len, record, tools);
    }

    /// Empties `records` into one table. Nearly every record of a windowed job ends here.
    pub(super) fn add_all<T, S, F>(
        &mut self,
        slot: usize,
        records: &mut Vec<T>,
        tools: &mut Tools<S, F>,
    ) where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
        K: Borrow<S::Borrowed>,
    {
        // As locals, the table and the hasher can stay in registers.
        let (mut table, hasher) = (mem::take(self.tables.value(slot)), self.hasher.clone());
        let (mut added, hashes) = (0, &mut self.hashes);
        hashes.clear();
        let note = |key: &S::Borrowed| hashes.push(hasher.hash_one(key));
        // The tables of a few windows are in use at once.
        look_ahead(4 * table.bytes(), records, &mut tools.selector, note);
        if hashes.len() < records.len() {
            for record in records.drain(..) {
                add(&mut table, &hasher, None, &mut added, record, tools);
            }
        } else {
            hashes.extend([0; AHEAD]);
            for (record, hashes) in records.drain(..).zip(hashes.windows(AHEAD + 1)) {
                table.prefetch_cell(hashes[AHEAD]);
                table.prefetch_entry(hashes[AHEAD / 2]);
                add(&mut table, &hasher, Some(hashes[0]), &mut added, record, tools);
            }
        }
        self.len += added;
        *self.tables.value(slot) = table;
    }

    /// Adds records to one table for as long as their timestamps lie in `from..=to`, and returns
    /// the first element that does not.
    #[inline(always)]
    pub(super) fn absorb<T, S, F>(
        &mut self,
        slot: usize,
        (from, to): (i64, i64),
        elements: &mut impl Iterator<Item = Element<T>>,
        tools: &mut Tools<S, F>,
    ) -> Option<Element<T>>
    where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
    {
        let (table, hasher) = (self.tables.value(slot), self.hasher.clone());
        let width = to.abs_diff(from);
        loop {
            match elements.next() {
                Some(Element::Record(record, Some(time)))
                    if time.wrapping_sub(from).cast_unsigned() <= width =>
                {
                    add(table, &hasher, None, &mut self.len, record, tools);
                }
                other => return other,
            }
        }
    }
}

/// Adds a record to a table, given the hash of its key if that is known.
#[inline(always)]
fn add<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
    table: &mut Table<S::Key, F::Acc>,
    hasher: &RandomState,
    hash: Option<u64>,
    len: &mut usize,
    record: T,
    Tools { selector, function, .. }: &mut Tools<S, F>,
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
            table.insert(hasher, (hash, vacancy), (key.into_owned(), function.start(record)));
        }
    }
}
