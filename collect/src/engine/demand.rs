//! Who waits on a job, and whether a full output is in their way.
//!
//! A full output holds up the job, which is right while its reader is merely slow or away. It is a
//! hang if that reader is itself waiting for something behind the output, or if there is no reader
//! yet. So the job notes who read each output last, and who waits or polls.

use std::sync::{Arc, Weak};
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::sync::atomic::{AtomicUsize, Ordering};
use super::sync::{Instant, Mutex, thread_local};
use super::{Subscription, WakeList};
use crate::buffering::Bounds;

/// For how long after a poll the poller counts as waiting.
const POLL_LASTS: Duration = Duration::from_millis(250);

/// How long an output must go unread before its reader is taken to have left it. That is needed where
/// a task waits on the job and reads at once, as in `join!`, and where an output changes hands.
const READER_HAS_LEFT: Duration = Duration::from_secs(1);

/// A reader whose wait has a time limit cannot hang, so its output grows only after this long. A task
/// that reads more often than this may just be slow, so its output grows only a little.
const READER_IS_AWAY: Duration = Duration::from_millis(250);

thread_local! {
    /// It tells threads apart, and whether one has exited.
    static THREAD: Arc<ThreadExit> = Arc::default();
}

/// Those who are woken when a thread exits, by which time it counts as gone.
#[derive(Debug, Default)]
struct ThreadExit(WakeList);

impl Drop for ThreadExit {
    fn drop(&mut self) {
        self.0.wake_all();
    }
}

/// A thread, or a task on it.
#[derive(Clone, Debug)]
pub(crate) struct Party {
    thread: Weak<ThreadExit>,
    /// The address of the task's waker's data.
    task: Option<usize>,
    /// Whether it waits only for a while, and may then go back to reading.
    gives_up: bool,
}

impl Party {
    pub(crate) fn this_thread() -> Self {
        Self {
            thread: THREAD.try_with(Arc::downgrade).unwrap_or_default(),
            task: None,
            gives_up: false,
        }
    }

    pub(crate) fn this_thread_for_a_while() -> Self {
        Self { gives_up: true, ..Self::this_thread() }
    }

    /// A waker with no data, as in `now_or_never`, names no task.
    pub(crate) fn task(waker: &Waker) -> Self {
        let task = Some(waker.data().addr()).filter(|&address| address != 0);
        Self { task, ..Self::this_thread() }
    }

    /// Tasks share threads and move between them, so two tasks are compared by their wakers.
    fn may_be(&self, other: &Self) -> bool {
        match (self.task, other.task) {
            (Some(own), Some(theirs)) => own == theirs,
            _ => self.thread.ptr_eq(&other.thread),
        }
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        self.task == other.task && self.thread.ptr_eq(&other.thread)
    }

    fn is_gone(&self) -> bool {
        self.task.is_none() && self.thread.strong_count() == 0
    }

    /// Has `list` woken when the party is gone.
    fn wake_when_gone(&self, list: &WakeList) -> Option<Subscription> {
        let exit = self.thread.upgrade().filter(|_| self.task.is_none())?;
        Some(exit.0.subscribe(&list.waker()))
    }
}

/// A number that changes whenever an output is read.
#[derive(Clone, Debug, Default)]
pub(crate) struct Position(Arc<CachePadded<AtomicUsize>>);

impl Position {
    #[inline]
    pub(crate) fn set(&self, position: usize) {
        // Relaxed: it guards no data. The readings that count are made by the reader's own thread,
        // or under a lock that it has taken since.
        self.0.store(position, Ordering::Relaxed);
    }

    pub(super) fn get(&self) -> usize {
        // Relaxed: see `set`.
        self.0.load(Ordering::Relaxed)
    }
}

/// What a full output means to those who use the job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Need {
    /// Its reader will come back.
    None,
    /// Somebody waits on the job, but its reader has read lately.
    NotYet,
    /// It has no reader, and nobody is known to wait. Somebody may be, on a sink or a channel.
    Unread,
    /// Its reader waits only for a while, or is a task that may not be waiting at all. Or it has long
    /// been away while somebody else waits, to whom it may have handed the output.
    Modest,
    /// Its reader is a task that waits on the job, and has left it or is slow.
    Likely,
    /// Somebody waits who will not read it first.
    Certain,
}

#[derive(Debug, Default)]
pub(super) struct Demand {
    parties: Mutex<Parties>,
    /// The writers of full outputs.
    pub(super) stalled: WakeList,
}

#[derive(Debug, Default)]
struct Parties {
    /// By the index of each wait's subscription.
    waiting: Vec<Option<Party>>,
    outputs: Vec<Output>,
    last_poll: Option<Instant>,
}

#[derive(Debug)]
struct Output {
    position: Position,
    /// Who read it last.
    reader: Option<Party>,
    /// Wakes the stalled writers when that reader is gone, since the output then has none.
    reader_exit: Option<Subscription>,
    /// What has happened since it was last read.
    since_read: SinceRead,
    /// Whether a task has ever left it unread while waiting, and so does not read alongside.
    has_been_left: bool,
}

#[derive(Debug, Default)]
struct SinceRead {
    position: usize,
    /// When a writer first saw it at this position.
    seen: Option<Instant>,
    reader_began_to_wait: bool,
    reader_polls: usize,
    last_poll: Option<Instant>,
}

impl Output {
    fn since_read(&mut self) -> &mut SinceRead {
        let position = self.position.get();
        if self.since_read.position != position {
            self.since_read = SinceRead { position, ..SinceRead::default() };
        }
        &mut self.since_read
    }

    fn is_unread_for(&mut self, time: Duration, is_real_time: bool) -> bool {
        !is_real_time || self.since_read().seen.get_or_insert_with(Instant::now).elapsed() >= time
    }
}

impl Parties {
    fn read_by(&mut self, party: &Party) -> impl Iterator<Item = &mut SinceRead> {
        let is_theirs =
            |output: &&mut Output| output.reader.as_ref().is_some_and(|r| r.may_be(party));
        self.outputs.iter_mut().filter(is_theirs).map(Output::since_read)
    }
}

impl Demand {
    /// Adds an output, and returns its index.
    pub(super) fn add_output(&self, position: Position) -> usize {
        let mut parties = self.parties.lock();
        parties.outputs.push(Output {
            position,
            reader: None,
            reader_exit: None,
            since_read: SinceRead::default(),
            has_been_left: false,
        });
        parties.outputs.len() - 1
    }

    pub(super) fn set_reader(&self, output: usize, reader: Party) {
        let reader_exit = reader.wake_when_gone(&self.stalled);
        let output = &mut self.parties.lock().outputs[output];
        output.reader = Some(reader);
        output.reader_exit = reader_exit;
    }

    /// The caller must then wake the `stalled` writers, holding no lock.
    pub(super) fn begin_wait(&self, index: usize, party: Party) {
        let mut parties = self.parties.lock();
        parties.read_by(&party).for_each(|since| since.reader_began_to_wait = true);
        if parties.waiting.len() <= index {
            parties.waiting.resize(index + 1, None);
        }
        parties.waiting[index] = Some(party);
    }

    pub(super) fn end_wait(&self, index: usize) {
        let mut parties = self.parties.lock();
        parties.waiting[index] = None;
        while parties.waiting.pop_if(|party| party.is_none()).is_some() {}
    }

    /// The calling thread has asked for something, and found that it is not there yet.
    pub(super) fn poll(&self) {
        let now = Some(Instant::now());
        let mut parties = self.parties.lock();
        parties.last_poll = now;
        for since in parties.read_by(&Party::this_thread()) {
            since.reader_polls += 1;
            since.last_poll = now;
        }
        drop(parties);
        self.stalled.wake_all();
    }

    /// What a full output means now. Without real time, nothing changes by the clock.
    pub(super) fn need(&self, output: usize, bounds: &Bounds) -> Need {
        let is_real_time = bounds.is_real_time;
        let is_recent = |poll: Option<Instant>| {
            poll.is_some_and(|time| !is_real_time || time.elapsed() < POLL_LASTS)
        };
        let mut parties = self.parties.lock();
        let Parties { waiting, outputs, last_poll } = &mut *parties;
        // A loop that asks everything once, and reads this output too, is not waiting.
        let polls_in_a_round = outputs.len();
        let is_awaited = !waiting.is_empty() || is_recent(*last_poll);
        let output = &mut outputs[output];
        let Some(reader) = output.reader.as_ref().filter(|reader| !reader.is_gone()) else {
            return if is_awaited { Need::Certain } else { Need::Unread };
        };
        let own_waits = waiting.iter().flatten().filter(|party| party.may_be(reader));
        let gives_up = own_waits.map(|party| party.gives_up).min();
        let is_task = reader.task.is_some();
        let since = output.since_read();
        let has_polled = since.reader_polls > polls_in_a_round;
        let polls = has_polled && (gives_up.is_some() || is_recent(since.last_poll));
        if polls || (gives_up == Some(false) && since.reader_began_to_wait) {
            // The wait may be beside the reading, as in `join!`, and the poll another task's.
            if is_task && !output.has_been_left {
                output.has_been_left = output.is_unread_for(READER_IS_AWAY, is_real_time);
            }
            return if is_task && !output.has_been_left { Need::Modest } else { Need::Certain };
        }
        let (delay, need) = match gives_up {
            // A poll names only its thread, and the task may have moved there.
            None if is_task && is_real_time && is_recent(*last_poll) => {
                (READER_HAS_LEFT, Need::Modest)
            }
            None if is_awaited && is_real_time && !bounds.is_capacity_fixed => {
                (READER_HAS_LEFT, Need::Modest)
            }
            None => return Need::None,
            Some(false) => (READER_HAS_LEFT, Need::Likely),
            Some(true) => (READER_IS_AWAY, Need::Modest),
        };
        if output.is_unread_for(delay, is_real_time) { need } else { Need::NotYet }
    }
}
