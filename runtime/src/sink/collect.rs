//! Ending a stream in a live iterator.

use std::convert::Infallible;
use std::task::Poll;

use catchment_collect::engine::{self, Writer, Writers};
use catchment_collect::{CollectIter, Collector, JobError, Misuse};
use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, Context, Operator, Outlet, Progress};

use crate::DataStream;
use crate::graph::{Parallelism, Role, Stage};

impl<T: Send + 'static> DataStream<T> {
    /// An iterator over the stream's records, which yields them once the job is executed. A job
    /// can have any number of these, and they can be read in any order.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// let numbers = env.from_sequence(0..4);
    /// let mut evens = numbers.clone().filter(|n| n % 2 == 0).collect_async();
    /// let mut odds = numbers.filter(|n| n % 2 == 1).collect_async();
    /// env.execute_async()?;
    /// assert_eq!(odds.try_to_vec()?, [1, 3]);
    /// assert_eq!(evens.try_to_vec()?, [0, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "collectAsync")]
    pub fn collect_async(self) -> CollectIter<T> {
        let (writers, output) = self.open_output();
        self.collect(Stage::new("collect"), writers);
        output
    }

    /// Like [`collect_async`](Self::collect_async), into a [`Collector`] that was made beforehand.
    /// A collector takes one stream: a second makes that stream's job invalid.
    ///
    /// ```
    /// # use catchment::{Collector, Environment};
    /// let (env, mut collector) = (Environment::new(), Collector::new());
    /// env.from_data([1, 2]).collect_async_into(&collector);
    /// env.execute()?;
    /// assert_eq!(collector.output()?.try_to_vec()?, [1, 2]);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn collect_async_into(self, collector: &Collector<T>) {
        let (stage, state) = (Stage::new("collect"), self.env.state());
        let Some(writers) = engine::attach(collector, &state.graph.job, state.settings.buffering)
        else {
            return state.graph.refuse(Misuse::CollectorReused, stage.origin);
        };
        drop(state);
        self.collect(stage, writers);
    }

    /// Collects this stream and starts the job.
    ///
    /// No handle is returned, so if all the job's sources feed this stream, the iterator stands in
    /// for one: it ends only when the other sinks have finished too, and reports their failure.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let mut letters = Environment::new().from_data(['a', 'b']).execute_and_collect()?;
    /// assert_eq!(letters.try_to_vec()?, ['a', 'b']);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    ///
    /// # Errors
    /// If the job is built wrongly or cannot start.
    #[track_caller]
    #[doc(alias = "executeAndCollect")]
    pub fn execute_and_collect(self) -> Result<CollectIter<T>, JobError> {
        let (env, (mut writers, output)) = (self.env.clone(), self.open_output());
        if self.is_fed_by_all_sources() {
            writers.end_with_job();
        }
        self.collect(Stage::new("collect"), writers);
        env.execute_async().map(|_| output)
    }

    fn is_fed_by_all_sources(&self) -> bool {
        let graph = &self.env.state().graph;
        let feeding = graph.upstream_of(self.producers(graph.nodes.len()));
        let nodes = graph.nodes.iter().zip(graph.live_nodes()).zip(feeding);
        nodes
            .into_iter()
            .all(|((node, live), feeds)| feeds || !live || node.stage.role != Role::Source)
    }

    /// The nodes that the stream comes from. A stale stream may name some that are not there.
    fn producers(&self, nodes: usize) -> impl Iterator<Item = usize> {
        self.edges.iter().map(|edge| edge.from.node).filter(move |&node| node < nodes)
    }

    fn open_output(&self) -> (Writers<T>, CollectIter<T>) {
        let state = self.env.state();
        engine::output(&state.graph.job, state.settings.buffering)
    }

    fn collect(self, mut stage: Stage, mut writers: Writers<T>) {
        let state = self.env.state();
        if state.settings.mode.is_simulated() {
            writers.ignore_recent_reads();
        }
        // An output goes by the name of its stream, if the user gave one.
        let mut producers =
            self.producers(state.graph.nodes.len()).map(|n| &state.graph.nodes[n].stage);
        if let Some(producer) = producers.find(|producer| producer.named) {
            stage.origin.name = format!("collect {}", producer.origin.name).into();
        }
        drop(producers);
        drop(state);
        let stage = stage.parallelism(Parallelism::LikeInput);
        self.end(stage, move |setup| Collect(writers.writer(setup.origin.clone())));
    }
}

struct Collect<T>(Writer<T>);

impl<T> Operator<T, Infallible> for Collect<T> {
    fn process(
        &mut self,
        input: &mut Batch<T>,
        _: &mut Outlet<Infallible>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        Ok(match self.0.poll_write(input.untimed(), cx.waker) {
            Poll::Ready(()) => Progress::Done,
            Poll::Pending => Progress::Waiting,
        })
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.0.finish();
        Ok(())
    }
}
