//! The live iterator over one stream of a job.

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::{fmt, mem, vec};

use crate::engine::buffer::{Buffer, unload};
use crate::engine::demand::Position;
use crate::engine::party::Party;
use crate::engine::queue::{Queue, Request};
use crate::engine::sync::Instant;
use crate::engine::{Cost, JobRef};
use crate::{CollectError, JobError, JobStatus};

/// The records of one stream, as the job produces them.
///
/// It yields every record, then ends if the stream finished, or yields one error and ends if the
/// job failed or was cancelled first, or dropped late records on the way to it. `next` blocks while there is nothing to read. Records from
/// one subtask keep their order, and outlive the job.
///
/// A job's outputs can be read in any order, from any threads; [`Buffering`](crate::Buffering)
/// says what they hold meanwhile. Dropping one tells the job that it wants no more, and leaves the
/// others whole. With the `futures` feature it is also a `Stream`.
#[must_use = "an output that is dropped is closed, and collects nothing"]
#[doc(alias = "CloseableIterator")]
pub struct CollectIter<T> {
    /// Records taken from the queue and not yet handed out. A `VecDeque` would cost twice as much to
    /// read, for wrapping its index round.
    pub(crate) held: vec::IntoIter<T>,
    /// Kept here so that reading need not ask for `T: 'static`.
    unload: fn(&mut dyn Buffer, &mut vec::IntoIter<T>),
    pub(crate) queue: Arc<Queue>,
    pub(crate) job: JobRef,
    /// It is kept at `taken - held.len()`, which every read changes.
    position: Arc<Position>,
    /// The records and the batches that have been taken from the queue.
    taken: usize,
    /// When the last batch was taken, and its length, until the reader comes for the next.
    last_batch: Option<(Instant, usize)>,
    #[cfg(feature = "futures")]
    yield_budget: crate::engine::YieldBudget,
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
    pub(crate) fn new(queue: Arc<Queue>, job: JobRef) -> Self
    where
        T: 'static,
    {
        Self {
            held: vec::IntoIter::default(),
            unload,
            position: queue.position.clone(),
            queue,
            job,
            taken: 0,
            last_batch: None,
            #[cfg(feature = "futures")]
            yield_budget: Default::default(),
            reported: Reported::Nothing,
        }
    }

    /// Reads to the end of the stream. Prefer it to `count` or `flatten`, which hide a failure.
    ///
    /// # Errors
    /// If the stream does not finish. The records before the error can then still be read.
    pub fn try_to_vec(&mut self) -> Result<Vec<T>, CollectError> {
        while self.fill()?? {}
        Ok(mem::take(&mut self.held).collect())
    }

    /// Takes the records that have arrived, without waiting for more. It does no work for an
    /// inline or simulated job, so call the job's `barrier` or `step` first.
    ///
    /// # Errors
    /// If there are none, and the job has not started or went wrong before the stream finished.
    /// Or if another output has gone [unread](JobError::Unread) while this one was polled in vain.
    pub fn try_drain(&mut self) -> Result<Vec<T>, CollectError> {
        // Count first, or a fast job could keep this loop going for ever.
        let wanted = self.held.len() + self.queue.len();
        let reader = Party::this_thread();
        loop {
            match self.poll_take(&reader, None) {
                Poll::Ready(Ok(true)) if self.held.len() < wanted => continue,
                _ if !self.held.as_slice().is_empty() => {}
                Poll::Ready(Err(error)) => return Err(error.into()),
                _ if self.job.outcome().status() == JobStatus::Created => {
                    return Err(CollectError::NotStarted);
                }
                Poll::Pending => self.job.outcome().check_poll()?,
                _ => {}
            }
            return Ok(mem::take(&mut self.held).collect());
        }
    }

    /// Drops the unread records and ends the iterator. Operators that fed only this output stop.
    pub fn close(&mut self) {
        self.queue.close();
        self.held = vec::IntoIter::default();
    }

    /// Where the job stands. Asking again and again counts as its reader's waiting on the job.
    pub fn job_status(&self) -> JobStatus {
        self.queue.note_holder();
        self.job.outcome().poll_status()
    }

    /// Waits for more records and adds them to `held`. The outer error is one that the caller can
    /// put right, by starting or feeding the job.
    fn fill(&mut self) -> Result<Filled, CollectError> {
        let job = self.job.clone();
        let filled = wait(job, &mut |reader, waker| self.poll_take(reader, Some(waker)));
        if filled.is_err() {
            self.queue.stop_waiting();
        }
        filled
    }

    /// Adds the next batch to `held`, and tells the queue what the last one cost.
    pub(crate) fn poll_take(&mut self, reader: &Party, waker: Option<&Waker>) -> Poll<Filled> {
        let measured = self.last_batch.take().map(|(taken, len)| Cost::of(len, taken.elapsed()));
        // The time between two polls says nothing about the records.
        let cost = if waker.is_some() { measured } else { Some(Cost::ZERO) };
        let before = self.held.len();
        let request = Request { reader, waker, cost, holds_none: before == 0 };
        let filled =
            self.queue.poll_take(&mut |batch| (self.unload)(batch, &mut self.held), request);
        if let len @ 1.. = self.held.len() - before {
            self.taken = self.taken.wrapping_add(len + 1);
            self.position.set(self.taken.wrapping_sub(self.held.len()));
            let is_timed = waker.is_some() && self.queue.is_real_time();
            self.last_batch = is_timed.then(|| (Instant::now(), len));
        }
        filled
    }

    #[inline]
    fn pop(&mut self) -> Option<T> {
        let record = self.held.next()?;
        self.position.set(self.taken.wrapping_sub(self.held.len()));
        Some(record)
    }

    #[cold]
    fn next_batch(&mut self) -> Option<Result<T, CollectError>> {
        if self.reported == Reported::Final {
            return None;
        }
        let filled = self.fill();
        self.item_after(filled)
    }

    fn item_after(
        &mut self,
        filled: Result<Filled, CollectError>,
    ) -> Option<Result<T, CollectError>> {
        let earlier = mem::replace(&mut self.reported, Reported::Nothing);
        let (error, reported) = match filled {
            Ok(Ok(_)) => return self.pop().map(Ok),
            Ok(Err(error)) => (error.into(), Reported::Final),
            Err(_) if earlier == Reported::Passing => return None,
            Err(error) => (error, Reported::Passing),
        };
        self.reported = reported;
        Some(Err(error))
    }
}

/// The job that `output` belongs to.
pub fn job_of<T>(output: &CollectIter<T>) -> &JobRef {
    &output.job
}

/// Whether more records came, or else how the stream ended.
pub(crate) type Filled = Result<bool, JobError>;

/// Blocks this thread until `poll` is ready. It is apart so that it is compiled only once.
fn wait(
    job: JobRef,
    poll: &mut dyn FnMut(&Party, &Waker) -> Poll<Filled>,
) -> Result<Filled, CollectError> {
    let reader = Party::this_thread();
    Ok(job
        .block_on(None, |waker| poll(&reader, waker))?
        .expect("an endless wait does not time out"))
}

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

    /// Goes through each batch in a loop of its own, which keeps its state in registers.
    #[inline]
    fn fold<B, F: FnMut(B, Self::Item) -> B>(mut self, mut folded: B, mut f: F) -> B {
        while let Some(first) = self.next() {
            folded = f(folded, first);
            let (position, mut read) = (&*self.position, self.taken.wrapping_sub(self.held.len()));
            for record in &mut self.held {
                read = read.wrapping_add(1);
                position.set(read);
                folded = f(folded, Ok(record));
            }
        }
        folded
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
        std::task::ready!(this.yield_budget.poll(cx));
        match this.pop() {
            Some(record) => return Poll::Ready(Some(Ok(record))),
            None if this.reported == Reported::Final => return Poll::Ready(None),
            None => {}
        }
        let reader = Party::task(cx.waker());
        let filled =
            this.job.clone().poll(cx.waker(), |waker| this.poll_take(&reader, Some(waker)));
        if filled.is_pending() {
            this.yield_budget = Default::default();
        }
        filled.map(|filled| this.item_after(filled.map_err(Into::into)))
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
        f.debug_struct("CollectIter")
            .field("job", &self.job.outcome().status())
            .finish_non_exhaustive()
    }
}
