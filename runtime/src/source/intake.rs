//! The source that a worker runs to empty a feed.

use std::panic::resume_unwind;
use std::sync::Arc;
use std::time::Duration;

use catchment_collect::engine::sync::Instant;
use catchment_core::BoxError;
use catchment_core::plumbing::Batch;

use super::feed::{Fault, Feed, Taken};
use crate::checkpoint::{CutShort, Part};
use crate::driver::Mode;
use crate::plan::Setup;
use crate::task::{Read, SourceContext, SourceLogic};

/// How long the worker leaves a feed alone after it has found several records there. A sender that
/// is that quick would otherwise spend its time fighting the worker for the lock.
const LINGER: Duration = Duration::from_micros(10);

/// The job's side of a feed, which abandons it when dropped. The plan and each attempt share it, so
/// the end of one attempt does not close an input that the next would read.
pub(super) struct FeedReader<T>(pub(super) Arc<Feed<T>>);

impl<T> Drop for FeedReader<T> {
    fn drop(&mut self) {
        self.0.abandon();
    }
}

pub(super) struct Intake<T> {
    reader: Arc<FeedReader<T>>,
    /// Whether senders run beside the worker, and not in turn with it.
    is_concurrent: bool,
    /// Until when the feed is left alone.
    linger: Option<Instant>,
    stop_grace: Duration,
    stopped: Option<Instant>,
    has_left_a_read: bool,
}

impl<T> Intake<T> {
    pub(super) fn new(reader: Arc<FeedReader<T>>, setup: &Setup<'_>) -> Self {
        reader.0.prepare(setup.batch_size());
        Self {
            reader,
            is_concurrent: setup.settings.mode == Mode::Threads,
            linger: None,
            stop_grace: setup.settings.stop_grace,
            stopped: None,
            has_left_a_read: false,
        }
    }

    /// What to do about an empty feed that is still open.
    fn wait(&mut self) -> Read {
        let Some(stopped) = self.stopped else { return Read::Pending(None) };
        let left = self.stop_grace.saturating_sub(stopped.elapsed());
        if !left.is_zero() {
            return Read::Pending(Some(left));
        }
        // Records may still get in before it closes, so the next read finishes.
        self.has_left_a_read = self.reader.0.lock().is_reading;
        self.reader.0.close(None);
        Read::More
    }
}

impl<T: Send + 'static> SourceLogic for Intake<T> {
    type Record = T;

    fn read(&mut self, out: &mut Batch<T>, cx: &SourceContext<'_>) -> Result<Read, BoxError> {
        self.linger.take_if(|until| *until <= Instant::now());
        if self.linger.is_some() {
            // The worker flushes what it has, gives way to other threads, and comes back.
            return Ok(Read::Pending(Some(Duration::ZERO)));
        }
        match self.reader.0.take(out, cx.cost_ahead, cx.waker) {
            Taken::Batch { sender_cost, is_last_queued } => {
                let is_streaming = self.is_concurrent && is_last_queued && out.records().len() > 1;
                self.linger = is_streaming.then(|| Instant::now() + LINGER);
                Ok(Read::MoreMadeElsewhere(sender_cost))
            }
            Taken::Nothing => Ok(self.wait()),
            Taken::End(None) if self.reader.0.lock().is_cut_short => Ok(Read::Pending(None)),
            Taken::End(None) if self.has_left_a_read => Ok(Read::LeftBlocked),
            Taken::End(None) => Ok(Read::Finished),
            Taken::End(Some(Fault::Error(error))) => Err(error),
            Taken::End(Some(Fault::Panic(payload))) => resume_unwind(payload),
        }
    }

    fn stop(&mut self) {
        if self.stopped.is_none() {
            self.stopped = Some(Instant::now());
            self.reader.0.stop();
        }
    }

    fn kind(&self) -> String {
        "input".to_owned()
    }

    fn resume(&mut self, part: &Part) -> Result<(), BoxError> {
        self.commit(part.records);
        if part.finished {
            self.reader.0.close(None);
        }
        Ok(())
    }

    fn commit(&mut self, records: u64) {
        self.reader.0.lock().committed = records;
    }

    fn unread_batches(&self) -> usize {
        self.reader.0.lock().batch_count()
    }

    fn cut_short(&self) -> Option<CutShort> {
        let feed = Arc::downgrade(&self.reader.0);
        Some(Arc::new(move || feed.upgrade().iter().for_each(|feed| feed.cut_short())))
    }
}
