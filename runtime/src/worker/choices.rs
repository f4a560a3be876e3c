//! The seam between a worker and whatever decides its timing.

use std::time::Duration;

use catchment_collect::engine::sync::{IS_MODEL, Instant};

/// How long a busy worker lets records lie in partial buffers.
const FLUSH_INTERVAL: Duration = Duration::from_millis(1);

/// All that a worker does by the real clock or may do in more than one way. A simulation answers
/// from its seed, and nothing else in a worker differs between it and a real run. The
/// provided methods answer as a real run does.
pub(crate) trait Choices: Send {
    /// Whether time passes while the worker sleeps. If not, it passes only by asking for it.
    fn is_real_time(&self) -> bool;

    /// The time since the worker was made.
    fn uptime(&mut self) -> Duration;

    /// Whether partial buffers should go out now. A yes begins the next interval. If this reads the
    /// real clock, it leaves the reading in `now`.
    fn is_flush_due(&mut self, now: &mut Option<Instant>) -> bool;

    /// Whether this pass leaves out the task of this index.
    fn skips(&mut self, _task: usize) -> bool {
        false
    }

    /// The size of the next batch, from 1 to `max`. Measurements suggest `paced`.
    fn batch_size(&mut self, paced: usize, _max: usize) -> usize {
        paced
    }

    /// Which of `count` inputs to try first. Taking them in turn suggests `next`.
    fn first_input(&mut self, next: usize, _count: usize) -> usize {
        next
    }

    /// Whether to take just one record or mark of an input's batch, so that another input's can come
    /// before the rest. It is not asked in real time.
    fn takes_one(&mut self) -> bool {
        false
    }
}

/// A simulation's choice among things that are ready inside an operator, which must be some. It puts
/// them in any order, and says how many go on now.
pub(crate) type Chooser = Box<dyn FnMut(&mut [usize]) -> usize + Send>;

/// The choices of a job that is not simulated.
pub(crate) struct RealTime {
    started: Instant,
    flushed: Instant,
}

impl RealTime {
    pub(crate) fn new() -> Self {
        let now = Instant::now();
        Self { started: now, flushed: now }
    }
}

impl Choices for RealTime {
    fn is_real_time(&self) -> bool {
        true
    }

    fn uptime(&mut self) -> Duration {
        self.started.elapsed()
    }

    fn is_flush_due(&mut self, now: &mut Option<Instant>) -> bool {
        let now = *now.insert(Instant::now());
        let is_due = !IS_MODEL && now - self.flushed >= FLUSH_INTERVAL;
        if is_due {
            self.flushed = now;
        }
        is_due
    }
}
