//! Each way's two ends: the sink that the job writes to, and what the calling thread reads.

use std::hint::black_box;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread;
use std::vec::Drain;

use super::Way;
use crate::{
    BoxError, CollectIter, CollectingSink, DataStream, JobHandle, JobStatus, Sink, SinkCursor,
};

const CHANNEL_RECORDS: usize = 16_384;
const CHANNEL_BATCHES: usize = 16;
const UNPOISONED: &str = "nothing panics under the lock";

pub(super) enum Reader<T> {
    Nobody,
    Sink(SinkCursor<T>),
    Vec(Arc<Mutex<Vec<T>>>),
    Output(CollectIter<T>),
    Batches(Receiver<Vec<T>>),
    Records(Receiver<T>),
}

impl<T: Send + Sync + 'static> Reader<T> {
    /// Ends `stream` in this way.
    pub(super) fn attach(way: Way, stream: DataStream<T>) -> Self {
        match way {
            Way::Discard => {
                stream.for_each(consume);
                Self::Nobody
            }
            Way::CollectingSink => {
                let sink = CollectingSink::new();
                stream.sink_to(&sink);
                Self::Sink(sink.cursor())
            }
            Way::MutexVecPerBatch => {
                let vec = Arc::new(Mutex::new(Vec::new()));
                let shared = Arc::clone(&vec);
                for_each_batch(stream, move |batch| shared.lock().expect(UNPOISONED).extend(batch));
                Self::Vec(vec)
            }
            Way::MutexVecPerRecord => {
                let vec = Arc::new(Mutex::new(Vec::new()));
                let shared = Arc::clone(&vec);
                stream.for_each(move |record| shared.lock().expect(UNPOISONED).push(record));
                Self::Vec(vec)
            }
            Way::CollectAsync => Self::Output(stream.collect_async()),
            // A send fails only if the reader has panicked.
            Way::ChannelPerBatch => {
                let (sender, receiver) = sync_channel(CHANNEL_BATCHES);
                for_each_batch(stream, move |batch| drop(sender.send(batch.collect())));
                Self::Batches(receiver)
            }
            Way::ChannelPerRecord => {
                let (sender, receiver) = sync_channel(CHANNEL_RECORDS);
                stream.for_each(move |record| drop(sender.send(record)));
                Self::Records(receiver)
            }
        }
    }

    /// Reads and drops all the records of a way that streams them. One that keeps them is given back.
    pub(super) fn read_to_end(self) -> Option<Self> {
        match self {
            // If the output ends in an error, the job reports it too.
            Self::Output(output) => output.flatten().for_each(consume),
            Self::Batches(batches) => batches.into_iter().flatten().for_each(consume),
            Self::Records(records) => records.into_iter().for_each(consume),
            Self::Nobody | Self::Sink(_) | Self::Vec(_) => return Some(self),
        }
        None
    }

    /// Waits for the one record that is on its way, and says whether it came.
    pub(super) fn receive(&mut self, job: &JobHandle) -> bool {
        match self {
            Self::Nobody => false,
            Self::Sink(cursor) => poll(job, || !cursor.read().is_empty()),
            Self::Vec(vec) => poll(job, || vec.lock().expect(UNPOISONED).pop().is_some()),
            Self::Output(output) => matches!(output.next(), Some(Ok(_))),
            Self::Batches(batches) => batches.recv().is_ok(),
            Self::Records(records) => records.recv().is_ok(),
        }
    }
}

/// Asks until `has_come`, or the job has ended.
fn poll(job: &JobHandle, mut has_come: impl FnMut() -> bool) -> bool {
    while !has_come() {
        if job.status() != JobStatus::Running {
            return false;
        }
        thread::yield_now();
    }
    true
}

/// Drops a record that the optimiser must still have built.
fn consume<T>(record: T) {
    black_box(&record);
}

fn for_each_batch<T: Send + 'static>(
    stream: DataStream<T>,
    write: impl FnMut(Drain<'_, T>) + Clone + Send + 'static,
) {
    stream.add_sink(move |_, _| Ok(PerBatch(write)));
}

struct PerBatch<F>(F);

impl<T, F: FnMut(Drain<'_, T>) + Send + 'static> Sink<T> for PerBatch<F> {
    fn write(&mut self, records: Drain<'_, T>) -> Result<(), BoxError> {
        (self.0)(records);
        Ok(())
    }
}
