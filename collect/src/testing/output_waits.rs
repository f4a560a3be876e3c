//! Waits on the unread records of an output.

use std::fmt::Debug;
use std::task::Poll;
use std::time::Duration;

use super::excerpt::arrived;
use super::pace::Pace;
use super::wait_error::{WaitError, WaitErrorKind, classify, wanted};
use crate::CollectIter;
use crate::buffering::Bounds;
use crate::engine::ResidentWatch;
use crate::engine::growth::LIMIT_BYTES;
use crate::engine::party::Party;
use crate::engine::sync::Instant;

/// Waits for tests. They give up after the environment's wait timeout, 10 seconds by default, or
/// at once if the records cannot come. A wait that fails leaves the records in the iterator.
impl<T: Debug> CollectIter<T> {
    /// Waits for the next `count` records, and takes them.
    ///
    /// # Errors
    /// If they do not come.
    pub fn wait_for(&mut self, count: usize) -> Result<Vec<T>, WaitError> {
        self.hold_until(Some(count), |held| held.len() >= count)?;
        Ok(self.held.by_ref().take(count).collect())
    }

    /// Waits until the unread records meet `condition`, and takes them all. Beyond some hundreds of
    /// records it is not asked after every batch, so it may read them all and the wait stays linear.
    ///
    /// # Errors
    /// If they do not come to meet it, or take 1 GiB first. A higher
    /// [`limit`](crate::Buffering::limit) allows more.
    pub fn wait_until(&mut self, condition: impl FnMut(&[T]) -> bool) -> Result<Vec<T>, WaitError> {
        self.hold_until(None, condition)?;
        Ok(self.held.by_ref().collect())
    }

    fn hold_until(
        &mut self,
        count: Option<usize>,
        mut condition: impl FnMut(&[T]) -> bool,
    ) -> Result<(), WaitError> {
        let (start, timeout) = (Instant::now(), self.job.host().wait_timeout());
        let mut left = Some(timeout);
        let mut pace = Pace::new(self.queue.is_real_time());
        let mut room = Room { bounds: self.queue.bounds, bytes: LIMIT_BYTES, resident: None };
        let kind = loop {
            let held = self.held.as_slice();
            // A count is cheap to check, and is a limit of its own.
            let is_due = count.is_some() || pace.is_due(held.len());
            if is_due && pace.look(held.len(), || condition(held)) {
                return Ok(());
            }
            if count.is_none() && room.is_exceeded_by(held.len()) {
                break WaitErrorKind::TooManyRecords;
            }
            let Some(time) = left else { break WaitErrorKind::TimedOut };
            if let Err(kind) = self.wait_for_news(&mut pace, time) {
                break kind;
            }
            left = timeout.checked_sub(start.elapsed());
        };
        let held = self.held.as_slice();
        if pace.is_behind(held.len()) && condition(held) {
            return Ok(());
        }
        Err(WaitError::of_job(&self.job, &wanted(count), kind, &arrived(held)))
    }

    /// Waits for another batch, or until it is time to look at those that were passed over.
    fn wait_for_news(&mut self, pace: &mut Pace, timeout: Duration) -> Result<(), WaitErrorKind> {
        let (job, reader, len) = (self.job.clone(), Party::this_thread(), self.held.len());
        let waited = job.block_on(Some(timeout), |waker| {
            let filled = self.poll_take(&reader, Some(waker));
            if filled.is_pending() && pace.is_behind(len) {
                if pace.is_due(len) {
                    return Poll::Ready(Ok(true));
                }
                pace.remind(waker, timeout);
            }
            filled
        });
        self.queue.stop_waiting();
        match classify(waited)? {
            Ok(true) => Ok(()),
            Ok(false) => Err(WaitErrorKind::Finished),
            Err(error) => Err(WaitErrorKind::Failed(error)),
        }
    }
}

/// How much a wait for a condition may hold.
struct Room {
    bounds: Bounds,
    bytes: usize,
    /// Stands in for the memory that the records own.
    resident: Option<ResidentWatch>,
}

impl Room {
    fn is_exceeded_by(&mut self, len: usize) -> bool {
        // A lower limit only says when to slow the job, which a wait has no use for.
        if len <= self.bounds.limit.unwrap_or(0) {
            return false;
        }
        let mut used = len.saturating_mul(self.bounds.record_bytes);
        if self.bounds.owns_heap {
            used = used.max(self.resident.get_or_insert_with(ResidentWatch::start).growth());
        }
        used > self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Buffering;

    #[test]
    fn a_wait_holds_its_bytes_or_a_higher_limit() {
        let most = |buffering: Buffering| {
            let mut room =
                Room { bounds: buffering.bounds::<u64>(true), bytes: 80, resident: None };
            (0..100).rfind(|&len| !room.is_exceeded_by(len))
        };
        assert_eq!(most(Buffering::new()), Some(10));
        assert_eq!(most(Buffering::bounded(2)), Some(10));
        assert_eq!(most(Buffering::new().limit(50)), Some(50));
    }
}
