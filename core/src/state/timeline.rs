//! An ordered map for what one key holds.

use alloc::collections::{BTreeMap, VecDeque, btree_map};
use core::mem;
use core::ops::ControlFlow;

/// The most entries that a change may shift in the flat form.
const MAX_SHIFT: usize = 64;

/// How many entries a search looks at one by one, before it takes to halving.
const MAX_WALK: usize = 16;

/// An ordered map that is a flat queue while changes stay near its ends, as they do when time is
/// roughly in order, and becomes a tree when they do not. No change takes linear time.
pub(crate) enum Timeline<K, V> {
    /// Most keys never hold a second entry, and then need no buffer.
    Inline(Option<(K, V)>),
    Flat(VecDeque<(K, V)>),
    Tree(BTreeMap<K, V>),
}

impl<K, V> Default for Timeline<K, V> {
    fn default() -> Self {
        Self::Inline(None)
    }
}

impl<K: Ord + Copy, V> Timeline<K, V> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Inline(only) => only.is_none(),
            Self::Flat(flat) => flat.is_empty(),
            Self::Tree(tree) => tree.is_empty(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Inline(only) => usize::from(only.is_some()),
            Self::Flat(flat) => flat.len(),
            Self::Tree(tree) => tree.len(),
        }
    }

    /// All entries, in order.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        match self {
            Self::Inline(only) => Entries::Inline(only.as_ref()),
            Self::Flat(flat) => Entries::Flat(flat, 0),
            Self::Tree(tree) => Entries::Tree(tree.range(..)),
        }
    }

    /// The last entry, unless the map is a tree. Its key may be raised.
    #[inline(always)]
    pub(crate) fn flat_last(&mut self) -> Option<&mut (K, V)> {
        match self {
            Self::Inline(only) => only.as_mut(),
            Self::Flat(flat) => flat.back_mut(),
            Self::Tree(_) => None,
        }
    }

    #[inline(always)]
    pub(crate) fn first(&self) -> Option<K> {
        self.first_entry().map(|(key, _)| key)
    }

    #[inline(always)]
    pub(crate) fn first_entry(&self) -> Option<(K, &V)> {
        match self {
            Self::Inline(only) => only.as_ref().map(|(key, value)| (*key, value)),
            Self::Flat(flat) => flat.front().map(|(key, value)| (*key, value)),
            Self::Tree(tree) => tree.first_key_value().map(|(&key, value)| (key, value)),
        }
    }

    /// The first entry at or after `key`.
    #[inline]
    pub(crate) fn at_or_after(&mut self, key: K) -> Option<(K, &mut V)> {
        match self {
            Self::Inline(only) => only.as_mut().filter(|only| only.0 >= key).map(|(k, v)| (*k, v)),
            Self::Flat(flat) => flat.get_mut(position(flat, key)).map(|(key, value)| (*key, value)),
            Self::Tree(tree) => tree.range_mut(key..).next().map(|(&key, value)| (key, value)),
        }
    }

    /// Visits the entries from `low` to `high`, both included, in order. Returns the key at which
    /// `visit` broke off.
    #[inline(always)]
    pub(crate) fn visit(
        &self,
        low: K,
        high: K,
        mut visit: impl FnMut(K, &V) -> ControlFlow<()>,
    ) -> Option<K> {
        // One loop over all three forms, so that `visit` is inlined once.
        let mut entries = self.starting_at(low);
        while let Some((key, value)) = entries.next().filter(|&(key, _)| key <= high) {
            if visit(key, value).is_break() {
                return Some(key);
            }
        }
        None
    }

    #[inline(always)]
    fn starting_at(&self, low: K) -> Entries<'_, K, V> {
        match self {
            Self::Inline(only) => Entries::Inline(only.as_ref().filter(|(key, _)| *key >= low)),
            Self::Flat(flat) => Entries::Flat(flat, position(flat, low)),
            Self::Tree(tree) => Entries::Tree(tree.range(low..)),
        }
    }

    /// Adds an entry unless its key is there already, and says whether it did.
    #[inline]
    pub(crate) fn insert(&mut self, key: K, value: V) -> bool {
        self.insert_with(key, || value)
    }

    /// Like [`insert`](Self::insert). A value that is made of parts is then put together in its
    /// place. Copying it from the stack would wait for each part to get there.
    #[inline(always)]
    pub(crate) fn insert_with(&mut self, key: K, value: impl FnOnce() -> V) -> bool {
        match self {
            Self::Inline(only @ None) => *only = Some((key, value())),
            Self::Flat(flat) if flat.back().is_none_or(|&(last, _)| last < key) => {
                flat.push_back((key, value()));
            }
            _ => return self.insert_anywhere(key, value()),
        }
        true
    }

    #[inline(never)]
    fn insert_anywhere(&mut self, key: K, value: V) -> bool {
        if let Self::Inline(only) = self {
            if only.as_ref().is_some_and(|only| only.0 == key) {
                return false;
            }
            let mut flat = VecDeque::with_capacity(4);
            flat.extend(only.take());
            *self = Self::Flat(flat);
        }
        if let Self::Flat(flat) = self {
            let at = position(flat, key);
            if flat.get(at).is_some_and(|(found, _)| *found == key) {
                return false;
            }
            if near_an_end(flat, at) {
                flat.insert(at, (key, value));
                return true;
            }
        }
        let btree_map::Entry::Vacant(vacancy) = self.tree().entry(key) else { return false };
        vacancy.insert(value);
        true
    }

    #[inline(always)]
    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        match self {
            Self::Inline(only) => only.take_if(|only| only.0 == key).map(|(_, value)| value),
            _ => self.remove_among_many(key),
        }
    }

    #[inline(never)]
    fn remove_among_many(&mut self, key: K) -> Option<V> {
        if let Self::Flat(flat) = self {
            let at = position(flat, key);
            flat.get(at).filter(|(found, _)| *found == key)?;
            if near_an_end(flat, at) {
                let removed = flat.remove(at);
                self.free_excess();
                return removed.map(|(_, value)| value);
            }
        }
        let removed = self.tree().remove(&key);
        self.free_excess();
        removed
    }

    #[inline(always)]
    pub(crate) fn pop_first(&mut self) -> Option<(K, V)> {
        let first = match self {
            Self::Inline(only) => return only.take(),
            Self::Flat(flat) => flat.pop_front(),
            Self::Tree(tree) => tree.pop_first(),
        };
        self.free_excess();
        first
    }

    /// Like [`pop_first`](Self::pop_first), but need not load the entry.
    #[inline(always)]
    pub(crate) fn drop_first(&mut self) {
        match self {
            Self::Flat(flat) if flat.capacity() <= MAX_SHIFT => drop(flat.pop_front()),
            _ => drop(self.pop_first()),
        }
    }

    /// Moves the entry at `old`, which must exist, to `new`. No other may lie between the two.
    #[inline]
    pub(crate) fn shift(&mut self, old: K, new: K) -> &mut V {
        let entry = match self {
            Self::Inline(only) => only.as_mut(),
            Self::Flat(flat) => flat.get_mut(position(flat, old)),
            Self::Tree(tree) => {
                let value = tree.remove(&old).expect("the entry exists");
                return tree.entry(new).or_insert(value);
            }
        };
        let (key, value) = entry.expect("the entry exists");
        *key = new;
        value
    }

    /// Keeps only a small buffer for the next key, lest every slot grow as large as the busiest,
    /// and frees most of a large buffer that is mostly empty.
    #[inline(always)]
    fn free_excess(&mut self) {
        if !matches!(self, Self::Flat(flat) if flat.capacity() <= MAX_SHIFT) {
            self.free_excess_of_large();
        }
    }

    #[inline(never)]
    fn free_excess_of_large(&mut self) {
        match self {
            _ if self.is_empty() => *self = Self::default(),
            Self::Flat(flat) if flat.capacity() > 8 * flat.len().max(MAX_SHIFT) => {
                flat.shrink_to(2 * flat.len());
            }
            _ => {}
        }
    }

    #[inline(never)]
    fn tree(&mut self) -> &mut BTreeMap<K, V> {
        if let Self::Flat(flat) = self {
            *self = Self::Tree(mem::take(flat).into_iter().collect());
        }
        match self {
            Self::Tree(tree) => tree,
            _ => unreachable!("only a flat map is asked to become a tree"),
        }
    }
}

/// What is left of a walk through a [`Timeline`].
enum Entries<'a, K, V> {
    Inline(Option<&'a (K, V)>),
    /// With the index of the next entry.
    Flat(&'a VecDeque<(K, V)>, usize),
    Tree(btree_map::Range<'a, K, V>),
}

impl<'a, K: Copy, V> Iterator for Entries<'a, K, V> {
    type Item = (K, &'a V);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (key, value) = match self {
            Self::Inline(only) => only.take()?,
            Self::Flat(flat, next) => flat.get(mem::replace(next, *next + 1))?,
            Self::Tree(range) => return range.next().map(|(&key, value)| (key, value)),
        };
        Some((*key, value))
    }
}

/// How many entries lie before `key`.
#[inline(always)]
fn position<K: Ord + Copy, V>(flat: &VecDeque<(K, V)>, key: K) -> usize {
    if flat.front().is_none_or(|&(first, _)| key <= first) {
        return 0;
    }
    // Most keys are near the end, which is in the cache.
    let mut at = flat.len();
    for _ in 0..MAX_WALK {
        if flat[at - 1].0 < key {
            return at;
        }
        at -= 1;
    }
    flat.partition_point(|&(known, _)| known < key)
}

fn near_an_end<E>(flat: &VecDeque<E>, at: usize) -> bool {
    at.min(flat.len() - at) <= MAX_SHIFT
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(64) })]

        #[test]
        fn acts_like_a_tree_in_every_form(
            filled in prop_oneof![Just(0), 0..300_i64],
            keys in prop_oneof![Just(3), Just(700)],
            steps in prop::collection::vec((0..5_u8, 0..700_i64), 0..300),
        ) {
            let mut timeline = Timeline::default();
            let mut model = BTreeMap::new();
            for (step, key) in (0..filled).map(|n| (0, 2 * n)).chain(steps.into_iter().map(|(step, key)| (step, key % keys))) {
                match step {
                    0 | 1 => prop_assert_eq!(timeline.insert(key, ()), model.insert(key, ()).is_none()),
                    2 => prop_assert_eq!(timeline.remove(key), model.remove(&key)),
                    3 => prop_assert_eq!(timeline.pop_first(), model.pop_first()),
                    _ if model.contains_key(&(key + 1)) || model.remove(&key).is_none() => {}
                    _ => {
                        model.insert(key + 1, ());
                        timeline.shift(key, key + 1);
                    }
                }
                let mut seen = Vec::new();
                timeline.visit(key - 9, key + 9, |key, ()| {
                    seen.push(key);
                    ControlFlow::Continue(())
                });
                prop_assert!(seen.iter().eq(model.range(key - 9..=key + 9).map(|(key, ())| key)));
                let next = timeline.at_or_after(key).map(|(key, _)| key);
                prop_assert_eq!(next, model.range(key..).next().map(|(&key, ())| key));
                prop_assert_eq!(timeline.first(), model.keys().next().copied());
            }
        }
    }
}
