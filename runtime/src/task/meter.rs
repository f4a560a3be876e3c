//! A task's side of the metrics.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use catchment_collect::Origin;
use catchment_collect::engine::sync::Instant;

use crate::job::{Probe, Reading};
use crate::util::trace;
use crate::worker::{Pass, TaskStep};

pub(crate) struct Meter {
    /// Tasks write it, and never read it to decide anything.
    reading: Reading,
    /// Whether more than its totals has changed since it was published.
    has_news: bool,
    probe: Arc<Probe>,
    #[cfg(feature = "tracing")]
    name: (Origin, usize),
}

impl Meter {
    /// A meter whose counters go on from those of the job's earlier attempts.
    #[cfg_attr(not(feature = "tracing"), expect(unused_variables))]
    pub(crate) fn new(probe: Arc<Probe>, origin: &Origin, subtask: usize) -> Self {
        let Reading { totals, held, .. } = probe.read();
        let reading = Reading { totals, held, ..Reading::default() };
        Self {
            reading,
            has_news: true,
            probe,
            #[cfg(feature = "tracing")]
            name: (origin.clone(), subtask),
        }
    }

    #[inline]
    pub(super) fn count(&mut self, records_in: usize, records_out: usize) {
        self.reading.totals.records_in += records_in as u64;
        self.reading.totals.records_out += records_out as u64;
    }

    /// Sets a `field` of the reading.
    #[inline]
    pub(super) fn set<V: PartialEq>(&mut self, field: fn(&mut Reading) -> &mut V, value: V) {
        if *field(&mut self.reading) != value {
            *field(&mut self.reading) = value;
            self.has_news = true;
        }
    }

    /// Notes that the task is held back.
    pub(super) fn hold(&mut self) -> TaskStep {
        if self.reading.held_since.is_none() {
            self.set(|r| &mut r.held_since, Some(Instant::now()));
            self.publish();
        }
        TaskStep::Held
    }

    /// Notes that the task has not been held back since `time`, or else since now.
    #[inline]
    fn release(&mut self, time: Option<Instant>) {
        if let Some(since) = self.reading.held_since.take() {
            self.reading.held += time.unwrap_or_else(Instant::now) - since;
            self.has_news = true;
        }
    }

    /// Notes a call at `start` that found nothing to do.
    pub(super) fn record_idle(&mut self, start: Option<Instant>) {
        if self.reading.held_since.is_some() {
            self.release(start);
            self.publish();
        }
    }

    /// Notes a call that began at `start` and has just ended, and returns how long it took, if it was
    /// timed.
    #[inline]
    pub(super) fn record_call(
        &mut self,
        start: Option<Instant>,
        pass: &mut Pass<'_>,
    ) -> Option<Duration> {
        self.release(start);
        let start = start?;
        let took = pass.call_ended.insert(Instant::now()).duration_since(start);
        self.reading.totals.busy_nanos += took.as_nanos() as u64;
        Some(took)
    }

    #[inline]
    pub(super) fn publish(&mut self) {
        if mem::take(&mut self.has_news) {
            self.probe.publish(&self.reading);
        } else {
            self.probe.publish_totals(self.reading.totals);
        }
    }

    pub(super) fn finish(&mut self) -> TaskStep {
        self.set(|r| &mut r.finished, true);
        self.release(None);
        self.publish();
        trace!(
            debug,
            operator = %self.name.0,
            subtask = self.name.1,
            records_in = self.reading.totals.records_in,
            records_out = self.reading.totals.records_out,
            "subtask finished"
        );
        TaskStep::Finished
    }
}
