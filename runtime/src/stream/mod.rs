//! The fluent API. Each method adds a stage to the environment's draft.

mod as_of_join;
mod broadcast;
mod connect;
mod expiry;
mod join;
mod keyed;
mod lookups;
mod partition;
mod persistence;
mod process;
mod sort;
mod time;
mod transform;
mod untyped;
mod window;
mod window_functions;

use std::fmt;

use catchment_core::OutputTag;
use catchment_core::plumbing::{Batch, Operator};

pub use self::as_of_join::AsOfJoin;
pub use self::broadcast::BroadcastConnected;
pub use self::expiry::ExpiringStream;
pub use self::join::IntervalJoin;
pub use self::keyed::KeyedStream;
#[cfg(feature = "checkpoints")]
pub use self::persistence::Persisted;
pub use self::persistence::{Persists, Transient};
pub use self::sort::SortedStream;
pub(crate) use self::untyped::Untyped;
pub use self::window::WindowedStream;
use crate::environment::Environment;
use crate::exchange::{CopyBatch, CopyTyped, erase_copy};
use crate::plan::{Edge, Factory, Parallelism, Port, RecordType, Stage};
use crate::task::{box_operator, side_batch};

/// A stream of records in a job that is being built.
///
/// Its methods consume it and add an operator or a sink; `clone` forks it. A function that is
/// passed to an operator is cloned once for each subtask. Nothing runs until the job is executed,
/// and then only what leads to a sink.
///
/// Neighbouring operators of equal parallelism run on one thread, with no queue between them.
/// Where the parallelism changes, the records are shared out so that those of one source subtask
/// still reach each key in their order.
#[must_use = "a stream does nothing until it reaches a sink"]
pub struct DataStream<T> {
    pub(crate) env: Environment,
    /// Which of the environment's jobs it belongs to.
    generation: u64,
    pub(crate) edges: Vec<Edge>,
    /// Kept here so that `clone` need not ask for `T: 'static`.
    erase_copy: fn(CopyTyped<T>) -> CopyBatch,
}

impl<T: Send + 'static> DataStream<T> {
    /// Names the operator that produces this stream, for errors, metrics and the plan.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// env.from_data(["x"]).try_map(str::parse::<u8>).name("parse").for_each(drop);
    /// assert!(env.execute().unwrap_err().to_string().starts_with("`parse`"));
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn name(self, name: impl AsRef<str>) -> Self {
        let name = name.as_ref();
        self.configure("name", |stage| stage.rename(name));
        self
    }

    /// Sets the number of subtasks of the operator that produces this stream.
    ///
    /// ```
    /// # use catchment::{Environment, testing::assert_that};
    /// let subtasks = Environment::new().generate(|subtask, _| [subtask]).set_parallelism(3);
    /// assert_that(subtasks.execute_and_collect()?.try_to_vec()?).equals_in_any_order(0..3);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "setParallelism")]
    pub fn set_parallelism(self, parallelism: usize) -> Self {
        self.configure("set_parallelism", |stage| {
            stage.parallelism = Parallelism::Fixed(parallelism)
        });
        self
    }

    /// Sets the most records in a batch that the operator which produces this stream emits, in
    /// place of the [environment's](Environment::set_batch_size).
    #[track_caller]
    pub fn set_batch_size(self, records: usize) -> Self {
        self.configure("set_batch_size", |stage| stage.batch_size = Some(records));
        self
    }

    /// The records that the operator which produces this stream sends to `tag`. Call it once for
    /// each tag, and clone the result if need be.
    ///
    /// ```
    /// # use catchment::{Environment, OutputTag};
    /// const BAD: OutputTag<&str> = OutputTag::new("bad");
    ///
    /// let env = Environment::new();
    /// let numbers = env.from_data(["1", "x"]).flat_map_into(|text, out| match text.parse::<u8>() {
    ///     Ok(number) => out.push(number),
    ///     Err(_) => out.push_to(BAD, text),
    /// });
    /// let mut bad = numbers.side_output(BAD).collect_async();
    /// assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, [1]);
    /// assert_eq!(bad.try_to_vec()?, ["x"]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "getSideOutput")]
    pub fn side_output<S: Send + 'static>(&self, tag: OutputTag<S>) -> DataStream<S> {
        let side = Some((tag.name(), side_batch::<T, S>(tag)));
        let port = Port { records: RecordType::of::<S>(), side };
        self.with_edges(self.untyped_copy().add_side_output(port))
    }

    /// The environment that the stream belongs to.
    #[doc(alias = "getExecutionEnvironment")]
    pub fn environment(&self) -> &Environment {
        &self.env
    }

    /// Adds an operator that reads this stream. `make` gives that of each subtask.
    pub(crate) fn apply<U, O>(
        self,
        stage: Stage,
        make: impl Fn() -> O + Send + 'static,
    ) -> DataStream<U>
    where
        U: Send + 'static,
        O: Operator<T, U> + Send + 'static,
    {
        self.add_stage(stage, Factory::Operator(Box::new(move |_| box_operator(make()))))
    }

    /// Adds a stage that reads this stream and emits `U`.
    #[inline(never)]
    pub(crate) fn add_stage<U: Send + 'static>(
        self,
        stage: Stage,
        factory: Factory,
    ) -> DataStream<U> {
        let records = Some(RecordType::of::<U>());
        Untyped::add_untyped(self.cast(), stage, factory, records).cast()
    }

    /// Changes the stage of the operator that produces this stream.
    #[track_caller]
    pub(crate) fn configure(&self, method: &str, change: impl FnOnce(&mut Stage)) {
        let mut change = Some(change);
        self.untyped_copy().visit_producer(method, &mut |_, node| {
            change.take().into_iter().for_each(|change| change(&mut node.stage));
            Ok(())
        });
    }

    pub(crate) fn untyped_copy(&self) -> Untyped {
        Untyped::from_parts(&self.env, self.generation, &self.edges)
    }
}

impl<T: 'static> DataStream<T> {
    /// The same edges under another record type, which the caller answers for.
    pub(crate) fn cast<U: 'static>(self) -> DataStream<U> {
        DataStream { env: self.env, generation: self.generation, edges: self.edges, erase_copy }
    }

    /// Another stream of the same job.
    fn with_edges<U: 'static>(&self, edges: Vec<Edge>) -> DataStream<U> {
        DataStream { env: self.env.clone(), generation: self.generation, edges, erase_copy }
    }
}

/// Forks the stream: both get every record.
impl<T: Clone> Clone for DataStream<T> {
    fn clone(&self) -> Self {
        let copy = (self.erase_copy)(Batch::extend_from);
        let edges = self.edges.iter().map(|edge| Edge { copy: Some(copy.clone()), ..edge.clone() });
        Self { env: self.env.clone(), edges: edges.collect(), ..*self }
    }
}

impl<T> fmt::Debug for DataStream<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DataStream").field("environment", &self.env).finish_non_exhaustive()
    }
}
