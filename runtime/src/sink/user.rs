//! Sinks that users write.

use std::marker::PhantomData;
use std::vec::Drain;

use catchment_core::BoxError;

use crate::plan::Stage;
use crate::task::{SinkContext, SinkLogic};
use crate::{DataStream, DataStreamSink};

/// One subtask of a sink, for [`DataStream::add_sink`]. An error from any method fails the job.
///
/// If the job fails or is cancelled, the sink is dropped without a call to `finish`.
pub trait Sink<T>: Send + 'static {
    /// Writes a batch of one or more records.
    ///
    /// # Errors
    /// An error fails the job.
    fn write(&mut self, records: Drain<'_, T>) -> Result<(), BoxError>;

    /// Pushes out what `write` has buffered. It is called after a write as soon as the worker
    /// runs out of work, and about every millisecond while it does not.
    ///
    /// # Errors
    /// An error fails the job.
    fn flush(&mut self) -> Result<(), BoxError> {
        Ok(())
    }

    /// The stream has ended, and everything has been written and flushed.
    ///
    /// # Errors
    /// An error fails the job.
    fn finish(&mut self) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<T: Send + 'static> DataStream<T> {
    /// Ends the stream in a [`Sink`]. Each subtask calls `open(subtask, subtasks)` on its own
    /// thread when the job starts, so the sink need not be `Clone`. If it blocks, consider
    /// [`on_own_threads`](DataStreamSink::on_own_threads).
    ///
    /// ```
    /// # use catchment::{BoxError, Environment, Sink};
    /// use std::sync::mpsc::{Sender, channel};
    ///
    /// struct Total(u64, Sender<u64>);
    ///
    /// impl Sink<u64> for Total {
    ///     fn write(&mut self, records: std::vec::Drain<'_, u64>) -> Result<(), BoxError> {
    ///         self.0 += records.sum::<u64>();
    ///         Ok(())
    ///     }
    ///
    ///     fn finish(&mut self) -> Result<(), BoxError> {
    ///         Ok(self.1.send(self.0)?)
    ///     }
    /// }
    ///
    /// let (env, (sender, totals)) = (Environment::new(), channel());
    /// env.from_sequence(1..101).add_sink(move |_, _| Ok(Total(0, sender)));
    /// env.execute()?;
    /// assert_eq!(totals.recv()?, 5050);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[track_caller]
    #[doc(alias = "addSink")]
    pub fn add_sink<S, F>(self, open: F) -> DataStreamSink
    where
        S: Sink<T>,
        F: FnOnce(usize, usize) -> Result<S, BoxError> + Clone + Send + 'static,
    {
        self.end(Stage::new("add_sink"), move |_| Write {
            open: Some(open.clone()),
            sink: None,
            records: PhantomData,
        })
    }
}

struct Write<T, F, S> {
    open: Option<F>,
    sink: Option<S>,
    records: PhantomData<fn(T)>,
}

impl<T: Send + 'static, S, F> SinkLogic for Write<T, F, S>
where
    S: Sink<T>,
    F: FnOnce(usize, usize) -> Result<S, BoxError> + Send + 'static,
{
    type Record = T;

    fn write(&mut self, records: &mut Vec<T>, cx: &mut SinkContext<'_>) -> Result<(), BoxError> {
        if let Some(open) = self.open.take() {
            self.sink = Some(open(cx.place.subtask, cx.place.subtasks)?);
        }
        if let Some(sink) = self.sink.as_mut().filter(|_| !records.is_empty()) {
            sink.write(records.drain(..))?;
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), BoxError> {
        self.sink.as_mut().map_or(Ok(()), S::flush)
    }

    fn finish(&mut self) -> Result<(), BoxError> {
        self.sink.as_mut().map_or(Ok(()), |sink| sink.flush().and_then(|()| sink.finish()))
    }
}
