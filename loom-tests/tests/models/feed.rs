//! Models of a blocking source's thread and the worker that takes its records.

use std::sync::{Arc, mpsc};
use std::task::Waker;

use catchment::modelled::{Fault, Feed, Parker, Taken, pump};
use catchment::{BoxError, Source, SourceOutput, SourceStatus};
use catchment_collect::engine::Cost;
use catchment_core::plumbing::Batch;
use loom::sync::Mutex;
use loom::sync::atomic::{AtomicBool, Ordering::Relaxed};
use loom::thread::{self, JoinHandle};
use loom_tests::model;

/// How many records fill a feed whose batches hold one.
const CAPACITY: usize = 4;

type Status = Result<SourceStatus, BoxError>;

struct Reads<F>(F);

impl<F: FnMut(&mut SourceOutput<'_, usize>) -> Status + Send + 'static> Source for Reads<F> {
    type Item = usize;

    fn read(&mut self, out: &mut SourceOutput<'_, usize>) -> Status {
        (self.0)(out)
    }
}

/// The worker's side of a feed.
struct Worker {
    feed: Arc<Feed<usize>>,
    parker: Parker,
    records: Vec<usize>,
}

impl Worker {
    /// Starts the thread of a source that calls `read`. It returns how many reads it made.
    fn beside(
        mut read: impl FnMut(usize, &mut SourceOutput<'_, usize>) -> Status + Send + 'static,
    ) -> (Self, JoinHandle<usize>) {
        let feed = Feed::new(1, false);
        let pumped = feed.clone();
        let thread = thread::spawn(move || {
            let (sender, reads) = mpsc::channel();
            let mut turns = 0..;
            let source = Reads(move |out: &mut SourceOutput<'_, usize>| {
                sender.send(()).unwrap();
                read(turns.next().unwrap(), out)
            });
            pump(|| Ok(source), &pumped);
            reads.try_iter().count()
        });
        (Self { feed, parker: Parker::new(), records: Vec::new() }, thread)
    }

    fn take(&mut self) -> Taken {
        let mut batch = Batch::new();
        let taken = self.feed.take(&mut batch, Cost::ZERO, self.parker.waker());
        self.records.extend(batch.records());
        taken
    }

    fn take_to_end(&mut self) -> Option<Fault> {
        loop {
            match self.take() {
                Taken::Batch { .. } => {}
                Taken::Nothing => self.parker.park(None),
                Taken::End(fault) => return fault,
            }
        }
    }
}

/// Emits the next `count` numbers in each read.
fn emit(count: usize, turn: usize, out: &mut SourceOutput<'_, usize>) {
    (turn * count..(turn + 1) * count).for_each(|record| out.push(record));
}

#[test]
fn a_source_wakes_for_the_start_and_for_room() {
    model(3, || {
        let (mut worker, _) = Worker::beside(|turn, out| {
            emit(CAPACITY, turn, out);
            Ok(if turn == 0 { SourceStatus::More } else { SourceStatus::Finished })
        });
        assert!(worker.take_to_end().is_none());
        assert_eq!(worker.records, Vec::from_iter(0..2 * CAPACITY));
    });
}

#[test]
fn a_source_that_waits_ends_when_the_feed_is_abandoned() {
    for status in [SourceStatus::More, SourceStatus::Pending] {
        model(3, move || {
            let (mut worker, source) = Worker::beside(move |turn, out| {
                emit(CAPACITY, turn, out);
                Ok(status)
            });
            worker.take();
            worker.feed.abandon();
            assert!(source.join().unwrap() <= 1, "it read without room");
        });
    }
}

#[test]
fn a_stop_loses_no_record_that_was_read() {
    for status in [SourceStatus::More, SourceStatus::Pending, SourceStatus::Finished] {
        model(3, move || {
            // The second read fills the feed.
            let count = CAPACITY / 2;
            let (mut worker, source) = Worker::beside(move |turn, out| {
                emit(count, turn, out);
                Ok(status)
            });
            worker.take();
            worker.feed.stop();
            assert!(worker.take_to_end().is_none());
            assert_eq!(worker.records, Vec::from_iter(0..source.join().unwrap() * count));
        });
    }
}

#[test]
fn a_stop_loses_no_error_that_was_read() {
    model(3, || {
        let (mut worker, source) = Worker::beside(|turn, out| {
            emit(1, turn, out);
            Err("broken".into())
        });
        worker.take();
        worker.feed.stop();
        let fault = worker.take_to_end();
        let reads = source.join().unwrap();
        assert_eq!(worker.records.len(), reads);
        assert_eq!(matches!(fault, Some(Fault::Error(_))), reads == 1);
    });
}

#[test]
fn a_pending_source_wakes_for_its_own_waker() {
    model(2, || {
        let shared = Arc::new((AtomicBool::new(false), Mutex::new(None::<Waker>)));
        let outside = shared.clone();
        let (mut worker, _) = Worker::beside(move |_, out| {
            let (has_news, waker) = &*shared;
            *waker.lock().unwrap() = Some(out.waker().clone());
            Ok(if has_news.load(Relaxed) { SourceStatus::Finished } else { SourceStatus::Pending })
        });
        thread::spawn(move || {
            let (has_news, waker) = &*outside;
            has_news.store(true, Relaxed);
            let waker = waker.lock().unwrap().take();
            waker.into_iter().for_each(Waker::wake);
        });
        assert!(worker.take_to_end().is_none());
    });
}

/// An input outlives an attempt, and the next attempt has other workers.
#[test]
fn the_worker_that_asked_last_is_the_one_that_wakes() {
    model(3, || {
        let (mut worker, _) = Worker::beside(|_, _| Ok(SourceStatus::Finished));
        worker.take();
        worker.parker = Parker::new();
        assert!(worker.take_to_end().is_none());
    });
}
