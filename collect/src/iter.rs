//! The live iterator over one stream of a job.

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;
use std::{fmt, mem};

use crate::engine::queue::Queue;
use crate::engine::{Blocked, Job, Parker};
use crate::{CollectError, JobError, JobStatus};

/// The records of one stream, as the job produces them.
///
/// It yields every record, then ends if the stream finished, or yields one error and ends if the
/// job failed or was cancelled first. `next` blocks while there is nothing to read. Records from
/// one subtask keep their order, and outlive the job.
///
/// A job's outputs can be read in any order, from any threads; [`Buffering`](crate::Buffering)
/// says what they hold meanwhile. Dropping one tells the job that it wants no more, and leaves the
/// others whole. With the `futures` feature it is also a `Stream`.
#[must_use = "an output that is dropped is closed, and collects nothing"]
#[doc(alias = "CloseableIterator")]
pub struct CollectIter<T> {
    /// Records taken from the queue and not yet handed out.
    pub(crate) held: VecDeque<T>,
    pub(crate) queue: Arc<Queue<T>>,
    pub(crate) job: Job,
    parker: Parker,
    reported: Reported,
}

/// Which error the iterator has just yielded, so that the next item is the end.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reported {
    Nothing,
    /// One that the caller can put right, by starting or feeding the job.
    Passing,
    Final,
}

impl<T> CollectIter<T> {
    pub(crate) fn new(queue: Arc<Queue<T>>, job: Job) -> Self {
        let (held, parker) = (VecDeque::new(), Parker::new());
        Self { held, queue, job, parker, reported: Reported::Nothing }
    }

    /// Reads to the end of the stream. Prefer it to `count` or `flatten`, which hide a failure.
    ///
    /// # Errors
    /// If the stream does not finish. The records before the error can then still be read.
    pub fn try_to_vec(&mut self) -> Result<Vec<T>, CollectError> {
        while self.fill(None).map_err(|blocked| self.job.read_error(blocked))?? {}
        Ok(mem::take(&mut self.held).into())
    }

    /// Takes the records that have arrived, without waiting for more. It does no work for an
    /// inline or simulated job, so call the job's `barrier` or `step` first.
    ///
    /// # Errors
    /// If there are none, and the job has not started or went wrong before the stream finished.
    pub fn try_drain(&mut self) -> Result<Vec<T>, CollectError> {
        // Count first, or a fast job could keep this loop going for ever.
        let wanted = self.held.len() + self.queue.len();
        loop {
            match self.queue.poll_take(&mut self.held, None) {
                Poll::Ready(Ok(true)) if self.held.len() < wanted => continue,
                _ if !self.held.is_empty() => {}
                Poll::Ready(Err(error)) => return Err(error.into()),
                _ if self.job_status() == JobStatus::Created => {
                    return Err(CollectError::NotStarted);
                }
                _ => {}
            }
            return Ok(mem::take(&mut self.held).into());
        }
    }

    /// Drops the unread records and ends the iterator. Operators that fed only this output stop.
    pub fn close(&mut self) {
        self.queue.close();
        self.held = VecDeque::new();
    }

    /// Where the job stands.
    pub fn job_status(&self) -> JobStatus {
        self.job.lifecycle().status()
    }

    /// Waits for more records and adds them to `held`. `false` means that the stream has finished.
    pub(crate) fn fill(&mut self, timeout: Option<Duration>) -> Result<Filled, Blocked> {
        let Self { held, queue, job, parker, .. } = self;
        let filled = job.block_on(parker, timeout, |waker| queue.poll_take(held, Some(waker)));
        if filled.is_err() {
            queue.stop_waiting();
        }
        filled
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        let record = self.held.pop_front()?;
        self.queue.note_read(self.held.len());
        Some(record)
    }

    #[cold]
    fn next_batch(&mut self) -> Option<Result<T, CollectError>> {
        if self.reported == Reported::Final {
            return None;
        }
        let filled = self.fill(None);
        self.item_after(filled)
    }

    fn item_after(&mut self, filled: Result<Filled, Blocked>) -> Option<Result<T, CollectError>> {
        let earlier = mem::replace(&mut self.reported, Reported::Nothing);
        let (error, reported) = match filled {
            Ok(Ok(_)) => return self.pop().map(Ok),
            Ok(Err(error)) => (error.into(), Reported::Final),
            Err(_) if earlier == Reported::Passing => return None,
            Err(blocked) => (self.job.read_error(blocked), Reported::Passing),
        };
        self.reported = reported;
        Some(Err(error))
    }
}

/// Whether more records came, or else how the stream ended.
pub(crate) type Filled = Result<bool, JobError>;

impl<T> Iterator for CollectIter<T> {
    type Item = Result<T, CollectError>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        match self.pop() {
            Some(record) => Some(Ok(record)),
            None => self.next_batch(),
        }
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.held.len(), None)
    }
}

/// Cancel-safe: a record leaves the output only in a `Ready`.
#[cfg(feature = "futures")]
impl<T> futures_core::Stream for CollectIter<T> {
    type Item = Result<T, CollectError>;

    #[inline]
    fn poll_next(
        self: std::pin::Pin<&mut Self>,
        cx: &mut std::task::Context<'_>,
    ) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        match this.pop() {
            Some(record) => return Poll::Ready(Some(Ok(record))),
            None if this.reported == Reported::Final => return Poll::Ready(None),
            None => {}
        }
        let Self { held, queue, job, .. } = this;
        let filled = job.poll(cx.waker(), |waker| queue.poll_take(held, Some(waker)));
        filled.map(|filled| this.item_after(filled))
    }
}

/// Records are never pinned.
impl<T> Unpin for CollectIter<T> {}

impl<T> Drop for CollectIter<T> {
    fn drop(&mut self) {
        self.queue.close();
    }
}

impl<T> fmt::Debug for CollectIter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CollectIter").field("job", &self.job_status()).finish_non_exhaustive()
    }
}
