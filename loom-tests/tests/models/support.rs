//! What the models of a job share.
//!
//! loom's timeouts never expire, so nothing is rescued by a retry: a lost wake-up is a deadlock.

use std::array;
use std::task::{Poll, Waker};
use std::time::Duration;

use catchment::modelled::{self, Parker};
use catchment::{Buffering, CollectIter, JobError, Origin};
use catchment_collect::engine::{self, Cost, Goal, JobRef, Writer};

/// A started job, whose waits are the shipped ones.
pub(crate) fn running_job() -> JobRef {
    let job = modelled::job();
    job.outcome().start();
    job
}

/// What a job's handle does in `wait`.
pub(crate) fn wait(job: &JobRef) -> Result<(), JobError> {
    let result = |_: &Waker| job.outcome().result().map_or(Poll::Pending, Poll::Ready);
    job.wait_until(Goal::Job, None, result).unwrap().unwrap()
}

/// Sleeps on `parker` until `is_ready`.
pub(crate) fn park_until(parker: &Parker, mut is_ready: impl FnMut() -> bool) {
    while !is_ready() {
        parker.park(None);
    }
}

/// One worker's end of an output.
pub(crate) struct Worker {
    pub(crate) writer: Writer<u8>,
    pub(crate) parker: Parker,
}

impl Worker {
    /// Offers `records` once, and returns how many the output took.
    pub(crate) fn offer(&mut self, records: &mut Vec<u8>) -> usize {
        let before = records.len();
        self.writer.write(records, Cost::ZERO, false).unwrap();
        before - records.len()
    }

    /// What a worker does with a batch: it sleeps after a try that moved nothing.
    pub(crate) fn write(&mut self, records: &[u8]) {
        let mut records = records.to_vec();
        while !records.is_empty() {
            if self.offer(&mut records) == 0 {
                self.parker.park(None);
            }
        }
    }
}

/// An output of `job` that does not depend on the clock, and its writers.
pub(crate) fn open<const WRITERS: usize>(
    job: &JobRef,
    buffering: Buffering,
) -> ([Worker; WRITERS], CollectIter<u8>) {
    let (writers, output) = engine::output(job.clone(), buffering.patience(Duration::MAX), false);
    let workers = array::from_fn(|_| {
        let parker = Parker::new();
        Worker { writer: writers.writer(WRITERS, Origin::here("output"), parker.waker()), parker }
    });
    (workers, output)
}
