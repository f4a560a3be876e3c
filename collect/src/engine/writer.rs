//! Writing to an output: when it has room, when it grows, and when it gives up.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use super::queue::{Queue, State, wake_reader};
use super::{Job, remember};
use crate::{Buffering, CollectIter, JobError, Origin};

/// Opens an output of `job`.
pub fn output<T>(job: &Job, buffering: Buffering) -> (Writers<T>, CollectIter<T>) {
    let queue = Arc::new(Queue::new(buffering.bounds::<T>(), job.lifecycle().clone()));
    let writers = Writers { queue: queue.clone(), grace: Duration::from_secs(1) };
    (writers, CollectIter::new(queue, job.built_here()))
}

/// Makes the writers of one output. Make them all before any of them finishes.
pub struct Writers<T> {
    queue: Arc<Queue<T>>,
    grace: Duration,
}

impl<T> Writers<T> {
    /// Lets a full output grow as soon as somebody waits, however lately it was read. For engines
    /// whose runs must not depend on real time.
    pub fn ignore_recent_reads(&mut self) {
        self.grace = Duration::ZERO;
    }

    /// Makes the reader wait for the whole job before it ends, and report the job's failure even
    /// if its own stream finished.
    pub fn end_with_job(&mut self) {
        self.queue.state.lock().ends_with_job = true;
    }

    /// One more writer. `origin` names the output in errors.
    pub fn writer(&self, origin: Origin) -> Writer<T> {
        *self.queue.state.lock().writers.get_or_insert(0) += 1;
        Writer { queue: self.queue.clone(), grace: self.grace, origin, finished: false }
    }
}

/// One subtask's end of an output. The stream has finished when all its writers have.
pub struct Writer<T> {
    queue: Arc<Queue<T>>,
    /// How long after a read the output counts as being read.
    grace: Duration,
    origin: Origin,
    finished: bool,
}

impl<T> Writer<T> {
    /// Moves `records` to the reader, usually by swapping in an emptied buffer. If the output is
    /// closed they are dropped, and if it has gone unread for too long the job fails.
    ///
    /// `Pending` leaves those that do not fit. Call again when `worker` is woken and, while the
    /// job [is awaited](super::Lifecycle::is_awaited), every few hundredths of a second.
    pub fn poll_write(&mut self, records: &mut Vec<T>, worker: &Waker) -> Poll<()> {
        if records.is_empty() {
            return Poll::Ready(());
        }
        let mut state = self.queue.state.lock();
        if self.is_closed() {
            drop(state);
            records.clear();
            return Poll::Ready(());
        }
        let Some(room) = self.room(&mut state, records.len(), worker) else {
            drop(state);
            let (limit, patience) = (self.queue.bounds.limit, self.queue.bounds.patience);
            let output = self.origin.clone();
            self.queue.lifecycle.fail(JobError::Unread { output, limit, patience });
            return Poll::Pending;
        };

        if room < records.len() {
            remember(&mut state.stalled, worker);
        }
        if room > 0 {
            state.put(records, room.min(records.len()));
            state.overdue = None;
            wake_reader(state);
        }
        if records.is_empty() { Poll::Ready(()) } else { Poll::Pending }
    }

    /// How many records the output takes now, or `None` if its patience is used up.
    fn room(&self, state: &mut State<T>, wanted: usize, worker: &Waker) -> Option<usize> {
        let Queue { bounds, lifecycle, .. } = &*self.queue;
        let room = bounds.capacity.saturating_sub(state.len);
        // An empty output has no reason to grow: whoever waits may well be its own reader.
        if room >= wanted || (state.len == 0 && !lifecycle.is_halted()) {
            return Some(room);
        }
        let now = Instant::now();
        let unread = self.queue.is_unread(state, now, self.grace);
        // A halted job is writing the last records from before its failure, and will not retry.
        if !(lifecycle.is_awaited(worker) && unread || lifecycle.is_halted()) {
            state.overdue = None;
            return Some(room);
        }
        let room = bounds.limit.saturating_sub(state.len);
        (room > 0 || now - *state.overdue.get_or_insert(now) < bounds.patience).then_some(room)
    }

    /// Whether the reader wants no more.
    pub fn is_closed(&self) -> bool {
        self.queue.is_closed()
    }

    /// Declares that this writer has written all its records.
    pub fn finish(&mut self) {
        if !std::mem::replace(&mut self.finished, true) {
            let mut state = self.queue.state.lock();
            state.writers = state.writers.map(|writers| writers - 1);
            if state.writers == Some(0) {
                wake_reader(state);
            }
        }
    }
}

impl<T> fmt::Debug for Writers<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writers").finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Writer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").field("origin", &self.origin).finish_non_exhaustive()
    }
}
