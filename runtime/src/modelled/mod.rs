//! The private parts that wait or wake, for this project's own loom models. It is no promise.

mod aligned;
#[cfg(feature = "checkpoints")]
mod relay;

use std::sync::Arc;
use std::task::Waker;

use catchment_collect::Origin;
use catchment_collect::engine::JobRef;
use catchment_core::BoxError;
use catchment_core::time::Clock;

pub use self::aligned::AlignedWorker;
#[cfg(feature = "checkpoints")]
pub use self::relay::{Relay, RelayLog};
use crate::Input;
pub use crate::driver::alarm::Alarm;
pub use crate::driver::caller::Loan;
use crate::driver::{Attempt, Mode, NewDriver};
pub use crate::exchange::{Channel, Flight, Received};
use crate::job::{ClockChoice, Job, JobClock, Losses, Report, StartedAttempt};
pub use crate::job::{Control, Supervisor};
pub use crate::lookups::wakers::Wakers;
pub use crate::parker::Parker;
pub use crate::source::feed::{Fault, Feed, Taken};
pub use crate::source::pump::pump;
pub use crate::time::{AlignedGenerator, Alignment, HeldEntries};
use crate::worker::{Links, Pass, Task, TaskStep, WorkerParts};

/// A job that has not started, and whose work the model's own threads do.
pub fn job() -> JobRef {
    Arc::new(Job::default()).reference()
}

/// An input of a running job whose work the model's own threads do, and the feed that they take from.
/// It holds four records.
pub fn input<T>() -> (Input<T>, Arc<Feed<T>>) {
    let (job, feed) = (Arc::new(Job::default()), Feed::new(1, false));
    job.outcome.start();
    (Input::new(feed.clone(), job), feed)
}

/// The control of an attempt at `job`, with one worker for each of `wakers`.
pub fn control(job: &JobRef, wakers: Vec<Waker>) -> Arc<Control> {
    let report = Report::new(job.outcome().clone(), Vec::new(), Losses::new(Vec::new()));
    Arc::new(Control::new(Arc::new(report), clock(), wakers))
}

/// A clock that stands still.
pub fn clock() -> Arc<dyn Clock> {
    JobClock::new(&ClockChoice::Virtual).clock
}

/// A running inline job and its control. Its one task is `step`, which says whether it did any work.
pub fn inline_job(step: impl FnMut() -> bool + Send + 'static) -> (JobRef, Arc<Control>) {
    let job = Arc::new(Job::default());
    let driver = NewDriver::new(Mode::Inline, 1, &job.outcome);
    let control = control(&job.reference(), driver.wakers());
    let mut worker = WorkerParts::new(true, 1);
    worker.push(&Origin::here("task"), 0, Steps(step));
    let attempt = Attempt { workers: vec![worker], feeders: Vec::new() };
    let driver = driver.start(attempt, &control, None).expect("it starts no thread");
    job.run(StartedAttempt { control: control.clone(), driver });
    (job.reference(), control)
}

struct Steps<F>(F);

impl<F: FnMut() -> bool + Send> Task for Steps<F> {
    fn step(&mut self, _: &mut Links, _: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        Ok(if (self.0)() { TaskStep::Worked } else { TaskStep::Idle })
    }

    fn pass_cost_back(&mut self, _: &mut Links) {}

    fn abort(&mut self, _: &mut Links) {}
}
