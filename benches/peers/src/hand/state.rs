//! State per key, in a hash map.

use std::hash::Hash;

use foldhash::HashMap;

use super::Stage;

/// Calls a function with each record and its key's state, and emits what that returns.
#[derive(Debug)]
pub struct PerKey<K, S, Key, Step> {
    states: HashMap<K, S>,
    key: Key,
    step: Step,
}

impl<K, S, Key, Step> PerKey<K, S, Key, Step> {
    /// A stage that clones a key only when it first sees it.
    pub fn new<T, I>(key: Key, step: Step) -> Self
    where
        Key: Fn(&T) -> &K,
        Step: FnMut(&mut S, T) -> I,
    {
        Self { states: HashMap::default(), key, step }
    }
}

impl<T, I, K, S, Key, Step> Stage<T> for PerKey<K, S, Key, Step>
where
    I: IntoIterator,
    K: Hash + Eq + Clone,
    S: Default,
    Key: Fn(&T) -> &K,
    Step: FnMut(&mut S, T) -> I,
{
    type Out = I::Item;

    #[inline]
    fn record(&mut self, record: T, out: &mut impl Extend<I::Item>) {
        let key = (self.key)(&record);
        let state = match self.states.get_mut(key) {
            Some(state) => state,
            None => self.states.entry(key.clone()).or_default(),
        };
        (self.step)(state, record).into_iter().for_each(|result| out.extend([result]));
    }
}
