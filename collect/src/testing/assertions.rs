//! Assertions on one fixed set of records.

use std::fmt::Debug;

use super::diff::{Difference, key_mismatch, order_mismatch};
use super::excerpt::{Excerpt, brief, records};
use super::{Comparable, IntoRecords, Records};
use crate::CollectIter;

/// Starts assertions on a snapshot, vector, slice or array, or on what a `&sink` holds now.
///
/// ```
/// # use catchment_collect::testing::assert_that;
/// assert_that(vec![("a", 1), ("b", 1), ("a", 2)])
///     .has_len(3)
///     .all_match(|&(_, n)| n > 0)
///     .equals_in_any_order([("b", 1), ("a", 2), ("a", 1)])
///     .equals_per_key(|&(key, _)| key, [("a", 1), ("a", 2), ("b", 1)]);
/// ```
#[must_use = "nothing is checked until an assertion is called"]
pub fn assert_that<R: IntoRecords>(records: R) -> Assert<R::Records> {
    Assert(records.into_records())
}

/// Assertions that chain. Each panics at the caller's line, with a message that stays short
/// however many records there are.
#[derive(Debug)]
#[must_use = "nothing is asserted until a method is called"]
pub struct Assert<R>(R);

impl<T: Debug, R: Records<Record = T>> Assert<R> {
    /// There are exactly `len` records.
    #[track_caller]
    pub fn has_len(&self, len: usize) -> &Self {
        let all = self.all();
        assert!(
            all.len() == len,
            "expected {} but got {}: {}",
            records(len),
            all.len(),
            Excerpt(&all)
        );
        self
    }

    /// There are no records.
    #[track_caller]
    pub fn is_empty(&self) -> &Self {
        self.has_len(0)
    }

    /// At least one record meets `condition`.
    #[track_caller]
    pub fn any_match(&self, condition: impl FnMut(&T) -> bool) -> &Self {
        assert!(self.0.records().any(condition), "no record matches: {}", Excerpt(&self.all()));
        self
    }

    /// Every record meets `condition`, and there is at least one: an empty result is more often a
    /// broken test than a passing one.
    #[track_caller]
    pub fn all_match(&self, mut condition: impl FnMut(&T) -> bool) -> &Self {
        assert!(self.0.records().next().is_some(), "expected records that all match but got none");
        let others: Vec<&T> = self.0.records().filter(|record| !condition(record)).collect();
        assert!(others.is_empty(), "records that do not match: {}", Excerpt(&others));
        self
    }

    /// No record meets `condition`.
    #[track_caller]
    pub fn none_match(&self, mut condition: impl FnMut(&T) -> bool) -> &Self {
        let matching: Vec<&T> = self.0.records().filter(|record| condition(record)).collect();
        assert!(matching.is_empty(), "records that match but should not: {}", Excerpt(&matching));
        self
    }

    /// Goes on with what `part` gives for each record, which may borrow from it.
    ///
    /// ```
    /// # use catchment_collect::testing::assert_that;
    /// let counts = vec![("ada".to_owned(), 2)];
    /// assert_that(counts).map(|(name, count)| (name.as_str(), *count)).equals([("ada", 2)]);
    /// ```
    pub fn map<'a, U>(&'a self, part: impl FnMut(&'a T) -> U) -> Assert<Vec<U>>
    where
        T: 'a,
    {
        Assert(self.0.records().map(part).collect())
    }

    fn all(&self) -> Vec<&T> {
        self.0.records().collect()
    }
}

impl<T: Debug + PartialEq, R: Records<Record = T>> Assert<R> {
    /// One of the records equals `record`.
    #[track_caller]
    pub fn contains<E: Debug>(&self, record: &E) -> &Self
    where
        T: Comparable<E>,
    {
        let all = self.all();
        let is_there = all.iter().any(|other| T::matches(other, record));
        assert!(is_there, "{} is not among {}", brief(record), Excerpt(&all));
        self
    }

    /// All of `expected` are among the records, in any order. One that is listed twice must be
    /// there twice.
    #[track_caller]
    pub fn contains_all<E>(&self, expected: impl IntoIterator<Item = E>) -> &Self
    where
        T: Comparable<E>,
    {
        let (all, expected) = (self.all(), to_records::<T, E>(expected));
        let missing = Difference::between(&all, &Vec::from_iter(&expected)).missing;
        assert!(missing.is_empty(), "missing: {}\n  among: {}", Excerpt(&missing), Excerpt(&all));
        self
    }

    /// The records are exactly `expected`, in this order.
    #[track_caller]
    pub fn equals<E>(&self, expected: impl IntoIterator<Item = E>) -> &Self
    where
        T: Comparable<E>,
    {
        let expected = to_records::<T, E>(expected);
        if let Some(mismatch) = order_mismatch(&self.all(), &Vec::from_iter(&expected)) {
            panic!("the records differ {mismatch}");
        }
        self
    }

    /// The records are exactly `expected`, in any order. Duplicates count.
    #[track_caller]
    pub fn equals_in_any_order<E>(&self, expected: impl IntoIterator<Item = E>) -> &Self
    where
        T: Comparable<E>,
    {
        let expected = to_records::<T, E>(expected);
        let difference = Difference::between(&self.all(), &Vec::from_iter(&expected));
        assert!(difference.is_empty(), "the records differ\n{difference}");
        self
    }

    /// The records are exactly `expected`, and those of each key are in this order.
    ///
    /// Beyond 3,000 keys, the order between equal keys that print differently, such as `0.0` and
    /// `-0.0`, may go unchecked: that would take quadratic time.
    #[track_caller]
    pub fn equals_per_key<K: PartialEq + Debug, E>(
        &self,
        key: impl FnMut(&T) -> K,
        expected: impl IntoIterator<Item = E>,
    ) -> &Self
    where
        T: Comparable<E>,
    {
        let expected = to_records::<T, E>(expected);
        if let Some((key, mismatch)) = key_mismatch([&self.all(), &Vec::from_iter(&expected)], key)
        {
            panic!("the records of key {} differ {mismatch}", brief(&key));
        }
        self
    }
}

fn to_records<T: Comparable<E>, E>(expected: impl IntoIterator<Item = E>) -> Vec<T> {
    expected.into_iter().map(T::from_expected).collect()
}

impl<T: Debug> CollectIter<T> {
    /// Starts assertions on all the records that are left unread, once the job has finished. It
    /// does not wait: close the job's inputs and wait for it first.
    ///
    /// # Panics
    /// If the job never ran, went wrong or is still running, or if the output was closed.
    #[track_caller]
    pub fn assert_final(&mut self) -> Assert<Vec<T>> {
        self.job.outcome().assert_finished();
        assert!(!self.queue.is_closed(), "the output was closed, so its records are gone");
        assert_that(self.try_to_vec().expect("the streams of a finished job have finished"))
    }
}
