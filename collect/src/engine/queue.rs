//! The batches between an output's writers and its reader. Each side locks once per batch.

use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};

use super::buffer::Buffer;
use super::demand::Position;
use super::party::{Goal, Party, Waiter};
use super::step::GrowthStep;
use super::sync::atomic::{AtomicBool, Ordering};
use super::sync::{Mutex, MutexGuard};
use super::{BatchQueue, Cost, Outcome, Wait, WakeList};
use crate::JobError;
use crate::buffering::Bounds;

/// How many emptied buffers are kept for the writers.
const SPARES: usize = 64;

/// Says why a stream that has finished is not whole.
pub type Verdict = Box<dyn Fn() -> Option<JobError> + Send>;

pub(crate) struct Queue {
    pub(super) contents: Mutex<Contents>,
    pub(crate) bounds: Bounds,
    pub(super) outcome: Arc<Outcome>,
    /// Its index in the job's `Demand`.
    pub(super) index: usize,
    pub(crate) position: Arc<Position>,
    /// The writers that wait for room.
    pub(super) stalled: WakeList,
    /// All the writers, to be told when the output is closed.
    pub(super) writers: WakeList,
    closed: AtomicBool,
}

pub(super) struct Contents {
    batches: BatchQueue<Box<dyn Buffer>>,
    /// The records in `batches`.
    pub(super) len: usize,
    /// How many records make it full, as a writer last worked it out.
    pub(super) capacity: usize,
    /// Its share of the job's `Growth`.
    charged_bytes: usize,
    /// The latest step of modest growth, which the writers share.
    pub(super) step: Option<GrowthStep>,
    /// What a record costs the reader.
    pub(super) reader_cost: Cost,
    /// Who read it last.
    reader: Option<Party>,
    /// The reader, while it waits. The first writer with news ends the wait.
    waiting_reader: Option<Wait>,
    /// How many writers have not finished. `None` until they are made.
    pub(super) unfinished: Option<usize>,
    ends_with_job: bool,
    verdict: Option<Verdict>,
}

/// One try to read an output.
#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) reader: &'a Party,
    /// If there is nothing to read, it is woken when there is, and waits on the job until then.
    pub(crate) waker: Option<&'a Waker>,
    /// What the last records cost the reader, if that is known.
    pub(crate) cost: Option<Cost>,
    /// Whether the reader holds no records, and so takes a batch without copying it.
    pub(crate) holds_none: bool,
}

impl Queue {
    pub(super) fn new(bounds: Bounds, outcome: Arc<Outcome>) -> Self {
        let contents = Contents {
            batches: BatchQueue::new(SPARES),
            len: 0,
            capacity: 0,
            charged_bytes: 0,
            step: None,
            reader_cost: Cost::ZERO,
            reader: None,
            waiting_reader: None,
            unfinished: None,
            ends_with_job: false,
            verdict: None,
        };
        let position = Arc::<Position>::default();
        Self {
            contents: Mutex::new(contents),
            bounds,
            index: outcome.demand.add_output(position.clone()),
            position,
            outcome,
            stalled: WakeList::default(),
            writers: WakeList::default(),
            closed: AtomicBool::new(false),
        }
    }

    pub(super) fn end_with_job(&self) {
        self.contents.lock().ends_with_job = true;
    }

    pub(super) fn set_verdict(&self, verdict: Verdict) {
        self.contents.lock().verdict = Some(verdict);
    }

    fn set_reader(&self, contents: &mut Contents, reader: &Party) {
        if !contents.reader.as_ref().is_some_and(|known| known.is(reader)) {
            contents.reader = Some(reader.clone());
            self.outcome.demand.set_reader(self.index, reader.clone());
        }
    }

    /// The calling thread has the output in hand, so a thread that read it earlier has passed it on.
    /// A task may only have moved.
    pub(crate) fn note_holder(&self) {
        let mut contents = self.contents.lock();
        if contents.reader.as_ref().is_some_and(|reader| !reader.is_task()) {
            self.set_reader(&mut contents, &Party::this_thread());
        }
    }

    /// Has `unload` empty the next batch, or says that the stream has finished (`false`).
    pub(crate) fn poll_take(
        &self,
        unload: &mut dyn FnMut(&mut dyn Buffer),
        request: Request<'_>,
    ) -> Poll<Result<bool, JobError>> {
        let mut contents = self.contents.lock();
        contents.reader_cost = request.cost.unwrap_or(contents.reader_cost);
        self.set_reader(&mut contents, request.reader);
        let Some(mut batch) = contents.batches.full.pop_front() else {
            return self.poll_end(contents, request).map_ok(|()| false);
        };

        contents.len -= batch.len();
        if contents.charged_bytes > 0 {
            self.charge(&mut contents);
        }
        if request.holds_none {
            unload(&mut *batch);
        } else {
            drop(contents);
            unload(&mut *batch);
            contents = self.contents.lock();
        }
        if batch.capacity() <= self.bounds.max_capacity.saturating_mul(2) {
            contents.batches.recycle(batch);
        }
        // Waking writers only at half capacity lets them work in long stretches.
        if contents.len <= contents.capacity / 2 {
            drop(contents);
            self.stalled.wake_all();
        }
        Poll::Ready(Ok(true))
    }

    /// How the stream ended. `contents` is empty and stays locked, so that no record can slip in
    /// between finding none and finding the end.
    fn poll_end(
        &self,
        mut contents: MutexGuard<'_, Contents>,
        request: Request<'_>,
    ) -> Poll<Result<(), JobError>> {
        let mut earlier = None;
        let is_news = match (&mut contents.waiting_reader, request.waker) {
            (Some(wait), Some(waker)) if wait.is_of(waker) => wait.renew(waker),
            (known, waker) => {
                let waiter = || Waiter::new(request.reader.clone(), Goal::Records);
                let wait = waker.map(|waker| self.outcome.enlist(waker, waiter()));
                earlier = mem::replace(known, wait);
                waker.is_some()
            }
        };
        let end = match contents.unfinished {
            _ if self.is_closed() => Some(Ok(())),
            Some(0) if contents.ends_with_job => self.outcome.result(),
            Some(0) => Some(self.judge(&contents)),
            _ => self.outcome.error().map(Err),
        };
        let ended_wait = contents.waiting_reader.take_if(|_| end.is_some());
        if end.is_some() {
            drop(contents.batches.take_all());
        }
        drop(contents);
        drop((earlier, ended_wait));
        if is_news && end.is_none() {
            self.outcome.demand.stalled.wake_all();
        }
        end.map_or(Poll::Pending, Poll::Ready)
    }

    /// Whether a stream that has finished is whole.
    fn judge(&self, contents: &Contents) -> Result<(), JobError> {
        let Some(loss) = contents.verdict.as_ref().and_then(|verdict| verdict()) else {
            return Ok(());
        };
        self.outcome.note_told();
        Err(loss)
    }

    /// Tells the job how much the output holds beyond its capacity.
    pub(super) fn charge(&self, contents: &mut Contents) {
        let bytes = contents.len.saturating_sub(contents.capacity) * self.bounds.record_bytes;
        let before = mem::replace(&mut contents.charged_bytes, bytes);
        self.outcome.growth.charge(before, bytes, self.bounds.owns_heap);
    }

    /// How many records are queued.
    pub(crate) fn len(&self) -> usize {
        self.contents.lock().len
    }

    /// Whether the reader should measure what its records cost it.
    pub(crate) fn is_real_time(&self) -> bool {
        self.bounds.is_real_time
    }

    /// Ends a wait that the reader has given up.
    pub(crate) fn stop_waiting(&self) {
        let _reader = self.contents.lock().waiting_reader.take();
    }

    /// Drops what is queued, and tells the writers that no more is wanted.
    pub(crate) fn close(&self) {
        let mut contents = self.contents.lock();
        // Relaxed: writers that hold the lock are ordered by it, and the others are woken below.
        self.closed.store(true, Ordering::Relaxed);
        let _dropped = contents.batches.take_all();
        let _reader = contents.waiting_reader.take();
        contents.len = 0;
        self.position.set(self.position.get().wrapping_add(1));
        if contents.charged_bytes > 0 {
            self.charge(&mut contents);
        }
        drop(contents);
        self.writers.wake_all();
    }

    pub(crate) fn is_closed(&self) -> bool {
        // Relaxed: see `close`.
        self.closed.load(Ordering::Relaxed)
    }
}

impl Contents {
    /// Queues the first `count` of `records`.
    pub(super) fn put(&mut self, records: &mut dyn Buffer, count: usize) {
        self.len += count;
        // The reader takes a buffer at a time, and what it holds is beyond the capacity.
        let most = self.capacity;
        match self.batches.full.back_mut() {
            // Small batches share a buffer, or a queue of them would be mostly empty space.
            Some(last) if last.capacity().min(most) >= last.len() + count => {
                records.move_front(count, &mut **last);
            }
            _ => {
                let mut batch = self.batches.spare().unwrap_or_else(|| records.new_empty());
                if count == records.len() && count >= records.capacity() / 8 {
                    batch.swap(records);
                } else {
                    batch.reserve(records.len());
                    records.move_front(count, &mut *batch);
                }
                self.batches.full.push_back(batch);
            }
        }
    }
}

/// Unlocks the queue, and ends the reader's wait if it is in one.
pub(super) fn wake_reader(mut contents: MutexGuard<'_, Contents>) {
    let Some(wait) = contents.waiting_reader.take() else { return };
    // Under the lock, or another writer would take the wait as a reason to grow this output.
    let waker = wait.end();
    drop(contents);
    waker.wake();
}
