use alloc::string::String;
use core::marker::PhantomData;

use super::flat_map::{Expand, expanding};
use super::form::{AsIs, Form, Unwrapped};
use crate::plumbing::{Loader, Operator, Saver, Stateful};
use crate::state::KeyedState;
use crate::{BoxError, KeySelector};

/// Like [`flat_map`](super::flat_map()), and the function also gets the state of the record's key.
pub fn flat_map_with_state<T, K, S, I, F>(
    selector: K,
    function: F,
) -> impl Operator<T, I::Item> + Stateful<Key = K::Key, Value = S, Other = ()>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    expanding(Keyed::new("flat_map_with_state", AsIs, selector, function))
}

/// For each record, emits the fold of its key's records so far.
pub fn reduce<T: Clone, K: KeySelector<T>>(
    selector: K,
    mut function: impl FnMut(T, T) -> T,
) -> impl Operator<T, T> + Stateful<Key = K::Key, Value = T, Other = ()> {
    let fold = move |total: &mut Option<T>, record| fold(total, record, &mut function);
    expanding(Keyed::new("reduce", Unwrapped, selector, fold))
}

/// Folds `record` into a key's `total`, and returns a copy of that. It makes a keyed `reduce` of
/// [`flat_map_with_state`].
#[inline(always)]
pub(crate) fn fold<T: Clone>(
    total: &mut Option<T>,
    record: T,
    function: impl FnOnce(T, T) -> T,
) -> Option<T> {
    let next = match total.take() {
        Some(total) => function(total, record),
        None => record,
    };
    Some(total.insert(next).clone())
}

struct Keyed<T, K: KeySelector<T>, S, F, M> {
    name: &'static str,
    selector: K,
    state: KeyedState<K::Key, S>,
    function: F,
    types: PhantomData<fn(T, M)>,
}

impl<T, K: KeySelector<T>, S, F, M: Form<S>> Keyed<T, K, S, F, M> {
    fn new(name: &'static str, _: M, selector: K, function: F) -> Self {
        Self { name, selector, state: KeyedState::new(), function, types: PhantomData }
    }
}

impl<T, K, S, I, F, M> Expand<T> for Keyed<T, K, S, F, M>
where
    K: KeySelector<T>,
    S: Default,
    F: FnMut(&mut S, T) -> I,
    I: IntoIterator,
{
    type Iter = I::IntoIter;

    #[inline(always)]
    fn expand(&mut self, record: T, _: Option<i64>) -> I::IntoIter {
        let state = self.state.get_or_default(self.selector.key(&record));
        (self.function)(state, record).into_iter()
    }

    #[inline(always)]
    fn looks_ahead(&self) -> bool {
        self.state.outgrows_cache()
    }

    fn prepare(&mut self, records: &[T]) {
        self.state.prefetch(records, &mut self.selector);
    }

    fn keys(&self) -> usize {
        self.state.len()
    }
}

impl<T, K: KeySelector<T>, S, F, M: Form<S>> Stateful for Keyed<T, K, S, F, M> {
    type Key = K::Key;
    type Value = M::Value;
    type Other = ();

    fn kind(&self) -> String {
        self.name.into()
    }

    fn save_entries(&mut self, to: &mut impl Saver<K::Key, M::Value, ()>) -> Result<(), BoxError> {
        for (key, state) in self.state.iter() {
            let Some(value) = M::value(state) else { continue };
            to.key(key)?;
            to.value(value)?;
        }
        Ok(())
    }

    fn restore_entry(
        &mut self,
        key: K::Key,
        from: &mut impl Loader<K::Key, M::Value, ()>,
    ) -> Result<(), BoxError> {
        Ok(self.state.restore(key, M::state(from.value()?))?)
    }
}
