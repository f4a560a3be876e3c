//! Sources that users write, and the two ways to run one.

use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};

use catchment_collect::engine::Parker;
use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, Context, Operator, Outlet, Progress};

use super::feed::{Fault, Feed, Intake, wake};
use super::output::{Marks, TimeKind, timestamps};
use crate::graph::Stage;
use crate::{DataStream, Environment, SourceOutput, Untimed};

/// One subtask of a source, for [`Environment::add_source`].
///
/// Implement `Source<Timed>` to set timestamps and watermarks. When the job wants no more, the
/// source is dropped.
pub trait Source<Time = Untimed>: Send + 'static {
    /// The type of the records.
    type Item: Send + 'static;

    /// Whether opening or reading may block. If so, each subtask gets a thread of its own, what a
    /// read emits goes on before the next read, and the job's outcome never waits for one. If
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
        self.run_source(Stage::new("add_source"), move || open.clone())
    }

    /// A stream from a source that is there already, and so has one subtask.
    pub(super) fn single_source<S: Source>(&self, stage: Stage, source: S) -> DataStream<S::Item> {
        let mut source = Some(source);
        self.run_source(stage.single(), move || {
            let source = source.take().expect("there is one subtask");
            |_, _| Ok(source)
        })
    }

    fn run_source<S, Time, F>(
        &self,
        stage: Stage,
        mut opener: impl FnMut() -> F + Send + 'static,
    ) -> DataStream<S::Item>
    where
        S: Source<Time>,
        Time: TimeKind,
        F: FnOnce(usize, usize) -> Result<S, BoxError> + Send + 'static,
    {
        let stage = stage.timestamps(timestamps::<Time>());
        let simulated = self.state().settings.mode.is_simulated();
        if !S::MAY_BLOCK || simulated {
            return self.source(stage, move |_| Polled {
                open: Some(opener()),
                source: None,
                marks: Marks::new(),
                time: PhantomData,
            });
        }
        self.source(stage, move |setup| {
            let (subtask, subtasks, open) = (setup.subtask, setup.subtasks, opener());
            let feed = Feed::new(setup.batch_size);
            let intake = Intake::new(feed.clone()).set_up(setup);
            setup.feeders.push(Box::new(move || {
                let pumped =
                    catch_unwind(AssertUnwindSafe(|| pump(|| open(subtask, subtasks), &feed)));
                feed.close(
                    pumped.map_or_else(|p| Some(Fault::Panic(p)), |r| r.err().map(Fault::Error)),
                );
            }));
            intake
        })
    }
}

/// The thread of a source that may block. It reads only when the feed has room, so that it is
/// never left holding a record.
fn pump<S: Source<Time>, Time>(
    open: impl FnOnce() -> Result<S, BoxError>,
    feed: &Feed<S::Item>,
) -> Result<(), BoxError> {
    let parker = Parker::new();
    let await_room = || loop {
        let mut state = feed.lock();
        if state.closed || (state.started && !state.is_full()) {
            return !state.closed;
        }
        state.wake_later(parker.waker());
        drop(state);
        if !parker.spin() {
            parker.park(None);
        }
    };
    if !await_room() {
        return Ok(());
    }

    let (mut source, mut batch, mut marks) = (open()?, Batch::new(), Marks::new());
    loop {
        let status = source.read(&mut SourceOutput::new(&mut batch, &mut marks, parker.waker()));
        let mut state = feed.lock();
        if state.closed {
            return Ok(());
        }
        let worker =
            if batch.is_empty() { None } else { state.send(|last, _| last.append(&mut batch)) };
        let mut must_ask = state.is_full();
        if matches!(status, Ok(SourceStatus::Pending)) {
            state.wake_later(parker.waker());
        }
        drop(state);
        wake(worker);
        match status? {
            SourceStatus::Finished => return Ok(()),
            SourceStatus::More => {}
            SourceStatus::Pending => {
                parker.park(None);
                // The feed's closing wakes it too.
                must_ask = true;
            }
        }
        if must_ask && !await_room() {
            return Ok(());
        }
    }
}

/// A source that runs on a worker.
struct Polled<F, S, Time> {
    open: Option<F>,
    source: Option<S>,
    marks: Marks,
    time: PhantomData<fn() -> Time>,
}

impl<F, S, Time> Operator<(), S::Item> for Polled<F, S, Time>
where
    F: FnOnce(usize, usize) -> Result<S, BoxError>,
    S: Source<Time>,
{
    fn process(
        &mut self,
        _: &mut Batch<()>,
        out: &mut Outlet<S::Item>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        if let Some(open) = self.open.take() {
            self.source = Some(open(cx.subtask, cx.subtasks)?);
        }
        let Some(source) = &mut self.source else { return Ok(Progress::Done) };
        // Counting reads too bounds the turn of a source whose reads emit nothing.
        for _ in 0..out.room() {
            match source.read(&mut SourceOutput::new(out.batch(), &mut self.marks, cx.waker))? {
                SourceStatus::More if out.is_full() => break,
                SourceStatus::More => {}
                SourceStatus::Pending => return Ok(Progress::Waiting),
                SourceStatus::Finished => return Ok(Progress::Done),
            }
        }
        Ok(Progress::Paused)
    }

    fn stop(&mut self) {
        (self.open, self.source) = (None, None);
    }
}
