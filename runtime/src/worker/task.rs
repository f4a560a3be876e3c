//! One unit of a worker's work, and what it is told.

use std::task::Waker;
use std::time::Duration;

use catchment_collect::engine::sync::Instant;
use catchment_core::BoxError;

use super::{BATCH_TIME, Choices, Links};
use crate::checkpoint::Orders;
use crate::job::{Awaited, Control};
use crate::util::{Padded, earlier};

/// One subtask of a source, an operator or a sink, or a piece of the exchange between two.
pub(crate) trait Task: Send {
    /// Moves at most about one batch, and never waits.
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError>;

    /// Tells its input what a record costs from here on, given what its outputs say. A worker calls
    /// this from its last task to its first.
    fn pass_cost_back(&mut self, links: &mut Links);

    /// `step` has failed: hands on what was emitted before that, and takes no more input. It is
    /// stepped again until it has `Finished`, and must run no more of its user's code.
    fn abort(&mut self, links: &mut Links);

    /// Whether it holds no record, but as state that it saves. It need not count what makes it `Held`.
    fn is_drained(&self, _: &Links) -> bool {
        true
    }

    /// Whether it is keeping records waiting until a side input has ended.
    fn reads_a_side(&self) -> bool {
        false
    }

    /// Saves its part of the checkpoint of this id.
    fn save(&mut self, _id: u64) -> Result<(), BoxError> {
        Ok(())
    }
}

impl<T: Task> Task for Padded<T> {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        T::step(self, links, pass)
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        T::pass_cost_back(self, links);
    }

    fn abort(&mut self, links: &mut Links) {
        T::abort(self, links);
    }

    fn is_drained(&self, links: &Links) -> bool {
        T::is_drained(self, links)
    }

    fn reads_a_side(&self) -> bool {
        T::reads_a_side(self)
    }

    fn save(&mut self, id: u64) -> Result<(), BoxError> {
        T::save(self, id)
    }
}

/// What came of [`Task::step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskStep {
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
    pub(crate) control: &'a Control,
    pub(crate) waker: &'a Waker,
    pub(crate) choices: &'a mut dyn Choices,
    /// As [`Choices::is_real_time`] says.
    pub(crate) is_real_time: bool,
    /// Whether partial buffers should go out, after whatever this pass adds to them.
    pub(crate) flush: bool,
    /// Whether the worker may sleep if this pass moves nothing.
    pub(crate) is_thorough: bool,
    pub(crate) orders: &'a Orders,
    /// For a source or an operator to set when it has done something that a checkpoint would save.
    pub(crate) has_changed: bool,
    /// The earliest times that a task waits for.
    pub(super) awaited: Awaited,
    /// The shortest real time after which a task wants another try.
    pub(super) retry: Option<Duration>,
    /// When an earlier task ended a call, if the worker has done next to nothing since.
    pub(super) previous_call_ended: Option<Instant>,
    /// The same for this task.
    pub(crate) call_ended: Option<Instant>,
}

impl<'a> Pass<'a> {
    /// The time at which a call of user code begins. Neighbours share a reading of the clock.
    /// Without real time, calls are not timed.
    pub(crate) fn begin_call(&mut self) -> Option<Instant> {
        self.is_real_time.then(|| self.previous_call_ended.take().unwrap_or_else(Instant::now))
    }

    /// For a task that runs user code outside a call, which must not count towards the next one.
    pub(crate) fn forget_the_time(&mut self) {
        (self.previous_call_ended, self.call_ended) = (None, None);
    }

    /// Says whether a call that began at `start` has lasted long enough, or the attempt is halted.
    pub(crate) fn time_limit(&self, start: Option<Instant>) -> impl Fn() -> bool + use<'a> {
        let control = self.control;
        move || control.is_halted() || start.is_some_and(|start| start.elapsed() >= BATCH_TIME)
    }

    /// Asks for a pass when the job's clock reaches `time`.
    pub(crate) fn wake_at(&mut self, time: i64) {
        self.awaited.processing_time = earlier(self.awaited.processing_time, Some(time));
    }

    /// Says that the task has something due at this watermark, if it is some.
    pub(crate) fn await_watermark(&mut self, time: Option<i64>) {
        self.awaited.watermark = earlier(self.awaited.watermark, time);
    }

    /// Asks for a pass after this much real time, if it is some.
    pub(crate) fn retry_in(&mut self, time: Option<Duration>) {
        self.retry = earlier(self.retry, time);
    }

    /// The step of a task that waits for [`uptime`](Choices::uptime) to pass. Where that passes
    /// only by asking, the wait is work.
    pub(crate) fn wait_for(&mut self, time: Duration) -> TaskStep {
        self.retry_in(Some(time));
        if self.is_real_time { TaskStep::Held } else { TaskStep::Worked }
    }
}
