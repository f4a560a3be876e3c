//! Two streams of different types as one.

use catchment_core::ops;

use crate::exchange::wrapping_router;
use crate::plan::{Parallelism, Stage};
use crate::{DataStream, Either, KeySelector, KeyedStream};

impl<L: Send + 'static> DataStream<L> {
    /// Like [`union`](Self::union), for a stream of another type. Every operator for one stream
    /// then serves two, by matching on [`Either`].
    ///
    /// ```
    /// # use catchment::{Either, Environment, testing::assert_that};
    /// let env = Environment::new();
    /// let sizes = env.from_data(["four"]).connect(env.from_data([7])).map(|either| match either {
    ///     Either::Left(word) => word.len(),
    ///     Either::Right(number) => number,
    /// });
    /// assert_that(sizes.execute_and_collect()?.try_to_vec()?).equals_in_any_order([4, 7]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "ConnectedStreams", alias = "CoMapFunction", alias = "CoProcessFunction")]
    pub fn connect<R: Send + 'static>(self, right: DataStream<R>) -> DataStream<Either<L, R>> {
        let left = self.wrap(Either::Left, |either| match either {
            Either::Left(left) => left,
            Either::Right(_) => unreachable!("the left edges carry only left records"),
        });
        left.union(right.wrap(Either::Right, |either| match either {
            Either::Right(right) => right,
            Either::Left(_) => unreachable!("the right edges carry only right records"),
        }))
    }

    /// Wraps each record where it is produced. A routing that the user chose still applies to the
    /// next operator, whatever its parallelism.
    #[track_caller]
    fn wrap<E: Send + 'static>(
        mut self,
        wrap: impl Fn(L) -> E + Copy + Send + 'static,
        unwrap: impl Fn(E) -> L + Copy + Send + 'static,
    ) -> DataStream<E> {
        let stage = Stage::new("connect").parallelism(Parallelism::LikeInput);
        let wrapped = std::mem::take(&mut self.edges).into_iter().flat_map(|mut edge| {
            let routing = edge.routing.take();
            let bare: Self = self.with_edges(vec![edge]);
            let mut wrapped = bare.apply(stage.clone(), move || ops::map(wrap));
            let adapt = move |router| wrapping_router(router, wrap, unwrap);
            wrapped.edges[0].routing = routing.map(|routing| routing.adapted(adapt));
            wrapped.edges
        });
        self.with_edges(wrapped.collect())
    }
}

impl<L: Send + 'static, S: KeySelector<L>, P> KeyedStream<L, S, P> {
    /// Like [`DataStream::connect`], for two streams with the same type of key. Records of equal
    /// key share their state, timers and windows. Both must borrow their key alike: where one has
    /// `key_by_ref(|a| a.name.as_str())`, the other cannot have `key_by(|b| b.name.clone())`.
    ///
    /// ```
    /// # use catchment::{Either, Environment};
    /// let env = Environment::new();
    /// let rides = env.from_data([(1, "JFK"), (2, "LGA")]).key_by(|ride| ride.0);
    /// let fares = env.from_data([(2, 9.5)]).key_by(|fare| fare.0);
    /// let pairs = rides.connect(fares).process(|held, new, cx| match (held.take(), new) {
    ///     (Some(Either::Left(ride)), Either::Right(fare))
    ///     | (Some(Either::Right(fare)), Either::Left(ride)) => cx.push((ride.1, fare.1)),
    ///     (_, new) => *held = Some(new),
    /// });
    /// assert_eq!(pairs.execute_and_collect()?.try_to_vec()?, [("LGA", 9.5)]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn connect<R, Z>(self, right: KeyedStream<R, Z>) -> KeyedStream<Either<L, R>, (S, Z), P>
    where
        R: Send + 'static,
        Z: KeySelector<R, Key = S::Key, Borrowed = S::Borrowed>,
    {
        let selector = (self.selector, right.selector);
        KeyedStream {
            stream: self.stream.connect(right.stream),
            selector,
            persistence: self.persistence,
        }
    }
}
