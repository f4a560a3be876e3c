//! A thread for each worker, which parks when nothing moves.

use std::sync::Arc;
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

use catchment_collect::JobError;
use catchment_collect::engine::sync::Mutex;

use super::spawn::spawn_all;
use super::{Attempt, Spawner};
use crate::job::{Control, Driver, Lent};
use crate::parker::Parker;
use crate::worker::{RealTime, Worker, WorkerStep};

pub(super) struct Threads {
    parkers: Vec<Parker>,
    handles: Mutex<Vec<JoinHandle<()>>>,
    /// Those of the threads that have begun to work.
    ids: Arc<Mutex<Vec<ThreadId>>>,
}

pub(super) fn start(
    parkers: Vec<Parker>,
    attempt: Attempt,
    control: &Arc<Control>,
    spawner: Option<&Spawner>,
) -> Result<Threads, JobError> {
    let ids: Arc<Mutex<Vec<ThreadId>>> = Arc::default();
    let bodies = attempt.workers.into_iter().enumerate().map(|(index, parts)| {
        let worker = Worker::new(index, parts, control.clone(), Box::new(RealTime::new()));
        let (parker, control, ids) = (parkers[index].clone(), control.clone(), ids.clone());
        Box::new(move || {
            ids.lock().push(thread::current().id());
            work(worker, &parker, &control);
        }) as _
    });
    let handles = spawn_all(bodies.collect(), attempt.feeders, control, spawner)?;
    Ok(Threads { parkers, handles: Mutex::new(handles), ids })
}

/// A worker's thread.
fn work(mut worker: Worker, parker: &Parker, control: &Control) {
    worker.move_to_this_thread();
    while !control.is_started() && !control.is_halted() {
        if !parker.spin() {
            parker.park(None);
        }
    }
    loop {
        match worker.step() {
            WorkerStep::Worked => {}
            // A sender or a reader may be waiting for this core.
            WorkerStep::Idle { timeout: Some(Duration::ZERO), .. } => thread::yield_now(),
            WorkerStep::Idle { .. } if parker.spin() => {}
            WorkerStep::Idle { timeout, settled } => {
                if settled {
                    parker.settle();
                }
                control.report_progress();
                parker.park(timeout);
            }
            WorkerStep::Done => break,
        }
    }
    drop(worker);
    parker.retire();
    control.report_progress();
}

impl Driver for Threads {
    fn lend_thread(&self) -> Lent {
        Lent::NotNeeded(None)
    }

    fn is_settled(&self) -> bool {
        Parker::all_settled(&self.parkers)
    }

    fn is_worker_thread(&self) -> bool {
        self.ids.lock().contains(&thread::current().id())
    }

    fn join(&self) {
        self.handles.lock().drain(..).for_each(|thread| drop(thread.join()));
    }
}
