//! The records, keys and functions of a job. They report to a ledger, which springs the fault.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::hash::{Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;
use std::{panic, thread};

use catchment::{BoxError, JobHandle, JobStatus, TimeUnit};

use super::fault::{Action, Site};
use super::{Fault, Row};

/// The message of the planned failure.
pub(crate) const PLANNED: &str = "the planned fault";

thread_local! {
    /// Whether this is the thread of a source that may block.
    pub(crate) static IS_SOURCE_THREAD: Cell<bool> = const { Cell::new(false) };
    static SHIELDED: Cell<bool> = const { Cell::new(false) };
}

/// Drops records in the test's own code, where a panic would not be the job's.
pub(crate) fn discard<T>(records: T) {
    SHIELDED.set(true);
    drop(records);
    SHIELDED.set(false);
}

/// Every record, key and function holds it, so its count of references shows a leak.
pub(crate) struct Ledger {
    fault: Option<Fault>,
    unit: TimeUnit,
    pub(crate) armed: AtomicBool,
    visits: AtomicUsize,
    senders: AtomicU64,
    pub(crate) readers_dropped: AtomicBool,
    story: Mutex<Story>,
    pub(crate) books: Vec<Book>,
}

/// What one source or sink did.
#[derive(Default)]
pub(crate) struct Book {
    /// What a source passed on, or a sink got.
    pub(crate) rows: Mutex<Vec<Row>>,
    /// How many records a source read, or how many of a sink's subtasks finished.
    pub(crate) count: AtomicUsize,
}

/// What was done to the job.
#[derive(Clone, Debug, Default)]
pub(crate) struct Story {
    pub(crate) job: Option<JobHandle>,
    pub(crate) strike: Option<Strike>,
    pub(crate) stopped: bool,
    pub(crate) cancelled: bool,
    /// The job's status right after each cancel.
    pub(crate) after_cancel: Vec<JobStatus>,
    shaken: bool,
}

/// Where the fault struck, as far as the code there knows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Strike {
    pub(crate) node: Option<usize>,
    pub(crate) subtask: Option<usize>,
    pub(crate) returned_error: bool,
    pub(crate) on_source_thread: bool,
}

impl Ledger {
    pub(crate) fn new(fault: Option<Fault>, unit: TimeUnit, nodes: usize) -> Arc<Self> {
        let (armed, visits, senders, readers_dropped, story) = Default::default();
        let books = (0..nodes).map(|_| Book::default()).collect();
        Arc::new(Self { fault, unit, armed, visits, senders, readers_dropped, story, books })
    }

    pub(crate) fn story(&self) -> MutexGuard<'_, Story> {
        self.story.lock().unwrap()
    }

    /// Passes a site that belongs to no node, and cannot return an error.
    pub(crate) fn visit(&self, site: Site) {
        self.pass(site, None, None, false).unwrap();
    }

    pub(crate) fn pass(
        &self,
        site: Site,
        node: Option<usize>,
        subtask: Option<usize>,
        fallible: bool,
    ) -> Result<(), BoxError> {
        let is_due = |fault: &Fault| {
            let counts = fault.site == site && self.armed.load(Relaxed) && !SHIELDED.get();
            counts && self.visits.fetch_add(1, Relaxed) == fault.spared
        };
        let Some(Fault { action, .. }) = self.fault.filter(is_due) else { return Ok(()) };
        let returned_error = fallible && action == Action::Error;
        let on_source_thread = IS_SOURCE_THREAD.get();
        self.story().strike = Some(Strike { node, subtask, returned_error, on_source_thread });
        match action {
            _ if returned_error => return Err(PLANNED.into()),
            // Unlike `panic!`, this skips the hook, through which a fuzzer would report a crash.
            Action::Panic | Action::Error => panic::resume_unwind(Box::new(PLANNED)),
            Action::Cancel => self.steer(|story| story.cancelled = true),
            Action::Stop => self.steer(|story| story.stopped = true),
            Action::DropReaders => self.readers_dropped.store(true, Relaxed),
        }
        Ok(())
    }

    /// Changes the story, and stops or cancels the job as that says, if there is a handle yet.
    pub(crate) fn steer(&self, change: impl FnOnce(&mut Story)) {
        let mut story = self.story();
        change(&mut story);
        let Story { job, stopped, cancelled, .. } = story.clone();
        drop(story);
        let Some(job) = job else { return };
        if stopped {
            job.stop();
        }
        if cancelled {
            job.cancel();
            let status = job.status();
            self.story().after_cancel.push(status);
        }
    }

    /// Panics, once, if the job has failed or was cancelled already.
    fn aftershock(&self) {
        if self.fault.is_some_and(|fault| fault.aftershock) && !thread::panicking() {
            let mut story = self.story();
            let status = story.job.as_ref().map(JobHandle::status);
            if matches!(status, Some(JobStatus::Failed | JobStatus::Cancelled)) && !story.shaken {
                story.shaken = true;
                drop(story);
                panic::resume_unwind(Box::new("an aftershock"));
            }
        }
    }
}

#[cfg_attr(feature = "checkpoints", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Record {
    pub(crate) row: Row,
    /// The subtask that sent it in the high half, and its number among that one's in the low.
    stamp: AtomicU64,
    #[cfg_attr(
        feature = "checkpoints",
        serde(skip, default = "super::recovery::ledger_of_record")
    )]
    ledger: Arc<Ledger>,
}

impl Clone for Record {
    fn clone(&self) -> Self {
        self.ledger.visit(Site::CloneRecord);
        Self { row: self.row, stamp: self.stamp.load(Relaxed).into(), ledger: self.ledger.clone() }
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        self.ledger.visit(Site::DropRecord);
    }
}

/// Checks that each sender's records come in the order in which it sent them, and once.
#[derive(Clone, Default)]
pub(crate) struct Order(BTreeMap<u64, u64>);

impl Order {
    pub(crate) fn see(&mut self, record: &Record) {
        let stamp = record.stamp.load(Relaxed);
        let latest = self.0.insert(stamp >> 32, stamp);
        assert!(latest < Some(stamp), "record {stamp:#x} came after {latest:x?}");
    }
}

#[derive(Clone)]
#[cfg_attr(feature = "checkpoints", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Key {
    pub(crate) value: (u64, i64),
    node: usize,
    #[cfg_attr(feature = "checkpoints", serde(skip, default = "super::recovery::ledger_of_key"))]
    ledger: Arc<Ledger>,
}

impl Hash for Key {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.ledger.pass(Site::Hash, Some(self.node), None, false).unwrap();
        self.value.hash(state);
    }
}

impl PartialEq for Key {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

impl Eq for Key {}

/// What each of a node's functions captures.
pub(crate) struct Agent {
    pub(crate) ledger: Arc<Ledger>,
    node: usize,
    pub(crate) subtask: Option<usize>,
    order: Option<Order>,
    stamp: u64,
}

impl Agent {
    pub(crate) fn new(ledger: &Arc<Ledger>, node: usize, order: Option<Order>) -> Self {
        Self { ledger: ledger.clone(), node, subtask: None, order, stamp: 0 }
    }

    /// So much event time, in the job's unit.
    pub(crate) fn length(&self, time: i64) -> Duration {
        match self.ledger.unit {
            TimeUnit::Millis => Duration::from_millis(time as u64),
            TimeUnit::Micros => Duration::from_micros(time as u64),
            TimeUnit::Nanos => Duration::from_nanos(time as u64),
        }
    }

    pub(crate) fn book(&self) -> &Book {
        &self.ledger.books[self.node]
    }

    pub(crate) fn visit(&self, site: Site) {
        self.ledger.pass(site, Some(self.node), self.subtask, false).unwrap();
    }

    pub(crate) fn try_visit(&self, site: Site) -> Result<(), BoxError> {
        self.ledger.pass(site, Some(self.node), self.subtask, true)
    }

    /// Takes in the subtask's next record.
    pub(crate) fn see(&mut self, record: &Record) -> Row {
        self.order.iter_mut().for_each(|order| order.see(record));
        record.row
    }

    /// Makes the subtask's next record.
    pub(crate) fn make(&mut self, row: Row) -> Record {
        let record = Record { row, stamp: 0.into(), ledger: self.ledger.clone() };
        self.stamp(&record);
        record
    }

    pub(crate) fn stamp(&mut self, record: &Record) {
        if self.stamp == 0 {
            self.stamp = self.ledger.senders.fetch_add(1, Relaxed) << 32;
        }
        self.stamp += 1;
        record.stamp.store(self.stamp, Relaxed);
    }

    pub(crate) fn key(&self, value: (u64, i64)) -> Key {
        self.visit(Site::Key);
        Key { value, node: self.node, ledger: self.ledger.clone() }
    }
}

impl Clone for Agent {
    fn clone(&self) -> Self {
        self.visit(Site::CloneFunction);
        Self { ledger: self.ledger.clone(), order: self.order.clone(), stamp: 0, ..*self }
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.visit(Site::DropFunction);
        self.ledger.aftershock();
    }
}
