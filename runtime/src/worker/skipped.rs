//! The watermarks that exchanges have left out of a stream, for the timers that ask.
//!
//! A timer sees the first watermark that reaches it, which its subtask may not have been sent. So a
//! sender keeps one list of what it skipped in each batch, and all its receivers share that.

use std::iter::successors;
use std::mem;
use std::sync::Arc;

/// What one sender skipped in one batch.
#[derive(Debug, Default)]
pub(crate) struct Skipped {
    /// The stream's watermark before the batch.
    before: i64,
    /// In order.
    watermarks: Vec<i64>,
    /// What the exchanges before this one had skipped in the batch.
    upstream: Option<Arc<Skipped>>,
    /// The same for the batch before, since a parcel may have parts of several.
    earlier: Option<Arc<Skipped>>,
}

impl Skipped {
    /// The least watermark at or above `time` that was skipped in the batch which reached it.
    pub(crate) fn reaching(&self, time: i64) -> Option<i64> {
        let mut batches = successors(Some(self), |batch| batch.earlier.as_deref());
        let batch = batches.find(|batch| batch.before < time)?;
        let own = batch.watermarks.get(batch.watermarks.partition_point(|&known| known < time));
        let upstream = batch.upstream.as_ref().and_then(|upstream| upstream.reaching(time));
        own.copied().into_iter().chain(upstream).min()
    }
}

/// What one sender has skipped since its buffers were last all empty.
pub(crate) struct SkipLog {
    latest: Option<Arc<Skipped>>,
    batches: usize,
    /// The stream's watermark so far.
    watermark: i64,
    /// Every list that it has made. One that nobody else holds is used again.
    lists: Vec<Arc<Skipped>>,
}

impl SkipLog {
    pub(crate) fn new() -> Self {
        Self { latest: None, batches: 0, watermark: i64::MIN, lists: Vec::new() }
    }

    /// What goes with a parcel that is sent now.
    pub(crate) fn latest(&self) -> Option<Arc<Skipped>> {
        self.latest.clone()
    }

    /// How many batches it covers.
    pub(crate) fn batches(&self) -> usize {
        self.batches
    }

    /// Adds a batch that has left the stream at the watermark `after`, and empties `watermarks`.
    pub(crate) fn add(
        &mut self,
        after: i64,
        watermarks: &mut Vec<i64>,
        upstream: Option<&Arc<Skipped>>,
    ) {
        let before = mem::replace(&mut self.watermark, after);
        if before == after || (watermarks.is_empty() && upstream.is_none()) {
            return;
        }
        let mut list = self.take_unused();
        let skipped = Arc::get_mut(&mut list).expect("nobody else holds it");
        skipped.before = before;
        skipped.watermarks.clear();
        mem::swap(&mut skipped.watermarks, watermarks);
        skipped.upstream = upstream.cloned();
        skipped.earlier = self.latest.take();
        self.latest = Some(list.clone());
        self.lists.push(list);
        self.batches += 1;
    }

    /// All the buffers have been sent.
    pub(crate) fn restart(&mut self) {
        self.latest = None;
        self.batches = 0;
    }

    fn take_unused(&mut self) -> Arc<Skipped> {
        let mut unused = None;
        // From the latest back, since each lets go of the one before.
        for (index, list) in self.lists.iter_mut().enumerate().rev() {
            if let Some(skipped) = Arc::get_mut(list) {
                skipped.upstream = None;
                skipped.earlier = None;
                unused = unused.or(Some(index));
            }
        }
        unused.map_or_else(Arc::default, |index| self.lists.remove(index))
    }
}
