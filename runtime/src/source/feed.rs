//! The hand-over of single records from other threads to a worker.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::panic::resume_unwind;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::Waker;
use std::time::{Duration, Instant};

use catchment_collect::engine::remember;
use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, Context, Operator, Outlet, Progress};

use super::output::Marks;
use crate::graph::Setup;
use crate::settings::Mode;
use crate::util::lock;

/// How many batches a feed holds before it pushes back.
const CAPACITY: usize = 4;

/// How long the worker leaves a feed alone after it has found several records there. A sender that
/// is that quick would otherwise spend its time fighting the worker for the lock.
const LINGER: Duration = Duration::from_micros(10);

/// Senders add to the last batch, and the worker takes the first however full it is. So a record
/// is visible as soon as it is sent, and batches grow by themselves when the worker lags.
pub(super) struct Feed<T>(Mutex<State<T>>);

pub(super) struct State<T> {
    batches: VecDeque<Batch<T>>,
    spares: Vec<Batch<T>>,
    pub(super) batch_size: usize,
    marks: Marks,
    /// Whether the worker has asked for records yet.
    pub(super) started: bool,
    /// Whether nothing more is accepted.
    pub(super) closed: bool,
    /// What the worker reports once it has taken all the records.
    fault: Option<Fault>,
    /// The worker, while it waits.
    worker: Option<Waker>,
    /// Senders that wait for room, for the start or for the end.
    senders: Vec<Waker>,
}

pub(super) enum Fault {
    Error(BoxError),
    Panic(Box<dyn Any + Send>),
}

impl<T> Feed<T> {
    pub(super) fn new(batch_size: usize) -> Arc<Self> {
        Arc::new(Self(Mutex::new(State {
            batches: VecDeque::new(),
            spares: Vec::new(),
            batch_size: batch_size.max(1),
            marks: Marks::new(),
            started: false,
            closed: false,
            fault: None,
            worker: None,
            senders: Vec::new(),
        })))
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State<T>> {
        lock(&self.0)
    }

    /// Ends the stream after what has been sent, with `fault` if there is one.
    pub(super) fn close(&self, fault: Option<Fault>) {
        let mut state = self.lock();
        if !mem::replace(&mut state.closed, true) {
            state.fault = fault;
            let worker = state.worker.take();
            wake_senders(state);
            wake(worker);
        }
    }
}

impl<T> State<T> {
    #[inline]
    pub(super) fn is_full(&self) -> bool {
        self.batches.len() >= CAPACITY && self.needs_batch()
    }

    #[inline]
    fn needs_batch(&self) -> bool {
        self.batches.back().is_none_or(|last| last.len() >= self.batch_size)
    }

    /// Has `sender` woken when the worker next takes a batch, or the feed closes.
    pub(super) fn wake_later(&mut self, sender: &Waker) {
        remember(&mut self.senders, sender);
    }

    /// Lets `add` append to the feed, full or not. Returns the worker, if it has to be woken.
    #[inline]
    #[must_use]
    pub(super) fn send(&mut self, add: impl FnOnce(&mut Batch<T>, &mut Marks)) -> Option<Waker> {
        if self.needs_batch() {
            self.batches.push_back(self.spares.pop().unwrap_or_default());
        }
        add(self.batches.back_mut().expect("there is a batch by now"), &mut self.marks);
        self.worker.take()
    }
}

/// Call it outside the lock: in an inline job, waking the worker wakes the job's waiters.
#[inline]
pub(super) fn wake(worker: Option<Waker>) {
    if let Some(worker) = worker {
        worker.wake();
    }
}

/// Wakes senders outside the lock, since their wakers may be anybody's code.
fn wake_senders<T>(mut state: MutexGuard<'_, State<T>>) {
    match state.senders.len() {
        0 => {}
        // The usual case keeps the list's buffer.
        1 => {
            let sender = state.senders.pop();
            drop(state);
            sender.into_iter().for_each(Waker::wake);
        }
        _ => {
            let senders = mem::take(&mut state.senders).into_iter();
            drop(state);
            senders.for_each(Waker::wake);
        }
    }
}

/// The source that a worker runs to empty a feed.
pub(super) struct Intake<T> {
    feed: Arc<Feed<T>>,
    /// Whether senders run beside the worker, and not in turn with it.
    concurrent: bool,
    /// Until when the feed is left alone.
    linger: Option<Instant>,
}

impl<T> Intake<T> {
    pub(super) fn new(feed: Arc<Feed<T>>) -> Self {
        Self { feed, concurrent: false, linger: None }
    }

    /// Applies the job's final settings.
    pub(super) fn set_up(mut self, setup: &Setup<'_>) -> Self {
        self.feed.lock().batch_size = setup.batch_size;
        self.concurrent = setup.mode == Mode::Threads;
        self
    }
}

impl<T> Operator<(), T> for Intake<T> {
    fn process(
        &mut self,
        _: &mut Batch<()>,
        out: &mut Outlet<T>,
        cx: &Context<'_>,
    ) -> Result<Progress, BoxError> {
        self.linger.take_if(|until| *until <= Instant::now());
        if self.linger.is_some() {
            // The sender or the reader may be waiting for this core.
            std::thread::yield_now();
            // Waiting lets the worker flush what it has, and the wake-up brings it back.
            cx.waker.wake_by_ref();
            return Ok(Progress::Waiting);
        }
        let mut state = self.feed.lock();
        let first_call = !mem::replace(&mut state.started, true);
        if let Some(mut batch) = state.batches.pop_front() {
            let streaming = state.batches.is_empty() && batch.records().len() > 1;
            self.linger = (self.concurrent && streaming).then(|| Instant::now() + LINGER);
            out.batch().append(&mut batch);
            if state.spares.len() <= CAPACITY {
                state.spares.push(batch);
            }
            wake_senders(state);
            return Ok(Progress::Paused);
        }
        if !state.closed {
            state.worker.get_or_insert_with(|| cx.waker.clone());
            if first_call {
                wake_senders(state);
            }
            return Ok(Progress::Waiting);
        }
        let fault = state.fault.take();
        drop(state);
        match fault {
            None => Ok(Progress::Done),
            Some(Fault::Error(error)) => Err(error),
            Some(Fault::Panic(payload)) => resume_unwind(payload),
        }
    }

    fn stop(&mut self) {
        self.feed.close(None);
    }
}

impl<T> Drop for Intake<T> {
    fn drop(&mut self) {
        self.feed.close(None);
        let _unread = mem::take(&mut self.feed.lock().batches);
    }
}
