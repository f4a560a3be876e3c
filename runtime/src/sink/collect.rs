//! Ending a stream in a live iterator.

use catchment_collect::engine::{self, JobRef, Verdict, Writer, Writers};
use catchment_collect::{Buffering, CollectIter, Collector, JobError, Misuse};
use catchment_core::BoxError;

use crate::job::StageId;
use crate::plan::{Keeps, Parallelism, Role, Setup, Stage};
use crate::stream::Untyped;
use crate::task::{SinkContext, SinkLogic};
use crate::{DataStream, Environment};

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
        let stage = Stage::new("collect");
        let (job, buffering, is_real_time) = output_settings(&self.env);
        let Some(writers) = engine::attach(collector, job, buffering, is_real_time) else {
            return self.env.lock().draft.refuse(Misuse::CollectorReused, stage.origin);
        };
        self.collect(stage, writers);
    }

    /// Collects this stream and starts the job.
    ///
    /// If all the job's sources feed this stream, the iterator ends only when the other sinks have
    /// finished too, and reports their failure. To stop or cancel the job, or to see its result, get
    /// its handle with [`JobHandle::of`](crate::JobHandle::of).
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
        let env = self.env.clone();
        let (writers, output) = self.open_output();
        if self.untyped_copy().is_fed_by_all_sources() {
            writers.end_with_job();
        }
        self.collect(Stage::new("collect"), writers);
        env.execute_async().map(|_| output)
    }

    fn open_output(&self) -> (Writers<T>, CollectIter<T>) {
        let (job, buffering, is_real_time) = output_settings(&self.env);
        engine::output(job, buffering, is_real_time)
    }

    fn collect(self, stage: Stage, writers: Writers<T>) {
        let stage = self.untyped_copy().output_stage(stage);
        self.end(stage, move |setup| Collect::new(&writers, setup));
    }
}

impl Untyped {
    fn is_fed_by_all_sources(&self) -> bool {
        let graph = &self.env.lock().draft.graph;
        let feeds_this = graph.upstream_of(self.producers(graph.nodes.len()));
        let is_live = graph.live_stages();
        graph.with_role(Role::Source).all(|source| feeds_this[source] || !is_live[source])
    }

    /// The stages that the stream comes from. A stale stream may name some that are not there.
    fn producers(&self, stages: usize) -> impl Iterator<Item = StageId> {
        self.edges.iter().map(|edge| edge.from.stage).filter(move |&id| id < stages)
    }

    fn output_stage(self, mut stage: Stage) -> Stage {
        // An output goes by the name of its stream, if the user gave one.
        let nodes = &self.env.lock().draft.graph.nodes;
        if let Some(named) = self.producers(nodes.len()).find(|&id| nodes[id].stage.named) {
            stage.origin.name = format!("collect {}", nodes[named].stage.origin.name).into();
        }
        stage.parallelism(Parallelism::LikeInput).keeps(Keeps::Staged, None)
    }
}

/// The job of a new output, its buffering, and whether it runs in real time.
fn output_settings(env: &Environment) -> (JobRef, Buffering, bool) {
    let env = env.lock();
    (env.draft.job.0.reference(), env.settings.buffering, !env.settings.mode.is_simulated())
}

/// When a stream has finished so have the stages before it, and their losses are final.
fn verdict(setup: &Setup<'_>) -> Verdict {
    let feeds_this = setup.graph.upstream_of([setup.stage]);
    let losses = setup.losses.clone();
    Box::new(move || losses.error(|stage| feeds_this[stage]))
}

struct Collect<T>(Writer<T>);

impl<T> Collect<T> {
    fn new(writers: &Writers<T>, setup: &Setup<'_>) -> Self {
        if setup.place.subtask == 0 {
            writers.set_verdict(verdict(setup));
        }
        Self(writers.writer(setup.place.subtasks, setup.origin().clone(), setup.waker))
    }
}

impl<T: Send + 'static> SinkLogic for Collect<T> {
    type Record = T;

    fn write(&mut self, records: &mut Vec<T>, cx: &mut SinkContext<'_>) -> Result<(), BoxError> {
        if records.is_empty() {
            return Ok(());
        }
        match self.0.write(records, cx.cost_behind, cx.control.is_failing()) {
            Ok(written) => {
                cx.retry = written.retry;
                cx.cost_ahead = written.reader_cost;
            }
            Err(unread) => cx.control.halt(unread),
        }
        Ok(())
    }

    fn is_closed(&self) -> bool {
        self.0.is_closed()
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.0.finish();
        Ok(())
    }
}
