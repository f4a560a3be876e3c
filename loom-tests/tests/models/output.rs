//! Models of an output's writers and its reader.

use std::task::Waker;

use catchment::{Buffering, JobError, Origin, modelled};
use catchment_collect::engine::{self, Cost};
use loom::thread;
use loom_tests::model;

use crate::support::{open, park_until, running_job};

#[test]
fn a_reader_wakes_for_a_push() {
    model(3, || {
        let ([mut worker], mut output) = open(&running_job(), Buffering::new());
        thread::spawn(move || [1, 2].map(|record| worker.write(&[record])));
        assert_eq!([(); 2].map(|()| output.next().unwrap().unwrap()), [1, 2]);
    });
}

#[test]
fn a_reader_ends_only_after_every_writers_records() {
    model(2, || {
        let (workers, mut output) = open::<2>(&running_job(), Buffering::new());
        for (mut worker, record) in workers.into_iter().zip(1..) {
            thread::spawn(move || {
                worker.write(&[record]);
                worker.writer.finish();
            });
        }
        assert!(matches!(output.try_to_vec().unwrap()[..], [1, 2] | [2, 1]));
    });
}

#[test]
fn a_reader_gets_the_records_from_before_a_failure_and_then_the_error() {
    model(3, || {
        let job = running_job();
        let ([mut worker], mut output) = open(&job, Buffering::new().capacity(1));
        let control = modelled::control(&job, vec![worker.parker.waker().clone()]);
        thread::spawn(move || {
            assert!(control.begin_to_fail(JobError::Abandoned));
            let mut records = vec![1, 2];
            worker.writer.write(&mut records, Cost::ZERO, control.is_failing()).unwrap();
            assert!(records.is_empty());
            control.worker_stopped(0);
        });
        let items = Vec::from_iter(output.by_ref().map(Result::ok));
        assert_eq!(items, [Some(1), Some(2), None]);
    });
}

#[test]
fn a_reader_that_ends_with_the_job_wakes_for_its_end() {
    model(3, || {
        let job = running_job();
        let (writers, mut output) = engine::output::<u8>(job.clone(), Buffering::new(), false);
        writers.end_with_job();
        let mut writer = writers.writer(1, Origin::here("output"), Waker::noop());
        let outcome = job.outcome().clone();
        thread::spawn(move || {
            writer.finish();
            outcome.end();
        });
        assert!(output.next().is_none());
        assert!(matches!(job.outcome().result(), Some(Ok(()))));
    });
}

#[test]
fn a_reader_on_another_thread_waits_for_the_start_or_the_refusal() {
    for starts in [true, false] {
        model(3, move || {
            let job = modelled::job();
            let ([mut worker], mut output) = open(&job, Buffering::new());
            let reader = thread::spawn(move || output.try_to_vec());
            if starts {
                job.outcome().start();
                worker.writer.finish();
            } else {
                job.outcome().refuse(JobError::Abandoned);
            }
            assert_eq!(reader.join().unwrap().is_ok(), starts);
        });
    }
}

#[test]
fn a_stalled_writer_wakes_for_a_read() {
    model(3, || {
        let ([mut worker], mut output) = open(&running_job(), Buffering::bounded(1));
        thread::spawn(move || {
            worker.write(&[1, 2, 3]);
            worker.writer.finish();
        });
        assert_eq!(output.try_to_vec().unwrap(), [1, 2, 3]);
    });
}

/// The reader does not come back, so no later wait of its own can wake them.
#[test]
fn one_read_wakes_both_stalled_writers() {
    model(2, || {
        let (mut workers, mut output) = open::<2>(&running_job(), Buffering::bounded(2));
        workers[0].write(&[0, 0]);
        let writing = workers.map(|mut worker| thread::spawn(move || worker.write(&[1])));
        assert_eq!(output.next().unwrap().unwrap(), 0);
        writing.into_iter().for_each(|thread| thread.join().unwrap());
        assert_eq!(output.try_drain().unwrap(), [0, 1, 1]);
    });
}

#[test]
fn a_stalled_writer_wakes_for_a_close() {
    model(3, || {
        let ([mut worker], mut output) = open(&running_job(), Buffering::bounded(1));
        let writing = thread::spawn(move || worker.write(&[1, 2]));
        output.close();
        writing.join().unwrap();
        assert!(output.next().is_none());
    });
}

#[test]
fn a_closed_output_yields_nothing_that_is_written_meanwhile() {
    model(3, || {
        let ([mut worker], mut output) = open(&running_job(), Buffering::bounded(1));
        thread::spawn(move || worker.write(&[1, 2]));
        output.close();
        assert!(output.next().is_none());
    });
}

#[test]
fn an_idle_worker_wakes_for_a_close() {
    model(3, || {
        let ([worker], output) = open(&running_job(), Buffering::new());
        thread::spawn(move || park_until(&worker.parker, || worker.writer.is_closed()));
        drop(output);
    });
}
