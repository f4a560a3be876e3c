//! The hand-over of records from other threads to a worker.

use std::any::Any;
use std::fmt;
use std::mem;
use std::sync::Arc;
use std::task::Waker;

use catchment_collect::engine::sync::{Instant, Mutex, MutexGuard};
use catchment_collect::engine::{BatchQueue, Cost, QUEUE_TIME, Subscription, WakeList};
use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, LegalMarks};

/// How many batches a feed holds before it pushes back.
const BATCHES: usize = 4;

/// What a record is taken to cost until it has been timed. A sender that is slower is taken to be
/// waiting for its records, so that a feed has room for a burst of some tens of them.
const ASSUMED_COST: Cost = Cost::of(32, QUEUE_TIME);

/// How many marks a batch takes beyond a few for each record, before those that no record has
/// followed yet are merged. Sending a mark never waits, so nothing else bounds them.
const SPARE_MARKS: usize = 1024;

/// Senders add to the last batch, and the worker takes the first however full it is. So a record
/// is visible as soon as it is sent, and batches grow by themselves when the worker lags.
pub struct Feed<T> {
    contents: Mutex<Contents<T>>,
    /// The senders that wait for room, for the start or for the end.
    senders: WakeList,
}

/// What is under a [`Feed`]'s lock.
pub(super) struct Contents<T> {
    batches: BatchQueue<Batch<T>>,
    /// The records in `batches`, and how many make the feed full.
    len: usize,
    capacity: usize,
    sizing: Sizing,
    marks: LegalMarks,
    /// Whether the worker has asked for records yet.
    pub(super) is_started: bool,
    /// Whether nothing more is accepted.
    pub(super) is_closed: bool,
    /// Whether a blocking source is in a read, whose records it must still be able to hand over.
    pub(super) is_reading: bool,
    /// Whether the feed is to close when that read is over.
    pub(super) is_stopping: bool,
    /// What the worker reports once it has taken all the records.
    fault: Option<Fault>,
    /// The worker, while it waits.
    worker: Option<Waker>,
}

/// What decides a feed's capacity.
struct Sizing {
    max_batch: usize,
    worker_cost: Cost,
    /// It matters only as a sign of memory that `size_of` cannot see, so it is often not measured.
    sender_cost: Option<Cost>,
    /// Since when the senders have had room, and how many records they have sent in that time.
    sample_start: Option<Instant>,
    sample_records: usize,
}

/// How a sender went wrong.
#[derive(Debug)]
pub enum Fault {
    /// It gave this error.
    Error(BoxError),
    /// It panicked with this payload.
    Panic(Box<dyn Any + Send>),
}

/// What the worker finds in a feed.
#[derive(Debug)]
pub enum Taken {
    /// Records or marks.
    Batch {
        /// What each record cost to make, if that matters.
        sender_cost: Cost,
        /// Whether the feed is now empty.
        is_last_queued: bool,
    },
    /// Nothing for now.
    Nothing,
    /// Nothing ever again.
    End(Option<Fault>),
}

impl<T> Feed<T> {
    /// A feed of batches of up to `max_batch` records. Without real time, senders are not timed.
    pub fn new(max_batch: usize, is_real_time: bool) -> Arc<Self> {
        let sizing = Sizing {
            max_batch: max_batch.max(1),
            worker_cost: Cost::ZERO,
            sender_cost: (is_real_time && mem::needs_drop::<T>()).then_some(ASSUMED_COST),
            sample_start: None,
            sample_records: 0,
        };
        let contents = Contents {
            batches: BatchQueue::new(BATCHES + 1),
            len: 0,
            capacity: sizing.capacity(),
            sizing,
            marks: LegalMarks::new(),
            is_started: false,
            is_closed: false,
            is_reading: false,
            is_stopping: false,
            fault: None,
            worker: None,
        };
        Arc::new(Self { contents: Mutex::new(contents), senders: WakeList::default() })
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, Contents<T>> {
        self.contents.lock()
    }

    /// Has `sender` woken whenever the worker takes a batch or begins to, and when the feed closes.
    pub(super) fn subscribe(&self, sender: &Waker) -> Subscription {
        self.senders.subscribe(sender)
    }

    /// The job is about to start, with this batch size, and has yet to show how fast it is.
    pub(super) fn prepare(&self, max_batch: usize) {
        let mut contents = self.lock();
        contents.sizing.max_batch = max_batch;
        contents.sizing.worker_cost = ASSUMED_COST;
        contents.capacity = contents.sizing.capacity();
    }

    /// Moves the next batch to the empty `out`. If there is none, `worker` is woken when there is.
    /// `cost` is what a record will cost from there on.
    pub fn take(&self, out: &mut Batch<T>, cost: Cost, worker: &Waker) -> Taken {
        let mut contents = self.lock();
        let is_first_call = !mem::replace(&mut contents.is_started, true);
        let taken = if let Some(mut batch) = contents.batches.full.pop_front() {
            contents.len -= batch.records().len();
            out.append(&mut batch);
            contents.batches.recycle(batch);
            contents.sizing.worker_cost = cost;
            contents.capacity = contents.sizing.capacity();
            let sender_cost = contents.sizing.sender_cost.unwrap_or_default();
            Taken::Batch { sender_cost, is_last_queued: contents.batches.full.is_empty() }
        } else if contents.is_closed {
            Taken::End(contents.fault.take())
        } else {
            // The waker may be that of an earlier attempt's worker.
            contents.worker.get_or_insert_with(|| worker.clone()).clone_from(worker);
            Taken::Nothing
        };
        drop(contents);
        if is_first_call || matches!(taken, Taken::Batch { .. }) {
            self.senders.wake_all();
        }
        taken
    }

    /// Ends the stream after what has been sent, with `fault` if there is one.
    pub(super) fn close(&self, fault: Option<Fault>) {
        let mut contents = self.lock();
        if !mem::replace(&mut contents.is_closed, true) {
            contents.fault = fault;
            let worker = contents.worker.take();
            drop(contents);
            self.senders.wake_all();
            wake(worker);
        }
    }

    /// Closes the feed, at once or when the read in flight has handed over its records.
    pub fn stop(&self) {
        let mut contents = self.lock();
        contents.is_stopping = true;
        let is_reading = contents.is_reading;
        drop(contents);
        if !is_reading {
            self.close(None);
        }
    }

    /// Closes the feed and drops what is in it.
    pub fn abandon(&self) {
        self.close(None);
        let _unread = self.lock().batches.take_all();
    }
}

impl<T> fmt::Debug for Feed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").finish_non_exhaustive()
    }
}

impl<T> Contents<T> {
    #[inline]
    pub(super) fn is_full(&mut self) -> bool {
        self.len >= self.capacity && self.is_still_full()
    }

    /// The senders may have proved quick since the capacity was worked out.
    #[cold]
    fn is_still_full(&mut self) -> bool {
        self.sizing.end_sample();
        self.capacity = self.sizing.capacity();
        self.len >= self.capacity
    }

    /// How many records make a batch.
    pub(super) fn batch_len(&self) -> usize {
        self.capacity / BATCHES
    }

    /// Lets `add` append records, full or not. Returns the worker, if it has to be woken.
    #[inline]
    #[must_use]
    pub(super) fn send(
        &mut self,
        add: impl FnOnce(&mut Batch<T>, &mut LegalMarks),
    ) -> Option<Waker> {
        let batch_len = self.batch_len();
        if self.batches.full.back().is_none_or(|last| last.records().len() >= batch_len) {
            self.begin_batch();
        }
        let batch = self.batches.full.back_mut().expect("there is a batch by now");
        let before = batch.records().len();
        add(batch, &mut self.marks);
        let added = batch.records().len() - before;
        self.len += added;
        self.sizing.sample_records += added;
        self.worker.take()
    }

    /// Like [`send`](Self::send), for marks alone.
    #[must_use]
    pub(super) fn mark(
        &mut self,
        add: impl FnOnce(&mut Batch<T>, &mut LegalMarks),
    ) -> Option<Waker> {
        if self.batches.full.is_empty() {
            self.begin_batch();
        }
        let batch = self.batches.full.back_mut().expect("there is a batch by now");
        add(batch, &mut self.marks);
        if batch.marks_len() > 4 * batch.records().len() + SPARE_MARKS {
            batch.squash_trailing_marks();
        }
        self.worker.take()
    }

    #[inline(never)]
    fn begin_batch(&mut self) {
        let batch = self.batches.spare().unwrap_or_default();
        self.batches.full.push_back(batch);
        if self.sizing.sender_cost.is_some() {
            self.sizing.end_sample();
            self.sizing.sample_start = Some(Instant::now());
            self.capacity = self.sizing.capacity();
        }
    }
}

impl Sizing {
    /// At least one record for each batch.
    fn capacity(&self) -> usize {
        let costs = [self.worker_cost, self.sender_cost.unwrap_or_default()];
        let [for_worker, for_sender] = costs.map(|cost| cost.records_in(QUEUE_TIME));
        for_worker.min(for_sender).clamp(BATCHES, self.max_batch.saturating_mul(BATCHES))
    }

    fn end_sample(&mut self) {
        let records = mem::take(&mut self.sample_records);
        if let Some(start) = self.sample_start.take().filter(|_| records > 0) {
            // A sample misses the making of records that were ready when it began. So one quick
            // sample says little, and only halves the cost.
            let least = self.sender_cost.unwrap_or_default() * 0.5;
            let sampled = Cost::of(records, start.elapsed()).min(ASSUMED_COST);
            self.sender_cost = Some(if sampled < least { least } else { sampled });
        }
    }
}

/// Call it outside the lock: in an inline job, waking the worker wakes the job's waiters.
#[inline]
pub(super) fn wake(worker: Option<Waker>) {
    if let Some(worker) = worker {
        worker.wake();
    }
}
