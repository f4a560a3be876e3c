//! Models of an output's writers and its reader. loom's timeouts never expire, so nothing here is
//! rescued by a retry: a lost wake-up is a deadlock.

use std::{array, mem};

use catchment_collect::engine::{self, Job, Parker, Writer};
use catchment_collect::{Buffering, CollectIter, JobError, Origin};
use loom::thread;
use loom_tests::model;

use crate::lifecycle::{running_job, start, wait};

fn open<const WRITERS: usize>(
    job: &Job,
    buffering: Buffering,
) -> ([Writer<u8>; WRITERS], CollectIter<u8>) {
    let (mut writers, output) = engine::output(job, buffering);
    writers.ignore_recent_reads();
    (array::from_fn(|_| writers.writer(Origin::here("output"))), output)
}

/// What a worker does with a batch: it sleeps after a try that moved nothing.
fn write(writer: &mut Writer<u8>, records: &[u8], worker: &Parker) {
    let (mut left, mut records) = (records.len(), records.to_vec());
    while writer.poll_write(&mut records, worker.waker()).is_pending() {
        if mem::replace(&mut left, records.len()) == records.len() {
            worker.park(None);
        }
    }
}

#[test]
fn a_reader_wakes_for_a_push() {
    model(3, || {
        let (job, worker) = running_job();
        let ([mut writer], mut output) = open(&job, Buffering::new());
        thread::spawn(move || [1, 2].map(|record| write(&mut writer, &[record], &worker)));
        assert_eq!([(); 2].map(|()| output.next().unwrap().unwrap()), [1, 2]);
    });
}

#[test]
fn a_reader_ends_only_after_every_writers_records() {
    model(2, || {
        let (job, _) = running_job();
        let (writers, mut output) = open::<2>(&job, Buffering::new());
        for (mut writer, record) in writers.into_iter().zip(1..) {
            thread::spawn(move || {
                write(&mut writer, &[record], &Parker::new());
                writer.finish();
            });
        }
        assert!(matches!(output.try_to_vec().unwrap()[..], [1, 2] | [2, 1]));
    });
}

#[test]
fn a_reader_gets_the_records_from_before_a_failure_and_then_the_error() {
    model(3, || {
        let (job, worker) = running_job();
        let ([mut writer], mut output) = open(&job, Buffering::new().capacity(1));
        thread::spawn(move || {
            assert!(job.lifecycle().halt(JobError::Cancelled));
            assert!(writer.poll_write(&mut vec![1, 2], worker.waker()).is_ready());
            job.lifecycle().announce();
        });
        let items = Vec::from_iter(output.by_ref().map(Result::ok));
        assert_eq!(items, [Some(1), Some(2), None]);
    });
}

#[test]
fn a_reader_that_ends_with_the_job_wakes_for_its_end() {
    model(3, || {
        let (job, _) = running_job();
        let (mut writers, mut output) = engine::output::<u8>(&job, Buffering::new());
        writers.end_with_job();
        let (mut writer, lifecycle) = (writers.writer(Origin::here("output")), job.lifecycle());
        let ending = lifecycle.clone();
        thread::spawn(move || {
            writer.finish();
            ending.end();
        });
        assert!(output.next().is_none());
        assert!(matches!(lifecycle.outcome(), Some(Ok(()))));
    });
}

#[test]
fn a_reader_on_another_thread_waits_for_the_start_or_the_refusal() {
    for starts in [true, false] {
        model(3, move || {
            let job = Job::new();
            let ([mut writer], mut output) = open(&job, Buffering::new());
            let reader = thread::spawn(move || output.try_to_vec());
            if starts {
                start(&job, &Parker::new());
                writer.finish();
            } else {
                job.refuse(JobError::Abandoned);
            }
            assert_eq!(reader.join().unwrap().is_ok(), starts);
        });
    }
}

#[test]
fn a_stalled_writer_wakes_for_a_read() {
    model(3, || {
        let (job, worker) = running_job();
        let ([mut writer], mut output) = open(&job, Buffering::bounded(1));
        thread::spawn(move || {
            write(&mut writer, &[1, 2, 3], &worker);
            writer.finish();
        });
        assert_eq!(output.try_to_vec().unwrap(), [1, 2, 3]);
    });
}

#[test]
fn one_read_wakes_both_stalled_writers() {
    model(2, || {
        let (job, worker) = running_job();
        let (mut writers, mut output) = open::<2>(&job, Buffering::bounded(1));
        write(&mut writers[0], &[0], &worker);
        for mut writer in writers {
            thread::spawn(move || write(&mut writer, &[1], &Parker::new()));
        }
        assert_eq!([(); 3].map(|()| output.next().unwrap().unwrap()), [0, 1, 1]);
    });
}

#[test]
fn a_stalled_writer_wakes_for_a_close() {
    model(3, || {
        let (job, worker) = running_job();
        let ([mut writer], mut output) = open(&job, Buffering::bounded(1));
        let writing = thread::spawn(move || write(&mut writer, &[1, 2], &worker));
        output.close();
        assert!(output.next().is_none());
        writing.join().unwrap();
        assert!(output.next().is_none());
    });
}

#[test]
fn an_idle_worker_wakes_for_a_close() {
    model(3, || {
        let (job, worker) = running_job();
        let ([writer], output) = open(&job, Buffering::new());
        thread::spawn(move || {
            while !writer.is_closed() {
                worker.park(None);
            }
        });
        drop(output);
    });
}

#[test]
fn a_stalled_writer_wakes_for_somebody_who_waits_on_the_job() {
    model(3, || {
        let (job, worker) = running_job();
        let ([mut writer], mut output) = open(&job, Buffering::new().capacity(1));
        let lifecycle = job.lifecycle().clone();
        thread::spawn(move || {
            write(&mut writer, &[1, 2], &worker);
            writer.finish();
            lifecycle.end();
        });
        wait(&job).unwrap();
        assert_eq!(output.try_to_vec().unwrap(), [1, 2]);
    });
}

#[test]
fn a_stalled_writer_wakes_for_the_reader_of_another_output() {
    model(3, || {
        let (job, worker) = running_job();
        let [([mut full], _unread), ([mut wanted], mut output)] =
            [(); 2].map(|()| open(&job, Buffering::new().capacity(1)));
        thread::spawn(move || {
            write(&mut full, &[1, 2], &worker);
            write(&mut wanted, &[3], &worker);
        });
        assert_eq!(output.next().unwrap().unwrap(), 3);
    });
}
