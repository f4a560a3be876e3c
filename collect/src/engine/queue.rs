//! The batches between an output's writers and its reader. Each side locks once per batch.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::lifecycle::wake_listed;
use super::{Lifecycle, Waiter};
use crate::JobError;
use crate::buffering::Bounds;
use crate::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use crate::sync::{Mutex, MutexGuard};

/// How many emptied buffers are kept for the writers.
const SPARES: usize = 64;

pub(crate) struct Queue<T> {
    pub(super) state: Mutex<State<T>>,
    pub(super) bounds: Bounds,
    pub(super) lifecycle: Arc<Lifecycle>,
    closed: AtomicBool,
    /// How much of its batch the reader has left. It shows writers that a slow reader is alive.
    in_hand: CachePadded<AtomicUsize>,
}

pub(super) struct State<T> {
    batches: VecDeque<Vec<T>>,
    /// The records in `batches`.
    pub(super) len: usize,
    spares: Vec<Vec<T>>,
    /// Writers that have not finished. `None` until the first is made.
    pub(super) writers: Option<usize>,
    pub(super) ends_with_job: bool,
    /// Writers that wait for room.
    pub(super) stalled: Vec<Waker>,
    /// The reader, while it waits. The first writer with news ends the wait.
    reader: Option<(Waker, Waiter)>,
    batches_taken: usize,
    /// How far the reader was when a writer last saw it move, and when that was.
    last_read: Option<((usize, usize), Instant)>,
    /// Since when the output has been at its limit, unread and in somebody's way.
    pub(super) overdue: Option<Instant>,
}

impl<T> Queue<T> {
    pub(super) fn new(bounds: Bounds, lifecycle: Arc<Lifecycle>) -> Self {
        let state = State {
            batches: VecDeque::new(),
            len: 0,
            spares: Vec::new(),
            writers: None,
            ends_with_job: false,
            stalled: Vec::new(),
            reader: None,
            batches_taken: 0,
            last_read: None,
            overdue: None,
        };
        let (closed, in_hand) = Default::default();
        Self { state: Mutex::new(state), bounds, lifecycle, closed, in_hand }
    }

    /// Moves the next batch to the end of `held`, or says that the stream has finished (`false`).
    /// If there is neither, `waker` is woken when there is, and waits on the job until then.
    pub(crate) fn poll_take(
        &self,
        held: &mut VecDeque<T>,
        waker: Option<&Waker>,
    ) -> Poll<Result<bool, JobError>> {
        let mut state = self.state.lock();
        let Some(mut batch) = state.batches.pop_front() else {
            return self.poll_end(state, waker).map_ok(|()| false);
        };

        state.len -= batch.len();
        state.batches_taken = state.batches_taken.wrapping_add(1);
        if held.is_empty() {
            batch = mem::replace(held, batch.into()).into();
        } else {
            drop(state);
            held.extend(batch.drain(..));
            state = self.state.lock();
        }
        if state.spares.len() < SPARES {
            state.spares.push(batch);
        }
        // Waking writers only at half capacity lets them work in long stretches.
        if state.len <= self.bounds.capacity / 2 {
            wake_listed(&self.state, state, |state| &mut state.stalled);
        }
        Poll::Ready(Ok(true))
    }

    /// How the stream ended. `state` is empty and stays locked, so that no record can slip in
    /// between finding none and finding the end.
    fn poll_end(
        &self,
        mut state: MutexGuard<'_, State<T>>,
        waker: Option<&Waker>,
    ) -> Poll<Result<(), JobError>> {
        let same = waker.and_then(|waker| state.reader.take_if(|(own, _)| own.will_wake(waker)));
        let is_new = waker.is_some() && same.is_none();
        let mut reader = same
            .or_else(|| waker.map(|waker| (waker.clone(), self.lifecycle.enlist(waker, false))));
        let end = match state.writers {
            _ if self.is_closed() => Some(Ok(())),
            Some(0) if state.ends_with_job => self.lifecycle.outcome(),
            Some(0) => Some(Ok(())),
            _ => self.lifecycle.error().map(Err),
        };
        if end.is_some() {
            (state.spares, reader) = (Vec::new(), None);
        }
        let _earlier = mem::replace(&mut state.reader, reader);
        drop(state);
        if is_new && end.is_none() {
            self.lifecycle.wake_stalled();
        }
        end.map_or(Poll::Pending, Poll::Ready)
    }

    /// How many records are queued.
    pub(crate) fn len(&self) -> usize {
        self.state.lock().len
    }

    /// Ends a wait that the reader has given up.
    pub(crate) fn stop_waiting(&self) {
        let _reader = self.state.lock().reader.take();
    }

    /// Notes that the reader has taken a record, and has `left` in hand.
    #[inline]
    pub(crate) fn note_read(&self, left: usize) {
        // Relaxed: writers only look for a change, and guard no data by it.
        self.in_hand.store(left, Ordering::Relaxed);
    }

    /// Whether nobody has read the output, or not for `grace`.
    pub(super) fn is_unread(&self, state: &mut State<T>, now: Instant, grace: Duration) -> bool {
        // Relaxed: see `note_read`.
        let position = (state.batches_taken, self.in_hand.load(Ordering::Relaxed));
        match state.last_read {
            _ if position == (0, 0) => true,
            Some((known, since)) if known == position => now - since >= grace,
            _ => {
                (state.last_read, state.overdue) = (Some((position, now)), None);
                grace.is_zero()
            }
        }
    }

    /// Drops what is queued, and tells the job that no more is wanted.
    pub(crate) fn close(&self) {
        let mut state = self.state.lock();
        // Relaxed: writers that hold the lock are ordered by it, and the others are woken below.
        self.closed.store(true, Ordering::Relaxed);
        let writing = state.writers != Some(0);
        let _dropped = (mem::take(&mut state.batches), mem::take(&mut state.spares));
        let _reader = state.reader.take();
        state.len = 0;
        drop(state);
        if writing {
            self.lifecycle.wake_workers();
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        // Relaxed: see `close`.
        self.closed.load(Ordering::Relaxed)
    }
}

impl<T> State<T> {
    /// Queues the first `count` of `records`.
    pub(super) fn put(&mut self, records: &mut Vec<T>, count: usize) {
        self.len += count;
        match self.batches.back_mut() {
            // Small batches share a buffer, or a queue of them would be mostly empty space.
            Some(last) if last.capacity() - last.len() >= count => {
                last.extend(records.drain(..count))
            }
            _ => {
                let mut batch = self.spares.pop().unwrap_or_default();
                if count == records.len() {
                    mem::swap(&mut batch, records);
                } else {
                    batch.reserve(records.len());
                    batch.extend(records.drain(..count));
                }
                self.batches.push_back(batch);
            }
        }
    }
}

/// Unlocks the queue, and ends the reader's wait if it is in one.
pub(super) fn wake_reader<T>(mut state: MutexGuard<'_, State<T>>) {
    let reader = state.reader.take();
    drop(state);
    if let Some((waker, waiter)) = reader {
        drop(waiter);
        waker.wake();
    }
}
