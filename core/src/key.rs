//! How a record's key is found.

use alloc::borrow::{Borrow, Cow, ToOwned};
use core::hash::Hash;

/// Finds the key of a record. It may be asked more than once, and must answer the same each time.
///
/// Name it to pass a keyed stream to a function: `KeyedStream<T, impl KeySelector<T, Key = u64>>`.
pub trait KeySelector<T>: Clone + Send + 'static {
    /// The key as it is stored, such as `String`.
    type Key: Borrow<Self::Borrowed> + Hash + Eq + Clone + Send + 'static;

    /// The key as it is looked up, such as `str`.
    type Borrowed: ToOwned<Owned = Self::Key> + Hash + Eq + ?Sized + 'static;

    /// The key of `record`.
    fn key<'a>(&mut self, record: &'a T) -> Cow<'a, Self::Borrowed>;
}

/// Selects a key with a function that returns it, as `key_by` does.
#[derive(Clone, Copy, Debug)]
pub struct ByValue<F>(pub F);

impl<T, K, F> KeySelector<T> for ByValue<F>
where
    F: FnMut(&T) -> K + Clone + Send + 'static,
    K: Hash + Eq + Clone + Send + 'static,
{
    type Key = K;
    type Borrowed = K;

    #[inline(always)]
    fn key<'a>(&mut self, record: &'a T) -> Cow<'a, K> {
        Cow::Owned((self.0)(record))
    }
}

/// Selects a key with a function that borrows it from the record, as `key_by_ref` does. The key
/// is cloned only when it is first stored.
#[derive(Clone, Copy, Debug)]
pub struct ByRef<F>(pub F);

impl<T, Q, F> KeySelector<T> for ByRef<F>
where
    F: for<'a> FnMut(&'a T) -> &'a Q + Clone + Send + 'static,
    Q: ToOwned<Owned: Hash + Eq + Clone + Send> + Hash + Eq + ?Sized + 'static,
{
    type Key = Q::Owned;
    type Borrowed = Q;

    #[inline(always)]
    fn key<'a>(&mut self, record: &'a T) -> Cow<'a, Q> {
        Cow::Borrowed((self.0)(record))
    }
}
