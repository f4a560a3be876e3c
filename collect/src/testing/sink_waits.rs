//! Waits on a sink. A push wakes nobody, which keeps it fast, so they look again after a pause.

use std::fmt::Debug;
use std::future::poll_fn;
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

use catchment_core::{CollectingSink, Snapshot};

use super::excerpt::arrived;
use super::pace::Pace;
use super::wait_error::{WaitError, WaitErrorKind, wanted};
use crate::engine::sync::Instant;

/// Waits on a [`CollectingSink`] that any threads or tasks push to, with no job.
///
/// Each gives the snapshot that it waited for, and removes nothing. It looks at the sink after pauses
/// of 50 µs to 4 ms, or twice as long as a slow condition takes. The async forms work on any
/// executor: a wait that is pending has a timer thread, until it ends or is dropped.
///
/// ```
/// # use catchment_collect::testing::SinkWaits;
/// # use catchment_core::CollectingSink;
/// # use std::time::Duration;
/// let sink = CollectingSink::new();
/// let pushed_to = sink.clone();
/// std::thread::spawn(move || pushed_to.push("done"));
/// assert_eq!(sink.wait_for(1, Duration::from_secs(10))?, ["done"]);
/// # Ok::<(), catchment_collect::testing::WaitError>(())
/// ```
pub trait SinkWaits<T> {
    /// Waits until the sink holds at least `count` records.
    ///
    /// # Errors
    /// If it does not within `timeout`. The message shows what it holds.
    fn wait_for(&self, count: usize, timeout: Duration) -> Result<Snapshot<T>, WaitError>;

    /// Waits until a snapshot meets `condition`.
    ///
    /// # Errors
    /// If none does within `timeout`. The message shows what the sink holds.
    fn wait_until(
        &self,
        condition: impl FnMut(&Snapshot<T>) -> bool,
        timeout: Duration,
    ) -> Result<Snapshot<T>, WaitError>;

    /// The async form of [`wait_for`](Self::wait_for). The time counts from the first poll.
    fn wait_for_async(
        &self,
        count: usize,
        timeout: Duration,
    ) -> impl Future<Output = Result<Snapshot<T>, WaitError>>;

    /// The async form of [`wait_until`](Self::wait_until). The time counts from the first poll.
    fn wait_until_async(
        &self,
        condition: impl FnMut(&Snapshot<T>) -> bool,
        timeout: Duration,
    ) -> impl Future<Output = Result<Snapshot<T>, WaitError>>;
}

impl<T: Debug> SinkWaits<T> for CollectingSink<T> {
    fn wait_for(&self, count: usize, timeout: Duration) -> Result<Snapshot<T>, WaitError> {
        SinkWatch::new(self, Some(count), |_| true, true).block(timeout)
    }

    fn wait_until(
        &self,
        condition: impl FnMut(&Snapshot<T>) -> bool,
        timeout: Duration,
    ) -> Result<Snapshot<T>, WaitError> {
        SinkWatch::new(self, None, condition, true).block(timeout)
    }

    fn wait_for_async(
        &self,
        count: usize,
        timeout: Duration,
    ) -> impl Future<Output = Result<Snapshot<T>, WaitError>> {
        SinkWatch::new(self, Some(count), |_| true, true).wait(timeout)
    }

    fn wait_until_async(
        &self,
        condition: impl FnMut(&Snapshot<T>) -> bool,
        timeout: Duration,
    ) -> impl Future<Output = Result<Snapshot<T>, WaitError>> {
        SinkWatch::new(self, None, condition, true).wait(timeout)
    }
}

/// Looks for a snapshot that has `count` records, if that is given, and meets `condition`.
pub(super) struct SinkWatch<'a, T, F> {
    sink: &'a CollectingSink<T>,
    count: Option<usize>,
    condition: F,
    pace: Pace,
}

impl<'a, T: Debug, F: FnMut(&Snapshot<T>) -> bool> SinkWatch<'a, T, F> {
    pub(super) fn new(
        sink: &'a CollectingSink<T>,
        count: Option<usize>,
        condition: F,
        is_real_time: bool,
    ) -> Self {
        Self { sink, count, condition, pace: Pace::new(is_real_time) }
    }

    pub(super) fn look(&mut self) -> Option<Snapshot<T>> {
        let (len, least) = (self.sink.len(), self.count.unwrap_or(0));
        self.pace.look(len, || {
            // A snapshot costs more than the length, and somebody may clear the sink between them.
            let snapshot = (len >= least).then(|| self.sink.elements())?;
            (snapshot.len() >= least && (self.condition)(&snapshot)).then_some(snapshot)
        })
    }

    /// Looks if that is due. Otherwise, or if in vain, it has `waker` woken `within` this long.
    pub(super) fn poll(&mut self, waker: &Waker, within: Duration) -> Poll<Snapshot<T>> {
        let is_due = self.count.is_some() || self.pace.is_due(self.sink.len());
        if is_due && let Some(snapshot) = self.look() {
            return Poll::Ready(snapshot);
        }
        self.pace.remind(waker, within);
        Poll::Pending
    }

    fn block(mut self, timeout: Duration) -> Result<Snapshot<T>, WaitError> {
        let start = Instant::now();
        while start.elapsed() < timeout {
            if let Some(snapshot) = self.look() {
                return Ok(snapshot);
            }
            thread::sleep(self.pace.pause().min(timeout.saturating_sub(start.elapsed())));
        }
        self.last_look(timeout)
    }

    async fn wait(mut self, timeout: Duration) -> Result<Snapshot<T>, WaitError> {
        let start = Instant::now();
        poll_fn(|cx| match timeout.saturating_sub(start.elapsed()) {
            Duration::ZERO => Poll::Ready(self.last_look(timeout)),
            left => self.poll(cx.waker(), left).map(Ok),
        })
        .await
    }

    fn last_look(&mut self, timeout: Duration) -> Result<Snapshot<T>, WaitError> {
        self.look().ok_or_else(|| {
            let seen = arrived(&self.sink.elements());
            WaitError::new(&wanted(self.count), WaitErrorKind::TimedOut, timeout, &seen)
        })
    }
}
