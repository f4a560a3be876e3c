//! Models of when a full output grows: for those whom it would hang, and for nobody else.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use catchment::modelled::Parker;
use catchment::{Buffering, CollectError, CollectIter, JobStatus, Origin};
use catchment_collect::engine::{self, Goal, JobRef};
use futures_core::Stream;
use loom::thread;
use loom_tests::model;

use crate::support::{Worker, open, running_job, wait};

const ONE: Buffering = Buffering::new().capacity(1);

/// An output that holds `[1]`, and so is full, and that the calling thread has read before.
fn full_after_a_read(job: &JobRef) -> (Worker, CollectIter<u8>) {
    let ([mut worker], mut output) = open(job, ONE);
    worker.write(&[0]);
    assert_eq!(output.next().unwrap().unwrap(), 0);
    worker.write(&[1]);
    (worker, output)
}

/// Ends `job` once `worker` has written `records`.
fn end_after(job: &JobRef, mut worker: Worker, records: &'static [u8]) {
    let outcome = job.outcome().clone();
    thread::spawn(move || {
        worker.write(records);
        worker.writer.finish();
        outcome.end();
    });
}

#[test]
fn an_unread_output_grows_for_somebody_who_waits_on_the_job() {
    model(3, || {
        let job = running_job();
        let ([worker], mut output) = open(&job, ONE);
        end_after(&job, worker, &[1, 2]);
        wait(&job).unwrap();
        assert_eq!(output.try_to_vec().unwrap(), [1, 2]);
    });
}

#[test]
fn an_unread_output_grows_for_the_reader_of_another() {
    model(3, || {
        let job = running_job();
        let ([mut full], _unread) = open(&job, ONE);
        let ([mut wanted], mut output) = open(&job, ONE);
        thread::spawn(move || {
            full.write(&[1, 2]);
            wanted.write(&[3]);
        });
        assert_eq!(output.next().unwrap().unwrap(), 3);
    });
}

#[test]
fn an_unread_output_grows_for_a_poll() {
    model(3, || {
        let job = running_job();
        let ([mut worker], mut output) = open(&job, ONE);
        let writing = thread::spawn(move || worker.write(&[1, 2]));
        assert_eq!(output.job_status(), JobStatus::Running);
        writing.join().unwrap();
        assert_eq!(output.try_drain().unwrap(), [1, 2]);
    });
}

#[test]
fn an_output_grows_when_its_own_reader_waits_on_the_job() {
    model(3, || {
        let job = running_job();
        let (worker, mut output) = full_after_a_read(&job);
        end_after(&job, worker, &[2]);
        wait(&job).unwrap();
        assert_eq!(output.try_to_vec().unwrap(), [1, 2]);
    });
}

#[test]
fn an_output_grows_when_its_own_reader_waits_for_another() {
    model(3, || {
        let job = running_job();
        let (mut full, _left) = full_after_a_read(&job);
        let ([mut wanted], mut output) = open(&job, ONE);
        thread::spawn(move || {
            full.write(&[2]);
            wanted.write(&[3]);
        });
        assert_eq!(output.next().unwrap().unwrap(), 3);
    });
}

#[test]
fn an_output_grows_when_its_own_reader_polls_again_and_not_before() {
    model(3, || {
        let job = running_job();
        let (mut worker, mut output) = full_after_a_read(&job);
        output.job_status();
        assert_eq!(worker.offer(&mut vec![2]), 0);
        let writing = thread::spawn(move || worker.write(&[2]));
        output.job_status();
        writing.join().unwrap();
        assert_eq!(output.try_drain().unwrap(), [1, 2]);
    });
}

#[test]
fn an_output_grows_when_a_thread_that_it_was_handed_to_polls_it() {
    model(3, || {
        let (mut worker, output) = full_after_a_read(&running_job());
        let polling = thread::spawn(move || {
            output.job_status();
            output.job_status();
            output
        });
        worker.write(&[2]);
        assert_eq!(polling.join().unwrap().try_drain().unwrap(), [1, 2]);
    });
}

#[test]
fn an_output_does_not_grow_for_another_threads_wait_or_polls() {
    model(2, || {
        let job = running_job();
        let (mut worker, _output) = full_after_a_read(&job);
        let other = job.clone();
        let waiting = thread::spawn(move || {
            other.outcome().note_poll();
            other.outcome().note_poll();
            wait(&other).unwrap();
        });
        let writing = thread::spawn(move || {
            assert_eq!(worker.offer(&mut vec![2]), 0);
            job.outcome().end();
        });
        writing.join().unwrap();
        waiting.join().unwrap();
    });
}

#[test]
fn an_output_does_not_grow_for_a_reader_who_waits_for_it() {
    model(2, || {
        let (workers, mut output) = open::<2>(&running_job(), ONE);
        assert!(output.try_drain().unwrap().is_empty());
        let writing =
            workers.map(|mut worker| thread::spawn(move || worker.offer(&mut vec![1; 3])));
        assert_eq!(output.next().unwrap().unwrap(), 1);
        for thread in writing {
            assert!(thread.join().unwrap() <= 1);
        }
    });
}

#[test]
fn an_output_grows_for_any_wait_once_its_reader_has_exited() {
    model(2, || {
        let job = running_job();
        let theirs = job.clone();
        let reader = thread::spawn(move || {
            let (worker, output) = full_after_a_read(&theirs);
            end_after(&theirs, worker, &[2]);
            // Here loom can let the writer find the reader alive, and go to sleep.
            theirs.outcome().status();
            output
        });
        wait(&job).unwrap();
        assert_eq!(reader.join().unwrap().try_to_vec().unwrap(), [1, 2]);
    });
}

#[test]
fn a_wait_behind_an_output_that_a_task_has_left_fails_and_the_job_goes_on() {
    model(3, || {
        let job = running_job();
        let buffering = Buffering::bounded(1).patience(Duration::ZERO);
        let (writers, mut output) = engine::output(job.clone(), buffering, false);
        let (parker, task) = (Parker::new(), Parker::new());
        let writer = writers.writer(1, Origin::here("output"), parker.waker());
        let mut worker = Worker { writer, parker };
        worker.write(&[0]);
        assert!(Pin::new(&mut output).poll_next(&mut Context::from_waker(task.waker())).is_ready());
        worker.write(&[1]);

        let writing = thread::spawn(move || worker.write(&[2]));
        let waited = job.wait_until(Goal::Job, None, |_| Poll::<()>::Pending);
        assert!(matches!(waited, Err(CollectError::Job(_))));
        assert_eq!(job.outcome().status(), JobStatus::Running);
        assert_eq!(output.next().unwrap().unwrap(), 1);
        writing.join().unwrap();
    });
}
