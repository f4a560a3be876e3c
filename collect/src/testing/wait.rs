//! Waits that cannot hang, and that say what they saw when they fail.

use std::error::Error;
use std::fmt::{self, Debug, Write};
use std::task::Poll;

use catchment_core::{CollectingSink, Snapshot};

use super::diff::{Excerpt, records};
use crate::engine::sync::Instant;
use crate::engine::{Goal, JobRef};
use crate::error::{STUCK, debug_as_display};
use crate::{CollectError, CollectIter, JobError};

/// A test's wait failed. The message shows what had arrived, and what the job was waiting for.
#[derive(Clone)]
pub struct WaitError {
    kind: WaitErrorKind,
    message: String,
}

/// Why a wait failed.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WaitErrorKind {
    /// The time ran out.
    TimedOut,
    /// The job has not started.
    NotStarted,
    /// The simulated job can do nothing more until the test acts.
    Stuck,
    /// The stream finished first.
    Finished,
    /// The job went wrong first.
    Failed(JobError),
}

impl WaitError {
    fn with_records<'a, T: Debug + 'a>(
        job: &JobRef,
        wanted: &str,
        kind: WaitErrorKind,
        arrived: impl Iterator<Item = &'a T>,
    ) -> Self {
        let arrived: Vec<&T> = arrived.collect();
        Self::showing(job, wanted, kind, &format!("\narrived: {}", Excerpt(&arrived)))
    }

    fn showing(job: &JobRef, wanted: &str, kind: WaitErrorKind, arrived: &str) -> Self {
        let reason = match &kind {
            WaitErrorKind::TimedOut => format!("timed out after {:?}", job.host().wait_timeout()),
            WaitErrorKind::NotStarted => CollectError::NotStarted.to_string(),
            WaitErrorKind::Stuck => STUCK.to_owned(),
            WaitErrorKind::Finished => "the stream has finished".to_owned(),
            WaitErrorKind::Failed(error) => error.to_string(),
        };
        let mut message = format!("waiting for {wanted}: {reason}{arrived}");
        if !matches!(kind, WaitErrorKind::NotStarted | WaitErrorKind::Failed(_)) {
            write!(message, "\n{}", job.host().describe())
                .expect("writing to a string cannot fail");
        }
        Self { kind, message }
    }

    /// Why the wait failed.
    pub fn kind(&self) -> &WaitErrorKind {
        &self.kind
    }
}

/// What a wait with a time limit gave, or why it gave nothing.
fn classify<R>(waited: Result<Option<R>, CollectError>) -> Result<R, WaitErrorKind> {
    match waited {
        Ok(Some(value)) => Ok(value),
        Ok(None) => Err(WaitErrorKind::TimedOut),
        Err(CollectError::Job(_)) => Err(WaitErrorKind::Stuck),
        Err(CollectError::NotStarted | CollectError::NotAttached) => Err(WaitErrorKind::NotStarted),
    }
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

debug_as_display!(WaitError);

impl Error for WaitError {}

/// Waits for tests. They give up after the environment's wait timeout, 10 seconds by default, or
/// at once if the records cannot come. A wait that fails leaves the records in the iterator.
impl<T: Debug> CollectIter<T> {
    /// Waits for the next `count` records, and takes them.
    ///
    /// # Errors
    /// If they do not come.
    pub fn wait_for(&mut self, count: usize) -> Result<Vec<T>, WaitError> {
        self.hold_until(&records(count), |held| held.len() >= count)?;
        Ok(self.held.by_ref().take(count).collect())
    }

    /// Waits until the unread records meet `condition`, and takes them all.
    ///
    /// # Errors
    /// If they do not come to meet it.
    pub fn wait_until(&mut self, condition: impl FnMut(&[T]) -> bool) -> Result<Vec<T>, WaitError> {
        self.hold_until("a condition", condition)?;
        Ok(self.held.by_ref().collect())
    }

    fn hold_until(
        &mut self,
        wanted: &str,
        mut condition: impl FnMut(&[T]) -> bool,
    ) -> Result<(), WaitError> {
        let start = Instant::now();
        let timeout = self.job.host().wait_timeout();
        let mut left = Some(timeout);
        while !condition(self.held.as_slice()) {
            let waited = left.map_or(Ok(None), |left| self.fill_within(Some(left)));
            let kind = match classify(waited) {
                Ok(Ok(true)) => {
                    left = timeout.checked_sub(start.elapsed());
                    continue;
                }
                Ok(Ok(false)) => WaitErrorKind::Finished,
                Ok(Err(error)) => WaitErrorKind::Failed(error),
                Err(kind) => kind,
            };
            return Err(WaitError::with_records(
                &self.job,
                wanted,
                kind,
                self.held.as_slice().iter(),
            ));
        }
        Ok(())
    }
}

/// Waits until a snapshot of `sink`, which `job` writes to, meets `condition`.
///
/// # Errors
/// If the job ends, cannot progress or takes too long. The message speaks of `count`
/// records, if that is what the condition asks for.
pub fn wait_on_sink<T: Debug + Send + Sync + 'static>(
    job: &JobRef,
    sink: &CollectingSink<T>,
    count: Option<usize>,
    mut condition: impl FnMut(&Snapshot<T>) -> bool,
) -> Result<Snapshot<T>, WaitError> {
    let wanted = &count.map_or("a condition".to_owned(), records);
    let met = follow(job, || {
        // The result first: if the job has ended, the snapshot after it is the last.
        let result = job.outcome().result();
        let snapshot = sink.elements();
        match result {
            _ if condition(&snapshot) => Poll::Ready(Ok(snapshot)),
            Some(Ok(())) => Poll::Ready(Err(WaitErrorKind::Finished)),
            Some(Err(error)) => Poll::Ready(Err(WaitErrorKind::Failed(error))),
            None => Poll::Pending,
        }
    });
    met.map_err(|kind| WaitError::with_records(job, wanted, kind, sink.elements().iter()))
}

/// Waits until `is_reached`, which is asked whenever `job` has done some work.
///
/// # Errors
/// If the job goes wrong, cannot progress or takes too long. The message speaks of `wanted`.
pub fn wait_for_job(
    job: &JobRef,
    wanted: &str,
    mut is_reached: impl FnMut() -> bool,
) -> Result<(), WaitError> {
    let reached = follow(job, || match (is_reached(), job.outcome().error()) {
        (_, Some(error)) => Poll::Ready(Err(WaitErrorKind::Failed(error))),
        (true, None) => Poll::Ready(Ok(())),
        (false, None) => Poll::Pending,
    });
    reached.map_err(|kind| WaitError::showing(job, wanted, kind, ""))
}

/// Asks `ready` whenever `job` has done some work, for as long as a test's wait may take.
fn follow<R>(
    job: &JobRef,
    mut ready: impl FnMut() -> Poll<Result<R, WaitErrorKind>>,
) -> Result<R, WaitErrorKind> {
    let mut following = None;
    classify(job.wait_until(Goal::Job, Some(job.host().wait_timeout()), |waker| {
        following.get_or_insert_with(|| job.outcome().follow(waker));
        ready()
    }))?
}
