//! Choosing which subtasks get which records, and merging streams.

use std::hash::Hash;

use catchment_core::plumbing::{Broadcast, InTurn};
use catchment_core::{ByRef, ByValue, KeySelector};

use super::Untyped;
use crate::exchange::Precedence;
use crate::plan::{RouteKind, Routing};
use crate::{DataStream, KeyedStream};

impl<T: Send + 'static> DataStream<T> {
    /// Sends all records with the same key to the same subtask, which is the same on every run,
    /// and unlocks the operators that keep state per key.
    ///
    /// `key` may be called more than once for a record. It cannot return a reference into the
    /// record: for that, and to spare a clone, use [`key_by_ref`](Self::key_by_ref).
    ///
    /// The records of one source subtask reach each key in their order, at any parallelism, unless
    /// there is a [`rebalance`](Self::rebalance) on the way.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let sums = Environment::new().from_sequence(1..5).key_by(|n| n % 2).reduce(|a, b| a + b);
    /// assert_eq!(sums.execute_and_collect()?.try_to_vec()?, [1, 2, 4, 6]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "keyBy")]
    pub fn key_by<K, F>(self, key: F) -> KeyedStream<T, ByValue<F>>
    where
        K: Hash + Eq + Clone + Send + 'static,
        F: FnMut(&T) -> K + Clone + Send + 'static,
    {
        KeyedStream::new(self, ByValue(key))
    }

    /// Like [`key_by`](Self::key_by), for a key that is borrowed from the record. It is cloned
    /// only when it is first stored.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let counts = Environment::new()
    ///     .from_data(["a", "b", "a"].map(String::from))
    ///     .key_by_ref(|word| word.as_str())
    ///     .flat_map_with_state(|count: &mut u32, _| {
    ///         *count += 1;
    ///         [*count]
    ///     });
    /// assert_eq!(counts.execute_and_collect()?.try_to_vec()?, [1, 1, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn key_by_ref<Q, F>(self, key: F) -> KeyedStream<T, ByRef<F>>
    where
        Q: ?Sized,
        F: for<'a> FnMut(&'a T) -> &'a Q,
        ByRef<F>: KeySelector<T>,
    {
        KeyedStream::new(self, ByRef(key))
    }

    /// Deals the records out to the next operator's subtasks, one by one and in turn. This gives up
    /// their order, so that nothing before or after it has to keep it.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// env.set_parallelism(2);
    /// let lopsided = env.generate(|subtask, _| 0..subtask * 2);
    /// let threads = lopsided.rebalance().map(|_| std::thread::current().id());
    /// let threads = threads.execute_and_collect()?.try_to_vec()?;
    /// assert_ne!(threads[0], threads[1]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn rebalance(self) -> Self {
        self.routed(Routing::new::<T, _>(RouteKind::Rebalance, InTurn))
    }

    /// Sends every record to every subtask of the next operator. If the records all come from
    /// [`from_data`](crate::Environment::from_data), it [reads them first](Self::read_first).
    ///
    /// ```
    /// # use catchment::Environment;
    /// let copies = Environment::new().from_data([7]).broadcast().map(|n| n).set_parallelism(3);
    /// assert_eq!(copies.execute_and_collect()?.try_to_vec()?, [7, 7, 7]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    pub fn broadcast(self) -> Self
    where
        T: Clone,
    {
        self.routed(Routing::new::<T, _>(RouteKind::Broadcast, |_| Broadcast))
    }

    /// The records of both streams, each in its own order. The result has timestamps if both
    /// have, and its watermark is the lesser of theirs.
    ///
    /// ```
    /// # use catchment::{Environment, testing::assert_that};
    /// let env = Environment::new();
    /// let both = env.from_data([1, 2]).union(env.from_data([3]));
    /// assert_that(both.execute_and_collect()?.try_to_vec()?).equals_in_any_order([1, 2, 3]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn union(self, other: Self) -> Self {
        Untyped::unite(self.cast(), other.cast()).cast()
    }

    /// Makes this a side input: where it meets another stream, in a `connect`, a `union` or a
    /// broadcast, it is read to its end before any of the other. So it must be finite.
    ///
    /// ```
    /// # use catchment::{Either, Environment};
    /// let env = Environment::new().set_parallelism(2);
    /// let prices = env.from_iter([("tea", 3)]).read_first().key_by(|price| price.0);
    /// let orders = env.from_data([("tea", 2)]).key_by(|order| order.0);
    /// let bills = orders.connect(prices).process(|price: &mut Option<u32>, either, cx| match either {
    ///     Either::Left((_, cups)) => cx.push(price.map(|price| price * cups)),
    ///     Either::Right((_, new)) => *price = Some(new),
    /// });
    /// assert_eq!(bills.execute_and_collect()?.try_to_vec()?, [Some(6)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[doc(alias = "side_input")]
    pub fn read_first(mut self) -> Self {
        self.edges.iter_mut().for_each(|edge| edge.precedence = Precedence::First);
        self
    }

    pub(crate) fn routed(self, routing: Routing) -> Self {
        Untyped::with_routing(self.cast(), routing).cast()
    }
}
