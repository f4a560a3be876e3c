//! The bounded queue between one sending and one receiving subtask.

use std::mem;
use std::task::Waker;

use catchment_core::plumbing::Batch;
use crossbeam_queue::ArrayQueue;
use crossbeam_utils::atomic::AtomicCell;

/// Full batches go one way and their emptied buffers come back, so a steady job allocates nothing.
pub(crate) struct Channel<T> {
    /// Each batch with the timestamp of the records at its end that were sent without one.
    full: ArrayQueue<(Batch<T>, Option<i64>)>,
    emptied: ArrayQueue<Batch<T>>,
    ended: AtomicCell<bool>,
    closed: AtomicCell<bool>,
    /// The sender's and the receiver's, unless they are one worker.
    wakers: Option<[Waker; 2]>,
}

const SENDER: usize = 0;
const RECEIVER: usize = 1;

pub(super) enum Received {
    Batch,
    Nothing,
    End,
}

impl<T> Channel<T> {
    pub(crate) fn new(capacity: usize, wakers: Option<[Waker; 2]>) -> Self {
        let (full, emptied) = (ArrayQueue::new(capacity), ArrayQueue::new(capacity + 2));
        Self { full, emptied, ended: false.into(), closed: false.into(), wakers }
    }

    /// Swaps `batch` for an empty one, unless the queue is full.
    pub(super) fn send(&self, batch: &mut Batch<T>, shared_time: Option<i64>) -> bool {
        match self.full.push((mem::take(batch), shared_time)) {
            Ok(()) => {
                self.wake(RECEIVER);
                *batch = self.emptied.pop().unwrap_or_default();
                true
            }
            Err((refused, _)) => {
                *batch = refused;
                false
            }
        }
    }

    /// Swaps the empty `batch` for the next one.
    pub(super) fn receive(&self, batch: &mut Batch<T>) -> Received {
        // Read first: if it is set, every batch is in the queue already.
        let ended = self.ended.load();
        // `is_empty` spares an idle channel the fence in `pop`.
        let Some((next, shared_time)) = (!self.full.is_empty()).then(|| self.full.pop()).flatten()
        else {
            return if ended { Received::End } else { Received::Nothing };
        };
        let _surplus = self.emptied.push(mem::replace(batch, next));
        self.wake(SENDER);
        shared_time.into_iter().for_each(|time| batch.stamp_rest(time));
        Received::Batch
    }

    /// The sender has sent everything.
    pub(super) fn end(&self) {
        self.ended.store(true);
        self.wake(RECEIVER);
    }

    /// The receiver wants no more.
    pub(super) fn close(&self) {
        self.closed.store(true);
        self.wake(SENDER);
    }

    pub(super) fn is_closed(&self) -> bool {
        self.closed.load()
    }

    fn wake(&self, end: usize) {
        if let Some(wakers) = &self.wakers {
            wakers[end].wake_by_ref();
        }
    }
}

/// The queue alone would leak the other batches if dropping a record panicked.
impl<T> Drop for Channel<T> {
    fn drop(&mut self) {
        while self.full.pop().is_some() {}
    }
}
