//! Models of a job's outcome, and of those who wait for it.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use catchment_collect::engine::{Engine, Job, Parker, Turn};
use catchment_collect::{JobError, JobStatus};
use loom::thread;
use loom_tests::model;

/// An engine whose workers are the model's own threads.
struct Threads;

impl Engine for Threads {
    fn take_turn(&self) -> Turn {
        Turn::Idle(None)
    }

    fn describe(&self) -> String {
        String::new()
    }

    fn wait_timeout(&self) -> Duration {
        Duration::MAX
    }
}

/// Starts `job` with one worker, which sleeps on `worker`.
pub(crate) fn start(job: &Job, worker: &Parker) {
    job.start(Arc::new(Threads), vec![worker.waker().clone()]);
}

/// A started job, and the parker of its worker.
pub(crate) fn running_job() -> (Job, Parker) {
    let (job, worker) = (Job::new(), Parker::new());
    start(&job, &worker);
    (job, worker)
}

/// What a job's handle does in `wait`.
pub(crate) fn wait(job: &Job) -> Result<(), JobError> {
    let (parker, lifecycle) = (Parker::new(), job.lifecycle());
    let _waiter = lifecycle.wait(parker.waker());
    job.block_on(&parker, None, |_| lifecycle.outcome().map_or(Poll::Pending, Poll::Ready)).unwrap()
}

#[test]
fn a_cancel_and_the_end_agree_on_the_outcome() {
    model(3, || {
        let (job, _) = running_job();
        let (worker, handle) = (job.clone(), job.clone());
        thread::spawn(move || worker.lifecycle().end());
        let cancel = thread::spawn(move || {
            handle.lifecycle().fail(JobError::Cancelled);
            handle.lifecycle().status()
        });
        let status = match wait(&job) {
            Ok(()) => JobStatus::Finished,
            Err(_) => JobStatus::Cancelled,
        };
        assert_eq!([cancel.join().unwrap(), job.lifecycle().status()], [status; 2]);
    });
}

#[test]
fn a_cancel_wakes_a_sleeping_worker() {
    model(3, || {
        let (job, parker) = running_job();
        let lifecycle = job.lifecycle().clone();
        thread::spawn(move || {
            while !lifecycle.is_halted() {
                parker.park(None);
            }
            lifecycle.end();
        });
        job.lifecycle().fail(JobError::Cancelled);
        assert!(matches!(wait(&job), Err(JobError::Cancelled)));
    });
}

#[test]
fn the_first_failure_wins_and_everybody_sees_that_one() {
    model(3, || {
        let (job, _) = running_job();
        let failing = [JobError::Cancelled, JobError::Abandoned].map(|cause| {
            let lifecycle = job.lifecycle().clone();
            thread::spawn(move || {
                let won = lifecycle.halt(cause.clone());
                won.then(|| lifecycle.announce()).map(|()| cause.to_string())
            })
        });
        let early = job.lifecycle().error();
        let winners = Vec::from_iter(failing.into_iter().filter_map(|t| t.join().unwrap()));
        assert_eq!(winners, [job.lifecycle().error().unwrap().to_string()]);
        job.lifecycle().end();
        assert_eq!(winners, [wait(&job).unwrap_err().to_string()]);
        assert!(early.is_none_or(|early| winners == [early.to_string()]));
    });
}

/// The way that `barrier` waits.
#[test]
fn a_follower_wakes_when_the_worker_settles() {
    model(3, || {
        let (job, worker) = running_job();
        let (workers, lifecycle) = ([worker.clone()], job.lifecycle().clone());
        thread::spawn(move || {
            worker.settle();
            lifecycle.report_progress();
        });
        let parker = Parker::new();
        let _waiter = job.lifecycle().follow(parker.waker());
        let settled =
            || if Parker::all_settled(&workers) { Poll::Ready(()) } else { Poll::Pending };
        job.block_on(&parker, None, |_| settled()).unwrap();
    });
}
