//! Starting all of an attempt's threads, or none.

use std::error::Error;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use catchment_collect::JobError;
use catchment_collect::engine::sync::Mutex;

use super::Feeder;
use crate::job::Control;

pub(crate) type Spawner = Arc<dyn Fn(JobThread) -> io::Result<JoinHandle<()>> + Send + Sync>;

/// The work of one of a job's threads, for
/// [`set_thread_spawner`](crate::Environment::set_thread_spawner). Dropping it unrun fails the job.
pub struct JobThread {
    name: String,
    index: usize,
    /// Shared with [`spawn_all`], which keeps it until it knows whether every thread has started.
    body: Arc<Body>,
}

struct Body {
    run: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    control: Arc<Control>,
}

impl JobThread {
    /// The thread's default name: `catchment-0` for a worker, `catchment-in-0` for a source.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The thread's number in its job. Workers come first: thread `i` runs subtask `i`.
    pub fn index(&self) -> usize {
        self.index
    }

    /// Does the work. Call it on the new thread.
    pub fn run(self) {
        let run = self.body.run.lock().take();
        run.into_iter().for_each(|run| run());
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        if self.run.get_mut().is_some() {
            self.control.halt(SpawnerFault::DroppedThread.into());
        }
    }
}

impl fmt::Debug for JobThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobThread").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Returns the threads of the `workers`: nobody ever waits for a source's.
pub(super) fn spawn_all(
    workers: Vec<Box<dyn FnOnce() + Send>>,
    feeders: Vec<Feeder>,
    control: &Arc<Control>,
    spawner: Option<&Spawner>,
) -> Result<Vec<JoinHandle<()>>, JobError> {
    let worker_count = workers.len();
    let body = |run| Arc::new(Body { run: Mutex::new(Some(run)), control: control.clone() });
    let bodies: Vec<_> = workers.into_iter().chain(feeders).map(body).collect();
    // After `bodies`, so that it is dropped first and its cause wins.
    let mut on_unwind = HaltOnDrop(Some(control));

    let mut threads = Vec::with_capacity(bodies.len());
    let spawned = bodies.iter().cloned().enumerate().try_for_each(|(index, body)| {
        let name = match index.checked_sub(worker_count) {
            None => format!("catchment-{index}"),
            Some(source) => format!("catchment-in-{source}"),
        };
        let job_thread = JobThread { name, index, body };
        threads.push(match spawner {
            Some(spawn) => spawn(job_thread)?,
            None => {
                thread::Builder::new().name(job_thread.name.clone()).spawn(|| job_thread.run())?
            }
        });
        Ok(())
    });
    on_unwind.0 = None;
    threads.truncate(worker_count);
    let Err(error) = spawned.map_err(|error| JobError::Spawn(Arc::new(error))) else {
        return Ok(threads);
    };
    control.halt(error.clone());
    drop(bodies);
    threads.into_iter().for_each(|thread| drop(thread.join()));
    Err(error)
}

/// Ends the threads that have started, if the spawner panics.
struct HaltOnDrop<'a>(Option<&'a Control>);

impl Drop for HaltOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(control) = self.0 {
            control.halt(SpawnerFault::Panicked.into());
        }
    }
}

#[derive(Debug)]
enum SpawnerFault {
    DroppedThread,
    Panicked,
}

impl fmt::Display for SpawnerFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::DroppedThread => "the thread spawner dropped a thread without running it",
            Self::Panicked => "the thread spawner panicked",
        })
    }
}

impl Error for SpawnerFault {}

impl From<SpawnerFault> for JobError {
    fn from(fault: SpawnerFault) -> Self {
        Self::Spawn(Arc::new(io::Error::other(fault)))
    }
}
