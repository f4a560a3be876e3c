//! Assertions on one fixed set of records.

use std::fmt::Debug;

use catchment_core::Snapshot;

use super::diff::{Difference, Excerpt, brief, group, order_mismatch, records};
use crate::CollectIter;

/// Starts assertions on a [`Snapshot`], vector, slice or array.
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
pub fn assert_that<R: Records>(records: R) -> Assert<R> {
    Assert(records)
}

/// A fixed set of records that assertions can look at.
#[diagnostic::on_unimplemented(
    message = "`assert_that` needs a snapshot, vector, slice or array, not `{Self}`",
    note = "for a sink, pass `sink.elements()`; for an output, `output.try_to_vec()?`"
)]
pub trait Records {
    /// The type of the records.
    type Record: Debug;

    /// The records, in order.
    fn records(&self) -> impl Iterator<Item = &Self::Record>;
}

macro_rules! records {
    ($([$($generics:tt)*] $list:ty),+) => {$(
        impl<T: Debug, $($generics)*> Records for $list {
            type Record = T;

            fn records(&self) -> impl Iterator<Item = &T> {
                self.iter()
            }
        }
    )+};
}

records!([] Snapshot<T>, [] Vec<T>, [] [T], [const N: usize] [T; N]);

impl<R: Records + ?Sized> Records for &R {
    type Record = R::Record;

    fn records(&self) -> impl Iterator<Item = &R::Record> {
        R::records(self)
    }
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

    fn all(&self) -> Vec<&T> {
        self.0.records().collect()
    }
}

impl<T: Debug + PartialEq, R: Records<Record = T>> Assert<R> {
    /// One of the records equals `record`.
    #[track_caller]
    pub fn contains(&self, record: &T) -> &Self {
        let all = self.all();
        assert!(all.contains(&record), "{} is not among {}", brief(record), Excerpt(&all));
        self
    }

    /// The records are exactly `expected`, in this order.
    #[track_caller]
    pub fn equals(&self, expected: impl IntoIterator<Item = T>) -> &Self {
        let expected: Vec<T> = expected.into_iter().collect();
        if let Some(mismatch) = order_mismatch(&self.all(), &Vec::from_iter(&expected)) {
            panic!("the records differ {mismatch}");
        }
        self
    }

    /// The records are exactly `expected`, in any order. Duplicates count.
    #[track_caller]
    pub fn equals_in_any_order(&self, expected: impl IntoIterator<Item = T>) -> &Self {
        let expected: Vec<T> = expected.into_iter().collect();
        let difference = Difference::between(&self.all(), &Vec::from_iter(&expected));
        assert!(difference.is_empty(), "the records differ\n{difference}");
        self
    }

    /// The records are exactly `expected`, and those of each key are in this order.
    #[track_caller]
    pub fn equals_per_key<K: PartialEq + Debug>(
        &self,
        key: impl FnMut(&T) -> K,
        expected: impl IntoIterator<Item = T>,
    ) -> &Self {
        let expected: Vec<T> = expected.into_iter().collect();
        for (key, [actual, expected]) in group([&self.all(), &Vec::from_iter(&expected)], key) {
            if let Some(mismatch) = order_mismatch(&actual, &expected) {
                panic!("the records of key {} differ {mismatch}", brief(&key));
            }
        }
        self
    }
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
