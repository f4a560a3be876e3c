//! Models of an attempt's control, of the job's outcome, and of those who wait for it.

use std::array;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use catchment::modelled::{self, Channel, Control, Flight, Parker, Received};
use catchment::{JobError, JobStatus};
use catchment_collect::engine::{Goal, JobRef, wait_for_job};
use loom::thread;
use loom_tests::model;

use crate::support::{park_until, running_job, wait};

/// A started job, the control of its attempt, and the parkers of its workers.
fn attempt<const WORKERS: usize>() -> (JobRef, Arc<Control>, [Parker; WORKERS]) {
    let job = running_job();
    let parkers = array::from_fn(|_| Parker::new());
    let wakers = parkers.iter().map(|parker| parker.waker().clone());
    let control = modelled::control(&job, wakers.collect());
    (job, control, parkers)
}

#[test]
fn a_cancel_and_the_end_agree_on_the_outcome() {
    model(3, || {
        let (job, control, _) = attempt::<1>();
        let worker = control.clone();
        thread::spawn(move || worker.worker_stopped(0));
        let outcome = job.outcome().clone();
        let cancel = thread::spawn(move || {
            control.halt(JobError::Cancelled);
            outcome.status()
        });
        let status = match wait(&job) {
            Ok(()) => JobStatus::Finished,
            Err(_) => JobStatus::Cancelled,
        };
        assert_eq!([cancel.join().unwrap(), job.outcome().status()], [status; 2]);
    });
}

#[test]
fn a_cancel_wakes_a_sleeping_worker() {
    model(3, || {
        let (job, control, [parker]) = attempt();
        let worker = control.clone();
        thread::spawn(move || {
            park_until(&parker, || worker.is_halted());
            worker.worker_stopped(0);
        });
        control.halt(JobError::Cancelled);
        assert!(matches!(wait(&job), Err(JobError::Cancelled)));
    });
}

#[test]
fn the_start_and_a_stop_wake_every_worker() {
    model(2, || {
        let (job, control, parkers) = attempt::<2>();
        for (index, parker) in parkers.into_iter().enumerate() {
            let control = control.clone();
            thread::spawn(move || {
                park_until(&parker, || control.is_started());
                park_until(&parker, || control.is_stopping());
                control.worker_stopped(index);
            });
        }
        control.start();
        control.stop();
        wait(&job).unwrap();
    });
}

#[test]
fn the_first_failure_wins_and_everybody_sees_that_one() {
    model(2, || {
        let (job, control, _) = attempt::<1>();
        let failing = [JobError::Cancelled, JobError::Abandoned].map(|cause| {
            let control = control.clone();
            thread::spawn(move || {
                let won = control.begin_to_fail(cause.clone());
                control.halt(cause.clone());
                won.then(|| cause.to_string())
            })
        });
        let early = job.outcome().error();
        let winners = Vec::from_iter(failing.into_iter().filter_map(|t| t.join().unwrap()));
        assert_eq!(winners, [job.outcome().error().unwrap().to_string()]);
        control.worker_stopped(0);
        assert_eq!(winners, [wait(&job).unwrap_err().to_string()]);
        assert!(early.is_none_or(|early| winners == [early.to_string()]));
    });
}

#[test]
fn the_worker_that_failed_wakes_when_the_other_has_drained() {
    model(2, || {
        let (job, control, [failed, other]) = attempt();
        let draining = control.clone();
        thread::spawn(move || {
            park_until(&other, || draining.is_failing());
            draining.worker_stopped(1);
        });
        thread::spawn(move || {
            assert!(control.begin_to_fail(JobError::Abandoned));
            park_until(&failed, || control.workers_left() == 1);
            control.worker_stopped(0);
        });
        assert!(matches!(wait(&job), Err(JobError::Abandoned)));
    });
}

/// Otherwise it would fire its windows as if the input were whole.
#[test]
fn a_worker_that_finds_an_input_broken_off_knows_of_the_failure() {
    model(3, || {
        let (_job, control, _) = attempt::<1>();
        let wakers = [(); 2].map(|()| std::task::Waker::noop().clone());
        let channel = Arc::new(Channel::<()>::new(1, Flight::new(), wakers));
        let (sender, failing) = (channel.clone(), control.clone());
        thread::spawn(move || {
            failing.begin_to_fail(JobError::Abandoned);
            sender.end();
        });
        thread::yield_now();
        assert!(channel.receive(|()| {}) != Received::End || control.is_failing());
    });
}

#[test]
fn the_end_wakes_two_waiters() {
    model(2, || {
        let job = running_job();
        let (other, outcome) = (job.clone(), job.outcome().clone());
        thread::spawn(move || wait(&other).unwrap());
        thread::spawn(move || outcome.end());
        wait(&job).unwrap();
    });
}

#[test]
fn a_future_that_has_moved_to_another_task_wakes_that_one() {
    model(3, || {
        let job = running_job();
        let outcome = job.outcome().clone();
        thread::spawn(move || outcome.end());
        let result = |_: &Waker| job.outcome().result().map_or(Poll::Pending, Poll::Ready);
        let mut future = Box::pin(job.until(Goal::Job, result));
        let mut is_ready = |parker: &Parker| {
            future.as_mut().poll(&mut Context::from_waker(parker.waker())).is_ready()
        };
        if !is_ready(&Parker::new()) {
            let second = Parker::new();
            park_until(&second, || is_ready(&second));
        }
    });
}

/// The way that `barrier` waits.
#[test]
fn a_follower_wakes_when_the_worker_settles() {
    model(3, || {
        let (job, control, workers) = attempt::<1>();
        let worker = workers[0].clone();
        thread::spawn(move || {
            worker.settle();
            control.report_progress();
        });
        wait_for_job(&job, "a barrier", || Parker::all_settled(&workers)).unwrap();
    });
}
