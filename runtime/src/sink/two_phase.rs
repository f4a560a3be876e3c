//! Sinks whose records count only once a checkpoint includes them.

use std::marker::PhantomData;

use catchment_core::BoxError;
use catchment_core::plumbing::encoding::{Decoder, encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::plan::{Keeps, Stage};
use crate::task::{SinkContext, SinkLogic};
use crate::{DataStream, DataStreamSink, Sink};

/// A [`Sink`] that shows each record exactly once, through crashes and across processes. It is for
/// [`DataStream::add_two_phase_sink`].
///
/// At each checkpoint it is asked to [`prepare`](Self::prepare), and once that is safely stored, to
/// [`commit`](Self::commit). It may be written to in between. When it is opened, it first commits the
/// transaction in the checkpoint once more, and then [`abort`](Self::abort)s all that came after it.
#[doc(alias = "TwoPhaseCommitSinkFunction", alias = "Committer")]
pub trait TwoPhaseSink<T>: Sink<T> {
    /// All that another process needs to commit what was prepared.
    type Transaction: Serialize + DeserializeOwned + Send + 'static;

    /// Sets aside what was written since the last call, which may be nothing. It must then outlive the
    /// process, elsewhere or in the transaction itself, and not yet show.
    ///
    /// # Errors
    /// An error fails the job.
    fn prepare(&mut self) -> Result<Self::Transaction, BoxError>;

    /// Makes a transaction show, for good. It may have been committed before, wholly or in part.
    ///
    /// # Errors
    /// An error fails the job. A restart tries again.
    fn commit(&mut self, transaction: Self::Transaction) -> Result<(), BoxError>;

    /// Drops what this subtask's earlier runs have written or prepared, and not committed.
    ///
    /// # Errors
    /// An error fails the job.
    fn abort(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<T: Send + 'static> DataStream<T> {
    /// Like [`add_sink`](Self::add_sink), for a [`TwoPhaseSink`]. In a job that resumes, it has as many
    /// subtasks as it had before. In a job without checkpoints, it commits once, at the end.
    #[track_caller]
    pub fn add_two_phase_sink<S, E, F>(self, open: F) -> DataStreamSink
    where
        S: TwoPhaseSink<T>,
        E: Into<BoxError>,
        F: FnOnce(usize, usize) -> Result<S, E> + Clone + Send + 'static,
    {
        let stage = Stage::new("add_two_phase_sink");
        self.two_phase_sink(stage, move |_, subtask, subtasks| open(subtask, subtasks))
    }

    /// `open` is first told whether the job has checkpoints.
    pub(super) fn two_phase_sink<S, E, F>(self, stage: Stage, open: F) -> DataStreamSink
    where
        S: TwoPhaseSink<T>,
        E: Into<BoxError>,
        F: FnOnce(bool, usize, usize) -> Result<S, E> + Clone + Send + 'static,
    {
        self.end(stage.keeps(Keeps::Transaction, None), move |setup| {
            let (open, has_checkpoints) =
                (open.clone(), setup.graph.nodes[setup.stage].stage.uid().is_some());
            let open = move |subtask, subtasks| {
                open(has_checkpoints, subtask, subtasks).map_err(Into::into)
            };
            TwoPhase {
                open: Some(open),
                sink: None,
                pending: None,
                has_checkpoints,
                records: PhantomData,
            }
        })
    }
}

struct TwoPhase<T, F, S: TwoPhaseSink<T>> {
    open: Option<F>,
    sink: Option<S>,
    /// What was prepared or restored, and is yet to be committed.
    pending: Option<S::Transaction>,
    has_checkpoints: bool,
    records: PhantomData<fn(T)>,
}

impl<T, F, S: TwoPhaseSink<T>> TwoPhase<T, F, S> {
    fn sink(&mut self) -> &mut S {
        self.sink.as_mut().expect("a sink is opened by its first write")
    }
}

impl<T: Send + 'static, S, F> SinkLogic for TwoPhase<T, F, S>
where
    S: TwoPhaseSink<T>,
    F: FnOnce(usize, usize) -> Result<S, BoxError> + Send + 'static,
{
    type Record = T;

    fn write(&mut self, records: &mut Vec<T>, cx: &mut SinkContext<'_>) -> Result<(), BoxError> {
        if let Some(open) = self.open.take() {
            self.sink = Some(open(cx.place.subtask, cx.place.subtasks)?);
            self.commit()?;
            self.sink().abort()?;
        }
        if records.is_empty() { Ok(()) } else { self.sink().write(records.drain(..)) }
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.sink().flush()
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        if !self.has_checkpoints {
            self.flush()?;
            self.pending = Some(self.sink().prepare()?);
            self.commit()?;
        }
        self.sink().finish()
    }

    fn prepare(&mut self) -> Result<Vec<u8>, BoxError> {
        let (transaction, mut bytes) = (self.sink().prepare()?, Vec::new());
        encode(self.pending.insert(transaction), &mut bytes)?;
        Ok(bytes)
    }

    fn commit(&mut self) -> Result<(), BoxError> {
        self.pending.take().map_or(Ok(()), |transaction| self.sink().commit(transaction))
    }

    fn resume(&mut self, transaction: &[u8]) -> Result<(), BoxError> {
        self.pending = Some(Decoder::new(transaction).decode()?);
        Ok(())
    }
}
