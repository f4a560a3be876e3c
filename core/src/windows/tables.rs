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
use crate::state::{Slots, Table};

/// How many hints there are. They take half of a small first-level cache.
const HINTS: usize = 1 << 13;

/// Tables under the start of their window. An emptied table serves a later window.
pub(super) struct Tables<K, A> {
    tables: Slots<i128, Table<K, A>>,
    hasher: RandomState,
    /// The entries of all tables.
    len: usize,
    /// By hash, where a key was last found in a small table. Checking a guess is quicker than a
    /// search, and a wrong one does no harm, so they are never cleared.
    hints: Vec<u16>,
}

impl<K: Hash + Eq + Clone, A> Tables<K, A> {
    pub(super) fn new() -> Self {
        Self { tables: Slots::new(), hasher: RandomState::default(), len: 0, hints: Vec::new() }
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
        self.tables.value(slot).insert(&self.hasher, self.hasher.hash_one(&key), key, acc);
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
        if let Some(at) = table.find(hash, key) {
            function.add_ref(table.value(at), record);
            return table.value(at);
        }
        self.len += 1;
        table.insert(&self.hasher, hash, key.to_owned(), function.start_ref(record))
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
        add(self.tables.value(last), &self.hasher, &mut self.len, record, tools);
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
        let mut added = 0;
        if (1..=HINTS / 6).contains(&table.entries().len()) {
            self.hints.resize(HINTS, 0);
            let hints = &mut self.hints[..HINTS];
            for record in records.drain(..) {
                let key = tools.selector.key(&record);
                let hint = &mut hints[(hasher.hash_one(&*key) >> (64 - HINTS.ilog2())) as usize];
                let is_right = table.has_at(usize::from(*hint), &*key);
                drop(key);
                if is_right {
                    tools.function.add(table.value(usize::from(*hint)), record);
                } else {
                    *hint = add(&mut table, &hasher, &mut added, record, tools) as u16;
                }
            }
        } else {
            for record in records.drain(..) {
                add(&mut table, &hasher, &mut added, record, tools);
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
                    add(table, &hasher, &mut self.len, record, tools);
                }
                other => return other,
            }
        }
    }
}

/// Adds a record to a table, and returns the position of its key.
#[inline(always)]
fn add<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
    table: &mut Table<S::Key, F::Acc>,
    hasher: &RandomState,
    len: &mut usize,
    record: T,
    Tools { selector, function, .. }: &mut Tools<S, F>,
) -> usize {
    let key = selector.key(&record);
    let hash = hasher.hash_one(&*key);
    if let Some(at) = table.find(hash, &*key) {
        drop(key);
        function.add(table.value(at), record);
        at
    } else {
        *len += 1;
        table.insert(hasher, hash, key.into_owned(), function.start(record));
        table.entries().len() - 1
    }
}
