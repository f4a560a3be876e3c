//! Operators that keep state per key.

use alloc::borrow::ToOwned;
use core::fmt;
use core::hash::Hash;

use super::Chain;
use crate::process::{AnyProcessResult, KeyedContext, Timer};
use crate::time::Untimed;
use crate::{ByRef, ByValue, KeySelector, ops};

/// A chain whose records are grouped by key, from [`Chain::key_by`]. `S` finds the key.
#[must_use = "a chain does nothing until it is given a sink"]
pub struct KeyedChain<'a, In, T, S, Time = Untimed> {
    pub(super) chain: Chain<'a, In, T, Time>,
    pub(super) selector: S,
}

impl<'a, In, T, Time> Chain<'a, In, T, Time> {
    /// Groups the records by what `key` returns. See [`KeyedChain::reduce`] for an example.
    pub fn key_by<K, F>(self, key: F) -> KeyedChain<'a, In, T, ByValue<F>, Time>
    where
        K: Hash + Eq + Clone + Send + 'static,
        F: FnMut(&T) -> K + Clone + Send + 'static,
    {
        KeyedChain { chain: self, selector: ByValue(key) }
    }

    /// Like [`key_by`](Self::key_by), for a key that is borrowed from the record. It is cloned only
    /// when it is first stored. See [`KeyedChain::flat_map_with_state`] for an example.
    pub fn key_by_ref<Q, F>(self, key: F) -> KeyedChain<'a, In, T, ByRef<F>, Time>
    where
        Q: ToOwned<Owned: Hash + Eq + Clone + Send> + Hash + Eq + ?Sized + 'static,
        F: for<'r> FnMut(&'r T) -> &'r Q + Clone + Send + 'static,
    {
        KeyedChain { chain: self, selector: ByRef(key) }
    }
}

impl<'a, In: 'a, T: Send + 'a, S: KeySelector<T>, Time> KeyedChain<'a, In, T, S, Time> {
    /// For each record, emits the fold of its key's records so far.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain};
    /// let totals = CollectingSink::new();
    /// let mut pipeline = Chain::<(char, u32)>::new(|| 0)
    ///     .key_by(|&(key, _)| key)
    ///     .reduce(|(key, a), (_, b)| (key, a + b))
    ///     .sink_to(&totals)?;
    /// [('a', 1), ('b', 5), ('a', 2)].into_iter().try_for_each(|record| pipeline.push(record))?;
    /// assert_eq!(totals.elements(), [('a', 1), ('b', 5), ('a', 3)]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn reduce<F>(self, mut function: F) -> Chain<'a, In, T, Time>
    where
        T: Clone,
        F: FnMut(T, T) -> T + Send + 'a,
    {
        self.flat_map_with_state(move |total, record| ops::fold(total, record, &mut function))
    }

    /// Like [`Chain::flat_map`], and the function also gets its key's state, which starts as the
    /// default and is never removed. For state that can be, use [`process`](Self::process).
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain};
    /// let distinct = CollectingSink::new();
    /// let mut pipeline = Chain::<String>::new(|| 0)
    ///     .key_by_ref(String::as_str)
    ///     .flat_map_with_state(|seen, name| (!core::mem::replace(seen, true)).then_some(name))
    ///     .sink_to(&distinct)?;
    /// ["ann", "bo", "ann"].into_iter().try_for_each(|name| pipeline.push(name.into()))?;
    /// assert_eq!(distinct.elements(), ["ann", "bo"]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    pub fn flat_map_with_state<State, I, F>(self, function: F) -> Chain<'a, In, I::Item, Time>
    where
        State: Default + Send + 'a,
        I: IntoIterator<Item: Send, IntoIter: Send> + 'a,
        F: FnMut(&mut State, T) -> I + Send + 'a,
    {
        self.chain.apply(ops::flat_map_with_state(self.selector, function))
    }

    /// Like [`Chain::process`], and the function also gets its key's state. That starts as `None`,
    /// and a key whose state is `None` takes no memory. To set timers, use
    /// [`process_with_timers`](Self::process_with_timers): here, one that fires fails the pipeline.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain};
    /// let pairs = CollectingSink::new();
    /// let mut pipeline = Chain::<i32>::new(|| 0)
    ///     .key_by(|n| n % 2)
    ///     .process(|held: &mut Option<i32>, n, cx| match held.take() {
    ///         Some(first) => cx.push((first, n)),
    ///         None => *held = Some(n),
    ///     })
    ///     .sink_to(&pairs)?;
    /// [1, 2, 3, 5].into_iter().try_for_each(|n| pipeline.push(n))?;
    /// assert_eq!(pairs.elements(), [(1, 3)]);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn process<State, U, R, F>(self, function: F) -> Chain<'a, In, U, Time>
    where
        State: Send + 'a,
        U: Send + 'a,
        R: AnyProcessResult + 'a,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U>) -> R + Send + 'a,
    {
        self.process_with_timers(function, ops::refuse_timer)
    }

    /// Like [`process`](Self::process), with a second function for the timers that either sets.
    ///
    /// ```
    /// # use catchment_core::{CollectingSink, chain::Chain};
    /// # use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
    /// // Reports each sensor that is silent for 10 ms.
    /// let millis = AtomicU32::new(0);
    /// let silent = CollectingSink::new();
    /// let mut pipeline = Chain::<char>::new(|| i64::from(millis.load(Relaxed)))
    ///     .key_by(|&sensor| sensor)
    ///     .process_with_timers(
    ///         |deadline: &mut Option<i64>, _, cx| {
    ///             let next = cx.current_processing_time() + 10;
    ///             if let Some(old) = deadline.replace(next) {
    ///                 cx.delete_processing_time_timer(old);
    ///             }
    ///             cx.register_processing_time_timer(next);
    ///         },
    ///         |deadline, _, cx| {
    ///             *deadline = None;
    ///             cx.push(*cx.key());
    ///         },
    ///     )
    ///     .sink_to(&silent)?;
    /// for (now, sensor) in [(0, 'a'), (0, 'b'), (8, 'a'), (16, 'a')] {
    ///     millis.store(now, Relaxed);
    ///     pipeline.push(sensor)?;
    /// }
    /// assert_eq!(silent.elements(), ['b']);
    /// # Ok::<(), catchment_core::BoxError>(())
    /// ```
    #[track_caller]
    pub fn process_with_timers<State, U, R, Q, F, G>(
        self,
        on_record: F,
        on_timer: G,
    ) -> Chain<'a, In, U, Time>
    where
        State: Send + 'a,
        U: Send + 'a,
        R: AnyProcessResult + 'a,
        Q: AnyProcessResult + 'a,
        F: FnMut(&mut Option<State>, T, &mut KeyedContext<'_, S::Key, U>) -> R + Send + 'a,
        G: FnMut(&mut Option<State>, Timer, &mut KeyedContext<'_, S::Key, U>) -> Q + Send + 'a,
    {
        let (on_record, on_timer) = (ops::boxing_errors(on_record), ops::boxing_errors(on_timer));
        let operator = ops::keyed_process(ops::admit_all(), self.selector, on_record, on_timer);
        self.chain.apply(operator).with_side_outputs()
    }
}

impl<In, T, S, Time> fmt::Debug for KeyedChain<'_, In, T, S, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyedChain").field("chain", &self.chain).finish_non_exhaustive()
    }
}
