//! One unit of a worker's work, and what it is told.

use std::task::Waker;
use std::time::Duration;

use catchment_core::BoxError;
use fastrand::Rng;

use super::{Links, TimeLinks};
use crate::driver::Shared;

/// How often a full output is asked whether it may grow, while the job is waited on.
const OUTPUT_RETRY: Duration = Duration::from_millis(50);

/// An operator's subtask, or a piece of the plumbing between two.
pub(crate) trait Task: Send {
    /// Moves at most about one batch.
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<Step, BoxError>;

    /// Hands on what was emitted before `step` failed.
    fn salvage(&mut self, _links: &mut Links) {}

    /// The task's ties to event time, if it runs the operator of this node.
    fn time_links(&mut self, _node: usize) -> Option<&mut TimeLinks> {
        None
    }
}

/// What came of [`Task::step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Worked,
    /// It has nothing to do.
    Idle,
    /// It has something to do, and cannot.
    Held,
    /// It has ended or closed its links, and can be dropped.
    Finished,
}

/// One round over a worker's tasks.
pub(crate) struct Pass<'a> {
    pub(super) shared: &'a Shared,
    pub(super) waker: &'a Waker,
    pub(super) rng: Option<&'a mut Rng>,
    thorough: bool,
    /// Whether partial buffers should go out, after whatever this pass adds to them.
    pub(super) flush: bool,
    /// The earliest processing time that a task waits for.
    timer: Option<i64>,
    /// The shortest real time after which a task wants another try.
    retry: Option<Duration>,
    /// Whether a sink waits for room in its output.
    pub(super) output_full: bool,
}

impl<'a> Pass<'a> {
    pub(super) fn new(
        shared: &'a Shared,
        waker: &'a Waker,
        rng: Option<&'a mut Rng>,
        thorough: bool,
        flush: bool,
    ) -> Self {
        Self { shared, waker, rng, thorough, flush, timer: None, retry: None, output_full: false }
    }

    pub(super) fn wake_at(&mut self, time: i64) {
        self.timer = Some(self.timer.map_or(time, |timer| timer.min(time)));
    }

    pub(super) fn retry_in(&mut self, time: Duration) {
        self.retry = Some(self.retry.map_or(time, |retry| retry.min(time)));
    }

    /// How long the worker may sleep after a pass in which nothing moved.
    pub(super) fn timeout(mut self) -> Option<Duration> {
        if !self.thorough {
            return None;
        }
        if self.output_full && self.shared.lifecycle.is_awaited(self.waker) {
            self.retry_in(OUTPUT_RETRY);
        }
        if let Some(timer) = self.timer {
            self.shared.clock.wake_on_jump(self.waker);
            let left = timer.saturating_sub(self.shared.clock.now());
            self.retry_in(Duration::from_millis(left.try_into().unwrap_or(0)));
        }
        self.retry
    }
}
