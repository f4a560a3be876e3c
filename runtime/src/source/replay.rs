//! Sources that can give their records again, as checkpoints need.

use std::collections::VecDeque;
use std::sync::Arc;

use catchment_collect::Misuse;
use catchment_collect::engine::sync::Mutex;
use catchment_core::BoxError;
use catchment_core::plumbing::Batch;
use catchment_core::plumbing::encoding::{Decoder, encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::output::timestamps;
use super::user::{Polled, pumped};
use crate::checkpoint::Part;
use crate::plan::{Keeps, Stage};
use crate::task::{Read, SourceContext, SourceLogic};
use crate::worker::AnyBatch;
use crate::{DataStream, Environment, Source, SourceOutput, SourceStatus, TimeKind, Untimed};

/// A [`Source`] that can say where it is, and begin there again. It is for
/// [`Environment::add_replayable_source`].
pub trait ReplayableSource<Time = Untimed>: Source<Time> {
    /// What it must know to go on, such as an offset.
    type Position: Serialize + DeserializeOwned + Send + 'static;

    /// Where it is, after all that it has emitted. A source that [may block](Source::MAY_BLOCK) is asked
    /// after every read, and any other at each checkpoint.
    fn position(&self) -> Self::Position;
}

impl Environment {
    /// Like [`add_source`](Self::add_source), for a job with checkpoints. After a restart, or in a job
    /// that resumes, `open` also gets the subtask's position. The source then has as many subtasks as it
    /// had before, whatever the parallelism.
    ///
    /// ```
    /// # use catchment::{BoxError, Environment, ReplayableSource, Source, SourceOutput, SourceStatus};
    /// struct Countdown(u32);
    ///
    /// impl Source for Countdown {
    ///     type Item = u32;
    ///
    ///     fn read(&mut self, out: &mut SourceOutput<u32>) -> Result<SourceStatus, BoxError> {
    ///         out.push(self.0);
    ///         self.0 -= 1;
    ///         Ok(if self.0 == 0 { SourceStatus::Finished } else { SourceStatus::More })
    ///     }
    /// }
    ///
    /// impl ReplayableSource for Countdown {
    ///     type Position = u32;
    ///
    ///     fn position(&self) -> u32 {
    ///         self.0
    ///     }
    /// }
    ///
    /// let env = Environment::simulated(7).simulate_crashes();
    /// let open = |_, _, position: Option<u32>| Ok::<_, BoxError>(Countdown(position.unwrap_or(3)));
    /// assert_eq!(env.add_replayable_source(open).execute_and_collect()?.try_to_vec()?, [3, 2, 1]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    pub fn add_replayable_source<S, Time, E, F>(&self, open: F) -> DataStream<S::Item>
    where
        S: ReplayableSource<Time>,
        Time: TimeKind,
        E: Into<BoxError>,
        F: FnOnce(usize, usize, Option<S::Position>) -> Result<S, E> + Clone + Send + 'static,
    {
        let stage = Stage { can_be_marked_idle: true, ..Stage::new("add_replayable_source") };
        self.replayable_source(stage, open)
    }

    pub(super) fn replayable_source<S, Time, E, F>(
        &self,
        stage: Stage,
        open: F,
    ) -> DataStream<S::Item>
    where
        S: ReplayableSource<Time>,
        Time: TimeKind,
        E: Into<BoxError>,
        F: FnOnce(usize, usize, Option<S::Position>) -> Result<S, E> + Clone + Send + 'static,
    {
        let stage = stage.timestamps(timestamps::<Time>()).keeps(Keeps::Position, None);
        let opener = move |trail: &Arc<Mutex<Trail<S::Position>>>| {
            let (open, trail) = (open.clone(), trail.clone());
            move |subtask, subtasks| {
                let position = trail.lock().start.take();
                open(subtask, subtasks, position).map_err(Into::into)
            }
        };
        if !self.gives_a_thread_to::<S, Time>() {
            return self.source(stage, move |_| {
                let trail = Arc::default();
                let polled = Polled::new(opener(&trail));
                Positioned::new(polled, trail, |polled| polled.source().map(S::position))
            });
        }
        self.source(stage, move |setup| {
            let trail = Arc::default();
            let (open, own) = (opener(&trail), trail.clone());
            let open = move |subtask, subtasks| {
                Ok(Trailed { source: open(subtask, subtasks)?, records: 0, trail: own })
            };
            Positioned { counted: Some(0), ..Positioned::new(pumped(open, setup), trail, |_| None) }
        })
    }
}

impl<T: Clone + Send + 'static> DataStream<T> {
    /// Lets [`from_data`](Environment::from_data) or an [`input`](Environment::input) be in a job with
    /// checkpoints. It then keeps a clone of each record until a checkpoint includes that.
    ///
    /// In a job that resumes, `from_data` skips the records that it had read, and an input says
    /// [how many those were](crate::Input::committed). Without checkpoints it does nothing.
    #[track_caller]
    pub fn replayable(self) -> Self {
        fn copy<T: Clone + 'static>(to: &mut dyn AnyBatch, from: &mut dyn AnyBatch) {
            to.typed::<T>().extend_from(from.typed());
        }
        self.configure("replayable", |stage| match stage.keeps {
            Keeps::Count => stage.saving_mut().copy = Some(copy::<T>),
            Keeps::Position => {}
            _ => stage.misuse = Some(Box::new(Misuse::CannotReplay)),
        });
        self
    }
}

/// The positions of a source that is opened, and may run, away from its task.
struct Trail<P> {
    /// Where it is to begin.
    start: Option<P>,
    /// If it has a thread, where it was after each read that the task may not have had, and how many
    /// records it had emitted by then.
    steps: VecDeque<(u64, P)>,
}

impl<P> Default for Trail<P> {
    fn default() -> Self {
        Self { start: None, steps: VecDeque::new() }
    }
}

struct Trailed<S, P> {
    source: S,
    records: u64,
    trail: Arc<Mutex<Trail<P>>>,
}

impl<S: ReplayableSource<Time, Position = P>, P: Send + 'static, Time> Source<Time>
    for Trailed<S, P>
{
    type Item = S::Item;

    fn read(
        &mut self,
        out: &mut SourceOutput<'_, S::Item, Time>,
    ) -> Result<SourceStatus, BoxError> {
        let status = self.source.read(out)?;
        // A read that gave no record is simply made again.
        if out.len() > 0 {
            self.records += out.len() as u64;
            let position = self.source.position();
            self.trail.lock().steps.push_back((self.records, position));
        }
        Ok(status)
    }
}

/// Adds saving and resuming to the logic that runs a source.
struct Positioned<L, P> {
    logic: L,
    trail: Arc<Mutex<Trail<P>>>,
    /// The position of a source that runs in the task itself, once it is open.
    ask: fn(&L) -> Option<P>,
    /// How many records the task has had in this attempt, and the position after them if that is news.
    records: u64,
    reached: Option<P>,
    /// How many of them its positions count, if it has a thread. The others are from a read that failed.
    counted: Option<u64>,
    /// The last position that was saved or restored. There is none before the first read.
    saved: Vec<u8>,
}

impl<L, P> Positioned<L, P> {
    fn new(logic: L, trail: Arc<Mutex<Trail<P>>>, ask: fn(&L) -> Option<P>) -> Self {
        Self { logic, trail, ask, records: 0, reached: None, counted: None, saved: Vec::new() }
    }
}

impl<L: SourceLogic, P: Serialize + DeserializeOwned + Send + 'static> SourceLogic
    for Positioned<L, P>
{
    type Record = L::Record;

    fn read(
        &mut self,
        out: &mut Batch<L::Record>,
        cx: &SourceContext<'_>,
    ) -> Result<Read, BoxError> {
        let read = self.logic.read(out, cx)?;
        self.records += out.records().len() as u64;
        let steps = &mut self.trail.lock().steps;
        let had = steps.partition_point(|&(records, _)| records <= self.records);
        if let Some((records, position)) = steps.drain(..had).next_back() {
            (self.counted, self.reached) = (Some(records), Some(position));
        }
        Ok(read)
    }

    fn stop(&mut self) {
        self.logic.stop();
    }

    fn is_past_its_position(&self) -> bool {
        self.counted.is_some_and(|counted| counted < self.records)
    }

    fn kind(&self) -> String {
        "source with a position".to_owned()
    }

    fn save(&mut self) -> Result<Vec<u8>, BoxError> {
        if let Some(position) = (self.ask)(&self.logic).or(self.reached.take()) {
            self.saved.clear();
            encode(&position, &mut self.saved)?;
        }
        Ok(self.saved.clone())
    }

    fn resume(&mut self, part: &Part) -> Result<(), BoxError> {
        self.saved.clone_from(&part.common);
        if !self.saved.is_empty() {
            self.trail.lock().start = Some(Decoder::new(&self.saved).decode()?);
        }
        Ok(())
    }
}
