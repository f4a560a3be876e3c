//! Comparing results without keeping them.

use std::hash::{BuildHasher, Hash};
use std::iter::Sum;
use std::sync::{Arc, Mutex};

use foldhash::fast::FixedState;

/// A quick hash that is the same in every process.
#[inline]
pub fn hash(value: &impl Hash) -> u64 {
    FixedState::default().hash_one(value)
}

/// Stands for a collection of records, whatever their order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Digest {
    /// How many there are.
    pub records: u64,
    /// The wrapping sum of their hashes.
    pub checksum: u64,
}

impl Digest {
    /// The digest of `records`.
    #[inline]
    pub fn of(records: impl IntoIterator<Item: Hash>) -> Self {
        let mut digest = Self::default();
        digest.extend(records);
        digest
    }
}

impl<T: Hash> Extend<T> for Digest {
    #[inline]
    fn extend<I: IntoIterator<Item = T>>(&mut self, records: I) {
        records.into_iter().for_each(|record| {
            self.records += 1;
            self.checksum = self.checksum.wrapping_add(hash(&record));
        });
    }
}

impl Sum for Digest {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            records: a.records + b.records,
            checksum: a.checksum.wrapping_add(b.checksum),
        })
    }
}

/// A digest that the subtasks of a `for_each` build, each in a clone of its own.
#[derive(Debug, Default)]
pub struct Tally {
    own: Digest,
    dropped: Arc<Mutex<Vec<Digest>>>,
}

impl Tally {
    /// The function to give to `for_each`.
    pub fn sink<T: Hash>(&self) -> impl FnMut(T) + Clone + Send + use<T> {
        let mut tally = self.clone();
        move |record| tally.add(record)
    }

    #[inline]
    fn add(&mut self, record: impl Hash) {
        self.own.extend([record]);
    }

    /// What all the subtasks saw.
    ///
    /// # Panics
    /// If one still exists.
    pub fn total(self) -> Digest {
        assert_eq!(Arc::strong_count(&self.dropped), 1, "a subtask outlived its job");
        self.dropped.lock().unwrap().iter().copied().sum()
    }
}

impl Clone for Tally {
    fn clone(&self) -> Self {
        Self { own: Digest::default(), dropped: Arc::clone(&self.dropped) }
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.dropped.lock().unwrap().push(self.own);
    }
}
