//! Feeding a job by hand.

use std::fmt;
use std::future::poll_fn;
use std::marker::PhantomData;
use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};

use catchment_collect::engine::sync::Mutex;
use catchment_collect::engine::{Goal, JobRef, Subscription, YieldBudget};
use catchment_collect::{EngineError, JobError};
use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, LegalMarks};

use super::feed::{Fault, Feed, wake};
use super::intake::{FeedReader, Intake};
use super::output::timestamps;
use crate::job::Job;
use crate::plan::{Keeps, RecordType, Stage};
use crate::{DataStream, Environment, SendError, TimeKind, Timed, Untimed};

impl Environment {
    /// A stream, and the [`Input`] that feeds it.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let (input, numbers) = Environment::new().input();
    /// let mut squares = numbers.map(|n: u32| n * n).execute_and_collect()?;
    /// input.send(3)?;
    /// assert_eq!(squares.next().unwrap()?, 9);
    /// input.close();
    /// assert!(squares.next().is_none());
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn input<T: Send + 'static>(&self) -> (Input<T>, DataStream<T>) {
        self.open_input(Stage { can_be_marked_idle: true, ..Stage::new("input") })
    }

    /// Like [`input`](Self::input), but the sender sets the timestamps and the watermarks.
    ///
    /// ```
    /// # use catchment::Environment;
    /// let env = Environment::new();
    /// let (input, events) = env.timed_input();
    /// events.for_each(drop);
    /// let job = env.execute_async()?;
    ///
    /// input.send_at("click", 1_200)?;
    /// input.watermark(1_000);
    /// job.barrier()?;
    /// assert_eq!(job.operator("for_each").watermark, 1_000);
    /// # Ok::<(), catchment::BoxError>(())
    /// ```
    #[track_caller]
    pub fn timed_input<T: Send + 'static>(&self) -> (Input<T, Timed>, DataStream<T>) {
        self.open_input(Stage { can_be_marked_idle: true, ..Stage::new("timed_input") })
    }

    fn open_input<T: Send + 'static, Time: TimeKind>(
        &self,
        stage: Stage,
    ) -> (Input<T, Time>, DataStream<T>) {
        let env = self.lock();
        let batch_size = RecordType::of::<T>().batch_size(&env.settings);
        let feed = Feed::new(batch_size, !env.settings.mode.is_simulated());
        let job = env.draft.job.0.clone();
        drop(env);
        // Made now, so that the feed closes if the job is dropped without running.
        let reader = Arc::new(FeedReader(feed.clone()));
        let stage = stage.single().timestamps(timestamps::<Time>()).keeps(Keeps::Count, None);
        let stream = self.source(stage, move |setup| Intake::new(reader.clone(), setup));
        (Input::new(feed, job), stream)
    }
}

/// Feeds a stream from any thread or task, before its job starts or while it runs.
///
/// It holds a few milliseconds of the job's work, and then pushes back; a sender that waits counts
/// as waiting on the job. A send never waits where that could only hang: on the thread that has yet
/// to start the job, or in the job's own operators and sinks.
///
/// Clones feed the same stream, which ends when one is [closed](Self::close) or the last is
/// dropped. So a job whose own function holds a clone lives until that is closed, or the job is
/// stopped or cancelled. If a thread panics while it holds one, the job fails.
pub struct Input<T, Time = Untimed> {
    senders: Arc<Senders<T>>,
    time: PhantomData<fn() -> Time>,
}

struct Senders<T> {
    feed: Arc<Feed<T>>,
    job: Arc<Job>,
    reference: JobRef,
    yield_budget: Mutex<YieldBudget>,
}

impl<T> Input<T> {
    /// Sends a record, waiting for room if need be.
    ///
    /// # Errors
    /// Hands the record back if the input is closed or the job wants no more.
    #[inline]
    pub fn send(&self, record: T) -> Result<(), SendError<T>> {
        self.put(record, at(None))
    }

    /// Sends each of `records` before it asks for the next.
    ///
    /// # Errors
    /// Stops at the first that [`send`](Self::send) refuses.
    pub fn send_all(&self, records: impl IntoIterator<Item = T>) -> Result<(), SendError<T>> {
        records.into_iter().try_for_each(|record| self.send(record))
    }

    /// Sends all of `records` and leaves the vector empty, at a fraction of the cost of sending
    /// them one by one.
    ///
    /// # Errors
    /// If the input is closed or the job wants no more. What was not sent stays in the vector.
    pub fn send_batch(&self, records: &mut Vec<T>) -> Result<(), SendError<()>> {
        let mut rest = Batch::from(mem::take(records));
        let mut sent = Ok(());
        while sent.is_ok() && !rest.is_empty() {
            let count = self.senders.feed.lock().batch_len();
            sent = self.put((), |(), batch, marks| {
                marks.set_idle(batch, false);
                // If all of it fits in an empty batch, the two only trade buffers.
                rest.move_front(count, batch);
            });
        }
        *records = mem::take(rest.untimed());
        sent
    }

    /// Sends a record if there is room.
    ///
    /// # Errors
    /// Hands the record back if the input is full or closed.
    pub fn try_send(&self, record: T) -> Result<(), SendError<T>> {
        self.try_put(record, None)
    }

    /// Sends a record, on any executor. If the future is dropped unfinished, the record is dropped
    /// with it, unsent; to keep it, use [`ready`](Self::ready) and [`try_send`](Self::try_send).
    ///
    /// # Errors
    /// Hands the record back if the input is closed or the job wants no more.
    pub async fn send_async(&self, record: T) -> Result<(), SendError<T>> {
        self.put_async(record, None).await
    }
}

impl<T> Input<T, Timed> {
    /// Like [`send`](Input::send), with a timestamp.
    ///
    /// # Errors
    /// Hands the record back if the input is closed or the job wants no more.
    #[inline]
    pub fn send_at(&self, record: T, timestamp: i64) -> Result<(), SendError<T>> {
        self.put(record, at(Some(timestamp)))
    }

    /// Like [`try_send`](Input::try_send), with a timestamp.
    ///
    /// # Errors
    /// Hands the record back if the input is full or closed.
    pub fn try_send_at(&self, record: T, timestamp: i64) -> Result<(), SendError<T>> {
        self.try_put(record, Some(timestamp))
    }

    /// Like [`send_async`](Input::send_async), with a timestamp.
    ///
    /// # Errors
    /// Hands the record back if the input is closed or the job wants no more.
    pub async fn send_at_async(&self, record: T, timestamp: i64) -> Result<(), SendError<T>> {
        self.put_async(record, Some(timestamp)).await
    }

    /// Declares that records at or before `time` are late from now on. It never waits. A
    /// watermark that is no higher than the last is ignored.
    pub fn watermark(&self, time: i64) {
        self.mark(|batch, marks| marks.raise(batch, time));
    }
}

impl<T, Time> Input<T, Time> {
    pub(crate) fn new(feed: Arc<Feed<T>>, job: Arc<Job>) -> Self {
        let senders =
            Senders { feed, reference: job.reference(), job, yield_budget: Mutex::default() };
        Self { senders: Arc::new(senders), time: PhantomData }
    }

    /// Waits until there is room or the input is closed. Cancel-safe.
    pub async fn ready(&self) {
        self.let_other_tasks_run().await;
        self.room().await.unwrap_or_default();
    }

    /// Declares that the input has gone quiet, so that it holds back no watermark until something
    /// is next sent.
    pub fn mark_idle(&self) {
        self.mark(|batch, marks| marks.set_idle(batch, true));
    }

    /// How many of the records that were sent to it are in the job's last checkpoint, and so can be
    /// acknowledged. The count goes on in a job that resumes: once that has started, send again from
    /// there. An input that had ended by then is closed from the start.
    #[cfg(feature = "checkpoints")]
    pub fn committed(&self) -> u64 {
        self.senders.feed.lock().committed
    }

    /// Ends the stream after what has been sent, for all clones.
    pub fn close(&self) {
        self.senders.feed.close(None);
    }

    /// Fails the job, after what has been sent. It does nothing if the input is closed.
    pub fn fail(&self, error: impl Into<BoxError>) {
        self.senders.feed.close(Some(Fault::Error(error.into())));
    }

    fn mark(&self, add: impl FnOnce(&mut Batch<T>, &mut LegalMarks)) {
        let mut contents = self.senders.feed.lock();
        let worker = if contents.is_closed { None } else { contents.mark(add) };
        drop(contents);
        wake(worker);
    }

    /// Offers `load`, which `add` appends to the feed if there is room or `force` is set.
    #[inline(always)]
    fn offer<L>(
        &self,
        load: L,
        force: bool,
        add: &mut impl FnMut(L, &mut Batch<T>, &mut LegalMarks),
    ) -> Result<(), SendError<L>> {
        let mut contents = self.senders.feed.lock();
        if contents.is_closed {
            return Err(SendError::Closed(load));
        }
        if contents.is_full() && !force {
            return Err(SendError::Full(load));
        }
        let worker = contents.send(|batch, marks| add(load, batch, marks));
        drop(contents);
        wake(worker);
        Ok(())
    }

    fn try_put(&self, record: T, time: Option<i64>) -> Result<(), SendError<T>> {
        let sent = self.offer(record, false, &mut at(time));
        if let Err(SendError::Full(_)) = sent {
            self.senders.job.outcome.note_poll();
        }
        sent
    }

    /// Like `offer`, but waits for room.
    #[inline]
    fn put<L>(
        &self,
        load: L,
        mut add: impl FnMut(L, &mut Batch<T>, &mut LegalMarks),
    ) -> Result<(), SendError<L>> {
        match self.offer(load, false, &mut add) {
            Err(SendError::Full(load)) => self.put_after_waiting(load, add),
            sent => sent,
        }
    }

    /// Other senders may take the room first, but each overshoots by one load at most.
    #[cold]
    fn put_after_waiting<L>(
        &self,
        load: L,
        mut add: impl FnMut(L, &mut Batch<T>, &mut LegalMarks),
    ) -> Result<(), SendError<L>> {
        self.offer(load, self.wait_for_room(), &mut add)
    }

    /// Whether room can come only if this thread goes on.
    fn would_wait_for_itself(&self) -> bool {
        self.senders.reference.is_waiting_for_this_thread() || self.senders.job.is_worker_thread()
    }

    /// Says whether the sender may go on.
    fn wait_for_room(&self) -> bool {
        let mut subscription = None;
        let poll = |waker: &Waker| self.poll_room(waker, &mut subscription);
        self.would_wait_for_itself()
            || self.senders.reference.wait_until(Goal::Room, None, poll).is_ok()
    }

    async fn put_async(&self, record: T, time: Option<i64>) -> Result<(), SendError<T>> {
        self.let_other_tasks_run().await;
        match self.offer(record, false, &mut at(time)) {
            Err(SendError::Full(record)) => {
                let force = self.would_wait_for_itself() || self.room().await.is_ok();
                self.offer(record, force, &mut at(time))
            }
            sent => sent,
        }
    }

    async fn let_other_tasks_run(&self) {
        poll_fn(|cx| {
            // A copy, so that the task is not woken under the lock.
            let mut budget = *self.senders.yield_budget.lock();
            let polled = budget.poll(cx);
            *self.senders.yield_budget.lock() = budget;
            polled
        })
        .await;
    }

    async fn room(&self) -> Result<(), JobError> {
        let mut subscription = None;
        self.senders
            .reference
            .until(Goal::Room, |waker| self.poll_room(waker, &mut subscription))
            .await
    }

    /// The waiter owns its `subscription`, so one that gives up leaves no waker behind.
    fn poll_room(
        &self,
        waker: &Waker,
        subscription: &mut Option<(Waker, Subscription)>,
    ) -> Poll<()> {
        if !subscription.as_ref().is_some_and(|(known, _)| known.will_wake(waker)) {
            *subscription = Some((waker.clone(), self.senders.feed.subscribe(waker)));
        }
        let mut contents = self.senders.feed.lock();
        if contents.is_closed || !contents.is_full() { Poll::Ready(()) } else { Poll::Pending }
    }
}

/// Appends one record with this timestamp.
#[inline]
fn at<T>(time: Option<i64>) -> impl FnMut(T, &mut Batch<T>, &mut LegalMarks) {
    #[inline(always)]
    move |record, batch, marks| marks.record(batch, record, time)
}

impl<T> Drop for Senders<T> {
    fn drop(&mut self) {
        self.feed.close(None);
    }
}

impl<T, Time> Drop for Input<T, Time> {
    fn drop(&mut self) {
        // A producer that dies must not look like one that has finished.
        if std::thread::panicking() {
            self.fail(EngineError::SenderPanicked);
        }
    }
}

impl<T, Time> Clone for Input<T, Time> {
    fn clone(&self) -> Self {
        Self { senders: self.senders.clone(), time: PhantomData }
    }
}

impl<T, Time> fmt::Debug for Input<T, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("job", &self.senders.reference).finish_non_exhaustive()
    }
}
