//! The ways of reading a job's outputs, none of which may hang.

use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use catchment::{CollectError, CollectIter, JobHandle, JobStatus};

use super::plan::Reading;
use crate::common::fault::Site;
use crate::common::ledger::{Ledger, Record, discard};

pub(super) struct Reader {
    pub(super) node: usize,
    output: Option<CollectIter<Record>>,
    /// How the output ended, unless it was dropped first.
    pub(super) end: Option<Result<(), CollectError>>,
}

impl Reader {
    pub(super) fn new(node: usize, output: CollectIter<Record>) -> Self {
        Self { node, output: Some(output), end: None }
    }

    /// The output, unless it has ended or is to be dropped.
    fn output(&mut self, ledger: &Ledger) -> Option<&mut CollectIter<Record>> {
        if self.end.is_some() || ledger.readers_dropped.load(Relaxed) {
            discard(self.output.take());
        }
        self.output.as_mut()
    }

    fn note(&self, record: Record, ledger: &Ledger) {
        ledger.books[self.node].rows.lock().unwrap().push(record.row);
        discard(record);
        ledger.visit(Site::Reading);
    }

    /// Waits for one item, and says whether there was one.
    fn read(&mut self, ledger: &Ledger) -> bool {
        let Some(output) = self.output(ledger) else { return false };
        match output.next() {
            Some(Ok(record)) => self.note(record, ledger),
            Some(Err(error)) => self.end = Some(Err(error)),
            None => self.end = Some(Ok(())),
        }
        true
    }

    /// Takes what has arrived.
    fn poll(&mut self, ledger: &Ledger) {
        match self.output(ledger).map(CollectIter::try_drain) {
            Some(Ok(records)) => records.into_iter().for_each(|record| self.note(record, ledger)),
            Some(Err(error)) => self.end = Some(Err(error)),
            None => {}
        }
    }

    pub(super) fn read_all(&mut self, ledger: &Ledger) {
        while self.read(ledger) {}
    }
}

/// Does what is special to this way of reading, which may leave some to read afterwards.
pub(super) fn begin(reading: Reading, readers: &mut [Reader], job: &JobHandle, ledger: &Ledger) {
    let read_each = |readers: &mut [Reader]| {
        readers.iter_mut().filter_map(|reader| reader.read(ledger).then_some(())).count() > 0
    };
    match reading {
        Reading::InTurn => {}
        Reading::Interleaved => while read_each(readers) {},
        Reading::LeftForAWait => {
            read_each(readers);
            _ = job.wait();
        }
        Reading::LeftForStatusPolls => {
            read_each(readers);
            poll_until_over(job, &mut [], ledger);
        }
        Reading::LeftForPollsOfOne => {
            read_each(readers);
            let polled = readers.len().min(1);
            poll_until_over(job, &mut readers[..polled], ledger);
        }
        Reading::PollsOfAll => poll_until_over(job, readers, ledger),
        Reading::Concurrent => thread::scope(|scope| {
            readers.iter_mut().for_each(|reader| _ = scope.spawn(|| reader.read_all(ledger)));
        }),
    }
}

fn poll_until_over(job: &JobHandle, readers: &mut [Reader], ledger: &Ledger) {
    while job.status() == JobStatus::Running {
        readers.iter_mut().for_each(|reader| reader.poll(ledger));
        if !job.step() {
            thread::yield_now();
        }
    }
}
