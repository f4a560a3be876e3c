//! A task's side of the metrics.

use std::sync::Arc;
use std::time::Duration;

use catchment_collect::Origin;
use catchment_collect::engine::sync::Instant;

use crate::job::{Probe, Reading};
use crate::util::trace;
use crate::worker::{Pass, TaskStep};

pub(crate) struct Meter {
    /// Tasks write it, and never read it to decide anything.
    pub(super) reading: Reading,
    probe: Arc<Probe>,
    #[cfg_attr(not(feature = "tracing"), expect(dead_code))]
    name: (Origin, usize),
}

impl Meter {
    /// A meter whose counters go on from those of the job's earlier attempts.
    pub(crate) fn new(probe: Arc<Probe>, origin: &Origin, subtask: usize) -> Self {
        let Reading { records_in, records_out, busy, held, .. } = probe.read();
        let reading = Reading { records_in, records_out, busy, held, ..Reading::default() };
        Self { reading, probe, name: (origin.clone(), subtask) }
    }

    /// Notes that the task is held back.
    pub(super) fn hold(&mut self) -> TaskStep {
        if self.reading.held_since.is_none() {
            self.reading.held_since = Some(Instant::now());
            self.publish();
        }
        TaskStep::Held
    }

    /// Notes that the task has not been held back since `now`.
    fn release(&mut self, now: Instant) {
        if let Some(since) = self.reading.held_since.take() {
            self.reading.held += now - since;
        }
    }

    /// Notes a call at `start` that found nothing to do.
    pub(super) fn record_idle(&mut self, start: Instant) {
        if self.reading.held_since.is_some() {
            self.release(start);
            self.publish();
        }
    }

    /// Notes a call that began at `start` and has just ended, and returns how long it took, unless the
    /// job must not go by real time.
    pub(super) fn record_call(&mut self, start: Instant, pass: &mut Pass<'_>) -> Option<Duration> {
        let took = *pass.call_ended.insert(Instant::now()) - start;
        self.reading.busy += took;
        self.release(start);
        pass.choices.is_real_time().then_some(took)
    }

    pub(super) fn publish(&self) {
        self.probe.publish(&self.reading);
    }

    pub(super) fn finish(&mut self) -> TaskStep {
        self.reading.finished = true;
        if self.reading.held_since.is_some() {
            self.release(Instant::now());
        }
        self.publish();
        trace!(
            debug,
            operator = %self.name.0,
            subtask = self.name.1,
            records_in = self.reading.records_in,
            records_out = self.reading.records_out,
            "subtask finished"
        );
        TaskStep::Finished
    }
}
