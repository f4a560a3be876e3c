//! Sources that users write, and the two ways to run one.

use std::cell::Cell;
use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;

use catchment_collect::EngineError;
use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, LegalMarks};

use super::feed::Feed;
use super::intake::{FeedReader, Intake};
use super::output::timestamps;
use super::pump::pump;
use crate::plan::{Setup, Stage};
use crate::task::{Place, Read, SourceContext, SourceLogic};
use crate::{DataStream, Environment, SourceOutput, TimeKind, Untimed};

/// One subtask of a source, for [`Environment::add_source`].
///
/// Implement `Source<Timed>` to set timestamps and watermarks. When the job wants no more, the
/// source is dropped.
pub trait Source<Time = Untimed>: Send + 'static {
    /// The type of the records.
    type Item: Send + 'static;

    /// Whether opening or reading may block. If so, each subtask gets a thread of its own, what a
    /// read emits goes on before the next read, and only `stop` waits for one, for a grace. If
    /// not, the source runs on the workers, which is faster.
    const MAY_BLOCK: bool = true;

    /// Emits the next record, or the next few.
    ///
    /// # Errors
    /// An error fails the job, after the records that came before it.
    fn read(
        &mut self,
        out: &mut SourceOutput<'_, Self::Item, Time>,
    ) -> Result<SourceStatus, BoxError>;
}

/// What a [`Source`] says after a read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SourceStatus {
    /// Read again.
    More,
    /// There is nothing for now. The source will wake [`SourceOutput::waker`] when there is.
    Pending,
    /// There will be no more.
    Finished,
}

impl Environment {
    /// A stream from a [`Source`]. Each subtask calls `open(subtask, subtasks)` on its own thread
    /// when the job starts, so the source need not be `Clone`. `Time` is [`Untimed`] or
    /// [`Timed`](crate::Timed), as the source says.
    ///
    /// ```
    /// # use catchment::{BoxError, Environment, Source, SourceOutput, SourceStatus};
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
    /// let numbers = Environment::new().add_source(|_, _| Ok(Countdown(3)));
    /// assert_eq!(numbers.execute_and_collect()?.try_to_vec()?, [3, 2, 1]);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "addSource", alias = "fromSource")]
    pub fn add_source<S, Time, F>(&self, open: F) -> DataStream<S::Item>
    where
        S: Source<Time>,
        Time: TimeKind,
        F: FnOnce(usize, usize) -> Result<S, BoxError> + Clone + Send + 'static,
    {
        let stage = Stage { can_be_marked_idle: true, ..Stage::new("add_source") };
        self.run_source(stage, move || open.clone())
    }

    /// A stream from a source that is there already, and so has one subtask.
    pub(super) fn single_source<S: Source>(&self, stage: Stage, source: S) -> DataStream<S::Item> {
        let source = Cell::new(Some(source));
        self.run_source(stage.single(), move || {
            let source = source.take();
            |_, _| source.ok_or_else(|| EngineError::SourceConsumed.into())
        })
    }

    fn run_source<S, Time, F>(
        &self,
        stage: Stage,
        opener: impl Fn() -> F + Send + 'static,
    ) -> DataStream<S::Item>
    where
        S: Source<Time>,
        Time: TimeKind,
        F: FnOnce(usize, usize) -> Result<S, BoxError> + Send + 'static,
    {
        let stage = stage.timestamps(timestamps::<Time>());
        match self.gives_a_thread_to::<S, Time>() {
            true => self.source(stage, move |setup| pumped(opener(), setup)),
            false => self.source(stage, move |_| Polled::new(opener())),
        }
    }

    pub(super) fn gives_a_thread_to<S: Source<Time>, Time>(&self) -> bool {
        S::MAY_BLOCK && !self.lock().settings.mode.is_simulated()
    }
}

/// Gives a source a thread, and gives the logic that takes its records.
pub(super) fn pumped<S: Source<Time>, Time: 'static, F>(
    open: F,
    setup: &mut Setup<'_>,
) -> Intake<S::Item>
where
    F: FnOnce(usize, usize) -> Result<S, BoxError> + Send + 'static,
{
    let Place { subtask, subtasks } = setup.place;
    let feed = Feed::new(setup.batch_size(), true);
    let intake = Intake::new(Arc::new(FeedReader(feed.clone())), setup);
    setup.feeders.push(Box::new(move || pump(|| open(subtask, subtasks), &feed)));
    intake
}

/// A source that runs on a worker.
pub(super) struct Polled<F, S, Time> {
    open: Option<F>,
    source: Option<S>,
    marks: LegalMarks,
    time: PhantomData<fn() -> Time>,
}

impl<F, S, Time> Polled<F, S, Time> {
    pub(super) fn new(open: F) -> Self {
        Self { open: Some(open), source: None, marks: LegalMarks::new(), time: PhantomData }
    }

    #[cfg(feature = "checkpoints")]
    pub(super) fn source(&self) -> Option<&S> {
        self.source.as_ref()
    }
}

impl<F, S, Time: 'static> SourceLogic for Polled<F, S, Time>
where
    F: FnOnce(usize, usize) -> Result<S, BoxError> + Send + 'static,
    S: Source<Time>,
{
    type Record = S::Item;

    fn read(&mut self, out: &mut Batch<S::Item>, cx: &SourceContext<'_>) -> Result<Read, BoxError> {
        if let Some(open) = self.open.take() {
            self.source = Some(open(cx.place.subtask, cx.place.subtasks)?);
        }
        let Some(source) = &mut self.source else { return Ok(Read::Finished) };
        let mut start = 0;
        for end in cx.stretch_ends() {
            // Counting reads too bounds the call for a source whose reads emit nothing.
            for _ in mem::replace(&mut start, end)..end {
                if out.records().len() >= end {
                    break;
                }
                match source.read(&mut SourceOutput::new(out, &mut self.marks, cx.waker))? {
                    SourceStatus::More => {}
                    SourceStatus::Pending => return Ok(Read::Pending(None)),
                    SourceStatus::Finished => return Ok(Read::Finished),
                }
            }
        }
        Ok(Read::More)
    }

    fn stop(&mut self) {
        self.open = None;
        self.source = None;
    }
}
