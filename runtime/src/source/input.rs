//! Feeding a job by hand.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use catchment_collect::engine::{Blocked, Job, Parker};
use catchment_core::BoxError;
use catchment_core::plumbing::Batch;

use super::feed::{Fault, Feed, Intake, wake};
use super::output::{Marks, TimeKind, timestamps};
use crate::graph::Stage;
use crate::util::lock;
use crate::{DataStream, Environment, SendError, Timed, Untimed};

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
        self.open_input(Stage::new("input"))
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
        self.open_input(Stage::new("timed_input"))
    }

    fn open_input<T: Send + 'static, Time: TimeKind>(
        &self,
        stage: Stage,
    ) -> (Input<T, Time>, DataStream<T>) {
        let state = self.state();
        let (feed, job) =
            (Feed::new(state.settings.batch_size::<T>()), state.graph.job.built_here());
        drop(state);
        // Made now, so that the feed closes if the job is dropped without running.
        let mut intake = Some(Intake::new(feed.clone()));
        let stage = stage.single().timestamps(timestamps::<Time>());
        let stream = self
            .source(stage, move |setup| intake.take().expect("there is one subtask").set_up(setup));
        (
            Input {
                senders: Arc::new(Senders { feed, job, parker: Mutex::default() }),
                time: PhantomData,
            },
            stream,
        )
    }
}

/// Feeds a stream from any thread or task, before its job starts or while it runs.
///
/// It holds a few batches, and then pushes back; a sender that waits counts as waiting on the job.
/// Before the job starts, `send` on the thread that built it never waits. Clones feed the same
/// stream, which ends when one is [closed](Self::close) or the last is dropped.
pub struct Input<T, Time = Untimed> {
    senders: Arc<Senders<T>>,
    time: PhantomData<fn() -> Time>,
}

struct Senders<T> {
    feed: Arc<Feed<T>>,
    job: Job,
    parker: Mutex<Parker>,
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
        let batch_size = self.senders.feed.lock().batch_size;
        let batches = records.len().div_ceil(batch_size);
        let mut records = records.extract_if(.., |_| true);
        (0..batches).try_for_each(|_| {
            self.put((), |(), batch, marks| {
                records.by_ref().take(batch_size).for_each(|next| marks.record(batch, next, None));
            })
        })
    }

    /// Sends a record if there is room.
    ///
    /// # Errors
    /// Hands the record back if the input is full or closed.
    pub fn try_send(&self, record: T) -> Result<(), SendError<T>> {
        self.offer(record, false, at(None))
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
        self.offer(record, false, at(Some(timestamp)))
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
        self.mark(|batch, marks| marks.watermark(batch, time));
    }
}

impl<T, Time> Input<T, Time> {
    /// Waits until there is room or the input is closed. Cancel-safe.
    pub async fn ready(&self) {
        self.room().await.unwrap_or_default();
    }

    /// Declares that the input has gone quiet, so that it holds back no watermark until something
    /// is next sent.
    pub fn mark_idle(&self) {
        self.mark(|batch, marks| marks.set_idle(batch, true));
    }

    /// Ends the stream after what has been sent, for all clones.
    pub fn close(&self) {
        self.senders.feed.close(None);
    }

    /// Fails the job, after what has been sent. It does nothing if the input is closed.
    pub fn fail(&self, error: impl Into<BoxError>) {
        self.senders.feed.close(Some(Fault::Error(error.into())));
    }

    fn mark(&self, add: impl FnOnce(&mut Batch<T>, &mut Marks)) {
        let mut state = self.senders.feed.lock();
        let worker = if state.closed { None } else { state.send(add) };
        drop(state);
        wake(worker);
    }

    /// Offers `load`, which `add` appends to the feed if there is room or `force` is set.
    #[inline]
    fn offer<L>(
        &self,
        load: L,
        force: bool,
        mut add: impl FnMut(L, &mut Batch<T>, &mut Marks),
    ) -> Result<(), SendError<L>> {
        let mut state = self.senders.feed.lock();
        if state.closed {
            return Err(SendError::Closed(load));
        }
        if state.is_full() && !force {
            return Err(SendError::Full(load));
        }
        let worker = state.send(|batch, marks| add(load, batch, marks));
        drop(state);
        wake(worker);
        Ok(())
    }

    /// Like `offer`, but waits for room.
    #[inline]
    fn put<L>(
        &self,
        load: L,
        mut add: impl FnMut(L, &mut Batch<T>, &mut Marks),
    ) -> Result<(), SendError<L>> {
        match self.offer(load, false, &mut add) {
            // Other senders may take the room first, but each overshoots by one load at most.
            Err(SendError::Full(load)) => self.offer(load, self.wait_for_room(), add),
            sent => sent,
        }
    }

    /// Says whether the sender may go on.
    #[cold]
    fn wait_for_room(&self) -> bool {
        let job = &self.senders.job;
        job.is_waiting_for_this_thread() || {
            // One sender at a time waits on the parker, and the others wait for it.
            let parker = lock(&self.senders.parker);
            let _waiter = job.lifecycle().wait(parker.waker());
            job.block_on(&parker, None, |waker| self.poll_room(waker)).is_ok()
        }
    }

    async fn put_async(&self, record: T, time: Option<i64>) -> Result<(), SendError<T>> {
        match self.offer(record, false, at(time)) {
            Err(SendError::Full(record)) => {
                let force = self.room().await.is_ok();
                self.offer(record, force, at(time))
            }
            sent => sent,
        }
    }

    async fn room(&self) -> Result<(), Blocked> {
        self.senders.job.until(|waker| self.poll_room(waker)).await
    }

    fn poll_room(&self, waker: &Waker) -> Poll<()> {
        let mut state = self.senders.feed.lock();
        if state.closed || !state.is_full() {
            return Poll::Ready(());
        }
        state.wake_later(waker);
        Poll::Pending
    }
}

/// Appends one record with this timestamp.
#[inline]
fn at<T>(time: Option<i64>) -> impl FnMut(T, &mut Batch<T>, &mut Marks) {
    move |record, batch, marks| marks.record(batch, record, time)
}

impl<T> Drop for Senders<T> {
    fn drop(&mut self) {
        // A producer that dies must not look like one that has finished.
        let panicked = std::thread::panicking().then(|| "the thread that fed it panicked".into());
        self.feed.close(panicked.map(Fault::Error));
    }
}

impl<T, Time> Clone for Input<T, Time> {
    fn clone(&self) -> Self {
        Self { senders: self.senders.clone(), time: PhantomData }
    }
}

impl<T, Time> fmt::Debug for Input<T, Time> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Input").field("job", &self.senders.job).finish_non_exhaustive()
    }
}
