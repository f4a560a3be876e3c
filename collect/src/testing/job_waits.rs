//! Waits that follow a job, and end when it can no longer give what they want.

use std::fmt::Debug;
use std::task::{Poll, Waker};
use std::time::Duration;

use catchment_core::{CollectingSink, Snapshot};

use super::excerpt::arrived;
use super::sink_waits::SinkWatch;
use super::wait_error::{WaitError, WaitErrorKind, classify, wanted};
use crate::engine::{Goal, JobRef};

/// Waits until `sink`, which `job` writes to, holds `count` records if that is given, and a snapshot
/// meets `condition`.
///
/// # Errors
/// If the job ends, cannot progress or takes too long.
pub fn wait_on_sink<T: Debug>(
    job: &JobRef,
    is_real_time: bool,
    sink: &CollectingSink<T>,
    count: Option<usize>,
    condition: impl FnMut(&Snapshot<T>) -> bool,
) -> Result<Snapshot<T>, WaitError> {
    let mut watch = SinkWatch::new(sink, count, condition, is_real_time);
    let met = follow(job, |waker| {
        if let Some(result) = job.outcome().result() {
            return Poll::Ready(Err(
                result.map_or_else(WaitErrorKind::Failed, |()| WaitErrorKind::Finished)
            ));
        }
        watch.poll(waker, Duration::MAX).map(Ok)
    });
    // However the wait ended, the last records may not have been looked at.
    met.or_else(|kind| {
        let error = || WaitError::of_job(job, &wanted(count), kind, &arrived(&sink.elements()));
        watch.look().ok_or_else(error)
    })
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
    let reached = follow(job, |_| match (is_reached(), job.outcome().error()) {
        (_, Some(error)) => Poll::Ready(Err(WaitErrorKind::Failed(error))),
        (true, None) => Poll::Ready(Ok(())),
        (false, None) => Poll::Pending,
    });
    reached.map_err(|kind| WaitError::of_job(job, wanted, kind, ""))
}

/// Asks `ready` whenever `job` has done some work, for as long as a test's wait may take.
fn follow<R>(
    job: &JobRef,
    mut ready: impl FnMut(&Waker) -> Poll<Result<R, WaitErrorKind>>,
) -> Result<R, WaitErrorKind> {
    let mut following = None;
    classify(job.wait_until(Goal::Job, Some(job.host().wait_timeout()), |waker| {
        following.get_or_insert_with(|| job.outcome().follow(waker));
        ready(waker)
    }))?
}
