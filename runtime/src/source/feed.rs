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

/// For how many records at most the senders are timed at once. So many can get in unnoticed when
/// records turn large.
const SAMPLE_LEN: usize = 32;

/// Senders add to the last batch, and the worker takes the first however full it is. So a record
/// is visible as soon as it is sent, and batches grow by themselves when the worker lags.
pub struct Feed<T> {
    contents: Mutex<Contents<T>>,
    /// The senders that wait for room, for the start or for the end.
    senders: WakeList,
}

/// What is under a [`Feed`]'s lock.
pub(super) struct Contents<T> {
    /// All but the last, and the records in them.
    batches: BatchQueue<Batch<T>>,
    queued: usize,
    /// The batch that senders add to.
    last: Batch<T>,
    /// The length that it can reach before anything else has to be looked at.
    review_at: usize,
    /// The records that the worker has had. It may wrap.
    taken: usize,
    /// How many records make the feed full.
    capacity: usize,
    sizing: Sizing,
    marks: LegalMarks,
    /// Whether the worker has asked for records yet.
    pub(super) is_started: bool,
    /// Whether nothing more is accepted.
    pub(super) is_closed: bool,
    /// Whether that is because the job is suspended, so that the stream has not ended.
    pub(super) is_cut_short: bool,
    /// Whether a blocking source is in a read, whose records it must still be able to hand over.
    pub(super) is_reading: bool,
    /// Whether the feed is to close when that read is over.
    pub(super) is_stopping: bool,
    /// How many records the last checkpoint includes.
    pub(super) committed: u64,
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
    /// Since when the senders have had room, and how many records they had sent by then.
    sample_start: Option<(Instant, usize)>,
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
        };
        let contents = Contents {
            batches: BatchQueue::new(BATCHES + 1),
            queued: 0,
            last: Batch::new(),
            review_at: 0,
            taken: 0,
            capacity: sizing.capacity(),
            sizing,
            marks: LegalMarks::new(),
            is_started: false,
            is_closed: false,
            is_cut_short: false,
            is_reading: false,
            is_stopping: false,
            committed: 0,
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
        contents.set_worker_cost(ASSUMED_COST);
    }

    /// Moves the next batch to the empty `out`. If there is none, `worker` is woken when there is.
    /// `cost` is what a record will cost from there on.
    pub fn take(&self, out: &mut Batch<T>, cost: Cost, worker: &Waker) -> Taken {
        let mut contents = self.lock();
        let is_first_call = !mem::replace(&mut contents.is_started, true);
        let taken = if !contents.is_empty() {
            contents.move_first(out);
            contents.set_worker_cost(cost);
            let sender_cost = contents.sizing.sender_cost.unwrap_or_default();
            Taken::Batch { sender_cost, is_last_queued: contents.is_empty() }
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

    /// Closes the feed without ending its stream, unless that has ended.
    pub(super) fn cut_short(&self) {
        let mut contents = self.lock();
        contents.is_cut_short |= !mem::replace(&mut contents.is_closed, true);
        drop(contents);
        self.senders.wake_all();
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
        let mut contents = self.lock();
        let _unread = (contents.batches.take_all(), mem::take(&mut contents.last));
        drop(contents);
    }
}

impl<T> fmt::Debug for Feed<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Feed").finish_non_exhaustive()
    }
}

impl<T> Contents<T> {
    fn is_empty(&self) -> bool {
        self.batches.full.is_empty() && self.last.is_empty()
    }

    pub(super) fn batch_count(&self) -> usize {
        self.batches.full.len() + usize::from(!self.last.is_empty())
    }

    fn move_first(&mut self, out: &mut Batch<T>) {
        if let Some(mut batch) = self.batches.full.pop_front() {
            out.append(&mut batch);
            self.batches.recycle(batch);
            self.queued -= out.records().len();
        } else {
            out.append(&mut self.last);
        }
        self.taken = self.taken.wrapping_add(out.records().len());
    }

    fn set_worker_cost(&mut self, cost: Cost) {
        self.sizing.worker_cost = cost;
        self.capacity = self.sizing.capacity();
        self.review_at = 0;
    }

    /// A sender asks this between any two sends, even if it would not wait.
    #[inline]
    pub(super) fn is_full(&mut self) -> bool {
        self.last.records().len() >= self.review_at && self.review()
    }

    /// Times the senders, begins a new batch if one is due, and says whether the feed is full.
    #[cold]
    #[inline(never)]
    fn review(&mut self) -> bool {
        let len = self.queued + self.last.records().len();
        let sample_len = self.sizing.next_sample(self.taken.wrapping_add(len));
        self.capacity = self.sizing.capacity();
        if self.last.records().len() >= self.batch_len() {
            let next = self.batches.spare().unwrap_or_default();
            self.batches.full.push_back(mem::replace(&mut self.last, next));
            self.queued = len;
        }
        let room = self.capacity.saturating_sub(len);
        self.review_at = self.batch_len().min(self.last.records().len() + room.min(sample_len));
        if room == 0 {
            // The time spent waiting for room is not the records'.
            self.sizing.sample_start = None;
        }
        room == 0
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
        add(&mut self.last, &mut self.marks);
        self.worker.take()
    }

    /// Like [`send`](Self::send), for marks alone.
    #[must_use]
    pub(super) fn mark(
        &mut self,
        add: impl FnOnce(&mut Batch<T>, &mut LegalMarks),
    ) -> Option<Waker> {
        let worker = self.send(add);
        if self.last.marks_len() > 4 * self.last.records().len() + SPARE_MARKS {
            self.last.squash_trailing_marks();
        }
        worker
    }
}

impl Sizing {
    /// At least one record for each batch.
    fn capacity(&self) -> usize {
        let costs = [self.worker_cost, self.sender_cost.unwrap_or_default()];
        let [for_worker, for_sender] = costs.map(|cost| cost.records_in(QUEUE_TIME));
        for_worker.min(for_sender).clamp(BATCHES, self.max_batch.saturating_mul(BATCHES))
    }

    /// Learns from the sample that ends now that `sent` records have been sent in all, and begins
    /// the next. Returns how many records that one may take.
    fn next_sample(&mut self, sent: usize) -> usize {
        let Some(cost) = &mut self.sender_cost else { return usize::MAX };
        let now = Instant::now();
        if let Some((start, sent_before)) = self.sample_start.replace((now, sent))
            && sent != sent_before
        {
            // A sample misses the making of records that were ready when it began. So one quick
            // sample says little, and only halves the cost.
            let least = *cost * 0.5;
            let sampled = Cost::of(sent.wrapping_sub(sent_before), now - start).min(ASSUMED_COST);
            *cost = if sampled < least { least } else { sampled };
        }
        SAMPLE_LEN
    }
}

/// Call it outside the lock: in an inline job, waking the worker wakes the job's waiters.
#[inline]
pub(super) fn wake(worker: Option<Waker>) {
    if let Some(worker) = worker {
        worker.wake();
    }
}
