//! Operators that keep state per key.

use std::fmt;

use catchment_core::plumbing::{ByKey, Operator, Stateful};
use catchment_core::{KeySelector, ops};

use crate::plan::{Factory, Keeps, RouteKind, Routing, Stage};
use crate::{DataStream, Persists, Transient};

/// A stream whose records are grouped by key, from [`DataStream::key_by`].
///
/// It has the operators that need a key, and `map`, `filter` and `flat_map`. For another or a sink,
/// call [`into_stream`](Self::into_stream) first; a running sum is a [`reduce`](Self::reduce).
///
/// `S` finds the key. To pass one to a function, write
/// `KeyedStream<T, impl KeySelector<T, Key = K>>`. `P` says whether the next operator's state goes into
/// checkpoints.
#[must_use = "a stream does nothing until it reaches a sink"]
pub struct KeyedStream<T, S, P = Transient> {
    /// Not yet routed by key.
    pub(crate) stream: DataStream<T>,
    pub(crate) selector: S,
    pub(super) persistence: P,
}

impl<T: Send + 'static, S: KeySelector<T>, P> KeyedStream<T, S, P> {
    /// For each record, emits the fold of its key's records so far.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let totals = Environment::new()
    ///     .from_data([("a", 1), ("b", 5), ("a", 2)])
    ///     .key_by(|&(key, _)| key)
    ///     .reduce(|(key, a), (_, b)| (key, a + b));
    /// assert_eq!(totals.execute_and_collect()?.try_to_vec()?, [("a", 1), ("b", 5), ("a", 3)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn reduce<F>(self, function: F) -> DataStream<T>
    where
        T: Clone,
        F: FnMut(T, T) -> T + Clone + Send + 'static,
        P: Persists<S::Key, T>,
    {
        self.apply(Stage::new("reduce"), move |key| ops::reduce(key, function.clone()))
    }

    /// Like [`DataStream::flat_map`], and the function also gets its key's state, which starts as
    /// the default and lasts for the job. For state that can be removed, use [`process`](Self::process).
    ///
    /// ```
    /// # use catchment::Environment;
    /// let distinct = Environment::new()
    ///     .from_data([3, 1, 3])
    ///     .key_by(|&n| n)
    ///     .flat_map_with_state(|seen: &mut bool, n| (!std::mem::replace(seen, true)).then_some(n));
    /// assert_eq!(distinct.execute_and_collect()?.try_to_vec()?, [3, 1]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "flatMapWithState")]
    pub fn flat_map_with_state<State, I, F>(self, function: F) -> DataStream<I::Item>
    where
        State: Default + Clone + Send + 'static,
        I: IntoIterator<Item: Send, IntoIter: Send> + 'static,
        F: FnMut(&mut State, T) -> I + Clone + Send + 'static,
        P: Persists<S::Key, State>,
    {
        let stage = Stage::new("flat_map_with_state");
        self.apply(stage, move |key| ops::flat_map_with_state(key, function.clone()))
    }

    pub(super) fn routed(self) -> DataStream<T> {
        let selector = self.selector;
        self.stream.routed(Routing::new(RouteKind::Hash, move |_| ByKey(selector.clone())))
    }

    /// Adds a stage that keeps state by key. `make` gets a selector for each subtask.
    pub(super) fn apply<U, O>(
        self,
        stage: Stage,
        make: impl Fn(S) -> O + Send + 'static,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        O: Operator<T, U> + Stateful<Key = S::Key> + Send + 'static,
        P: Persists<S::Key, O::Value, O::Other>,
    {
        let (selector, stage) =
            (self.selector.clone(), stage.keeps(Keeps::Keys, self.persistence.uid()));
        let factory = Factory::Operator(Box::new(move |_| P::box_operator(make(selector.clone()))));
        self.routed().add_stage(stage, factory)
    }
}

impl<T: Send + 'static, S: KeySelector<T>> KeyedStream<T, S> {
    /// [`DataStream::map`], on the subtask that owns each record's key.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let lengths = Environment::new().from_data(["to", "be"]).key_by(|&word| word).map(str::len);
    /// assert_eq!(lengths.execute_and_collect()?.try_to_vec()?, [2, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn map<U, F>(self, function: F) -> DataStream<U>
    where
        U: Send + 'static,
        F: FnMut(T) -> U + Clone + Send + 'static,
    {
        self.into_stream().map(function)
    }

    /// [`DataStream::filter`], on the subtask that owns each record's key.
    #[track_caller]
    pub fn filter<F>(self, keep: F) -> DataStream<T>
    where
        F: FnMut(&T) -> bool + Clone + Send + 'static,
    {
        self.into_stream().filter(keep)
    }

    /// [`DataStream::flat_map`], on the subtask that owns each record's key.
    #[track_caller]
    pub fn flat_map<I, F>(self, function: F) -> DataStream<I::Item>
    where
        I: IntoIterator<Item: Send, IntoIter: Send> + 'static,
        F: FnMut(T) -> I + Clone + Send + 'static,
    {
        self.into_stream().flat_map(function)
    }

    /// The records, routed by key, for an operator or sink that keeps no keyed state.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// env.set_parallelism(4);
    /// let routed = env.from_data(['a', 'a']).key_by(|&letter| letter).into_stream();
    /// let subtasks = routed.process(|_, cx| cx.push(cx.subtask()));
    /// let subtasks = subtasks.execute_and_collect()?.try_to_vec()?;
    /// assert_eq!(subtasks[0], subtasks[1]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn into_stream(self) -> DataStream<T> {
        self.routed()
    }
}

impl<T, S> KeyedStream<T, S> {
    pub(crate) fn new(stream: DataStream<T>, selector: S) -> Self {
        Self { stream, selector, persistence: Transient }
    }

    /// Puts the next operator's state in checkpoints, under a name that is unique in the job and
    /// stays the same when the program changes.
    ///
    /// The key and the state must have serde. Records need it only if the operator keeps them. Before
    /// a `connect` or a join, call it on the left stream.
    #[cfg(feature = "checkpoints")]
    #[doc(alias = "uid")]
    pub fn persist(self, uid: impl AsRef<str>) -> KeyedStream<T, S, crate::Persisted> {
        let Self { stream, selector, .. } = self;
        KeyedStream { stream, selector, persistence: crate::Persisted::new(uid.as_ref()) }
    }
}

/// Forks the stream: both get every record.
impl<T: Clone, S: Clone, P: Clone> Clone for KeyedStream<T, S, P> {
    fn clone(&self) -> Self {
        Self {
            stream: self.stream.clone(),
            selector: self.selector.clone(),
            persistence: self.persistence.clone(),
        }
    }
}

impl<T, S, P> fmt::Debug for KeyedStream<T, S, P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyedStream").field("stream", &self.stream).finish_non_exhaustive()
    }
}
