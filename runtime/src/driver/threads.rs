//! A thread for each worker, and for each source that may block.

use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::{fmt, io};

use catchment_collect::engine::{Lifecycle, Parker};
use catchment_collect::{JobError, JobStatus};

use super::Shared;
use crate::settings::Settings;
use crate::util::lock;
use crate::worker::{Activity, Kit, Worker};

pub(crate) type Spawner = Arc<dyn Fn(JobThread) -> io::Result<JoinHandle<()>> + Send + Sync>;

/// The work of one of a job's threads, for
/// [`set_thread_spawner`](crate::Environment::set_thread_spawner). Dropping it unrun fails the job.
pub struct JobThread {
    name: String,
    index: usize,
    /// Shared with [`start`], which keeps it until it knows whether every thread has started.
    body: Arc<Body>,
}

struct Body {
    run: Mutex<Option<Box<dyn FnOnce() + Send>>>,
    lifecycle: Arc<Lifecycle>,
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
        let run = lock(&self.body.run).take();
        run.into_iter().for_each(|run| run());
    }
}

impl Drop for Body {
    fn drop(&mut self) {
        if lock(&self.run).is_some() {
            let error = io::Error::other("the thread spawner dropped a thread without running it");
            self.lifecycle.fail(JobError::Spawn(error.into()));
        }
    }
}

impl fmt::Debug for JobThread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JobThread").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Starts the threads, which do nothing until the job starts. Returns those of the workers:
/// nobody ever waits for a source.
pub(super) fn start(
    kits: Vec<Kit>,
    feeders: Vec<Box<dyn FnOnce() + Send>>,
    shared: &Arc<Shared>,
    settings: &Settings,
) -> Result<Vec<JoinHandle<()>>, JobError> {
    let mut crew = Crew { parkers: kits.iter().map(|kit| kit.parker.clone()).collect(), shared };
    let workers = kits.into_iter().map(|kit| -> Box<dyn FnOnce() + Send> {
        let (parker, lifecycle) = (kit.parker.clone(), shared.lifecycle.clone());
        let worker = Worker::new(kit, shared.clone(), None);
        Box::new(move || work(worker, &parker, &lifecycle))
    });
    let body =
        |run| Arc::new(Body { run: Mutex::new(Some(run)), lifecycle: shared.lifecycle.clone() });
    let bodies: Vec<_> = workers.chain(feeders).map(body).collect();

    let mut threads = Vec::with_capacity(bodies.len());
    for (index, body) in bodies.iter().cloned().enumerate() {
        let name = match index.checked_sub(crew.parkers.len()) {
            None => format!("catchment-{index}"),
            Some(source) => format!("catchment-in-{source}"),
        };
        let job_thread = JobThread { name, index, body };
        let spawned = match &settings.spawner {
            Some(spawn) => spawn(job_thread),
            None => thread::Builder::new().name(job_thread.name.clone()).spawn(|| job_thread.run()),
        };
        match spawned {
            Ok(thread) => threads.push(thread),
            Err(error) => {
                let error = JobError::Spawn(error.into());
                shared.lifecycle.fail(error.clone());
                threads.truncate(crew.parkers.len());
                drop((crew, bodies));
                threads.into_iter().for_each(|thread| drop(thread.join()));
                return Err(error);
            }
        }
    }
    threads.truncate(crew.parkers.len());
    crew.parkers.clear();
    Ok(threads)
}

/// Sends the waiting workers home if starting fails, even by a panic in the spawner.
struct Crew<'a> {
    parkers: Vec<Parker>,
    shared: &'a Shared,
}

impl Drop for Crew<'_> {
    fn drop(&mut self) {
        if !self.parkers.is_empty() {
            let error = io::Error::other("the thread spawner panicked");
            self.shared.lifecycle.fail(JobError::Spawn(error.into()));
            self.parkers.iter().for_each(|parker| parker.waker().wake_by_ref());
        }
    }
}

/// A worker's thread.
fn work(mut worker: Worker, parker: &Parker, lifecycle: &Lifecycle) {
    while lifecycle.status() == JobStatus::Created {
        if !parker.spin() {
            parker.park(None);
        }
    }
    loop {
        match worker.step() {
            Activity::Worked => {}
            Activity::Idle { .. } if parker.spin() => {}
            Activity::Idle { timeout, settled } => {
                if settled {
                    parker.settle();
                }
                lifecycle.report_progress();
                parker.park(timeout);
            }
            Activity::Done => break,
        }
    }
    drop(worker);
    parker.retire();
    lifecycle.report_progress();
}
