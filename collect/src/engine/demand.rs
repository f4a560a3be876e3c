//! Who reads each of a job's outputs, and who waits on the job or polls it.
//!
//! These are the signs from which `need` tells whether a full output is in somebody's way.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::need::{MODEST, Need, PAUSE, Signs};
use super::party::{Goal, Party, Waiter};
use super::sync::atomic::{AtomicUsize, Ordering};
use super::sync::{Instant, Mutex};
use super::{Subscription, WakeList};
use crate::JobError;
use crate::buffering::Bounds;

/// For how long after a poll the poller counts as waiting.
const POLL_LASTS: Duration = Duration::from_millis(250);

/// A number that changes whenever an output is read or closed.
#[derive(Debug, Default)]
pub(crate) struct Position(CachePadded<AtomicUsize>);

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

#[derive(Debug, Default)]
pub(super) struct Demand {
    parties: Mutex<Parties>,
    /// The writers of full outputs.
    pub(super) stalled: WakeList,
}

#[derive(Debug, Default)]
struct Parties {
    /// By the index of each wait's subscription.
    waiting: Vec<Option<Waiting>>,
    polling: Option<Polling>,
    outputs: Vec<Output>,
    /// How many waits have begun.
    waits: u64,
}

#[derive(Debug)]
struct Waiting {
    waiter: Waiter,
    number: u64,
    /// The address of its waker's data.
    waker: usize,
    /// Set when it is to fail.
    refusal: Option<JobError>,
}

/// The latest polls. For as long as they are one thread's, they count as one wait.
#[derive(Debug)]
struct Polling {
    poller: Party,
    number: u64,
    last: Instant,
}

#[derive(Debug, Default)]
struct Output {
    position: Arc<Position>,
    /// Who read it last.
    reader: Option<Party>,
    /// Wakes the stalled writers when that reader is gone, since the output then has none.
    reader_exit: Option<Subscription>,
    /// What has happened since it was last read.
    since_read: SinceRead,
    /// Whether a task has read it during a send or another read of its own, as in `join!`.
    is_read_alongside: bool,
    /// Whether a task has read it while somebody else waited for the job.
    is_read_while_awaited: bool,
}

#[derive(Debug, Default)]
struct SinceRead {
    position: usize,
    /// When a writer first saw it at this position.
    seen: Option<Instant>,
    /// The number of the first wait to begin.
    first_wait: Option<u64>,
    /// Whether an output has gone from one task to another. A task is known only by its waker, and
    /// `select_all` has wakers of its own, so this one's reader may now be any task.
    tasks_are_mixed: bool,
    reader_polls: usize,
    last_poll: Option<Instant>,
    /// Whose next poll is to fail, and why.
    refusal: Option<(Party, JobError)>,
}

impl Output {
    fn since_read(&mut self) -> &mut SinceRead {
        let position = self.position.get();
        if self.since_read.position != position {
            self.since_read = SinceRead { position, ..SinceRead::default() };
        }
        &mut self.since_read
    }

    /// For how long it has gone unread. Without real time, that is always a pause.
    fn unread(&mut self, bounds: &Bounds) -> Duration {
        let seen = &mut self.since_read().seen;
        if bounds.is_real_time { seen.get_or_insert_with(Instant::now).elapsed() } else { PAUSE }
    }

    fn is_read_by(&self, party: &Party) -> bool {
        self.reader.as_ref().is_some_and(|reader| reader.may_be(party))
    }

    /// The signs that hold for any wait of this number.
    fn signs(&mut self, number: u64) -> Signs {
        Signs {
            came_after: self.since_read().first_wait.is_some_and(|first| first <= number),
            is_read_by_a_task: self.reader.as_ref().is_some_and(Party::is_task),
            ..Signs::default()
        }
    }

    fn signs_of(&mut self, Waiting { waiter, number, .. }: &Waiting) -> Signs {
        let signs = self.signs(*number);
        let party = &waiter.party;
        let is_mixed_up =
            self.since_read.tasks_are_mixed && signs.is_read_by_a_task && party.is_task();
        let (is_own, is_for_the_job) =
            (self.is_read_by(party) || is_mixed_up, waiter.goal == Goal::Job);
        Signs {
            is_own,
            is_for_the_job,
            is_read_alongside: match is_own {
                true => self.is_read_alongside && !is_for_the_job,
                false => self.is_read_while_awaited,
            },
            // A wait with a time limit may be one of many, and its polls say when those began.
            came_after: signs.came_after && !party.gives_up,
            gives_up: party.gives_up,
            ..signs
        }
    }

    /// What it means, when full, to the `polling` that goes on and to its own reader's polls. The job
    /// has so many `outputs`.
    fn need_of_polls(
        &mut self,
        polling: Option<&Polling>,
        waiting: &[Option<Waiting>],
        outputs: usize,
        bounds: &Bounds,
    ) -> Need {
        let unread = self.unread(bounds);
        let mut most = Need::None;
        if let Some(polling) = polling {
            let signs = self.signs(polling.number);
            // A poll names only its thread, and a task may have moved there.
            let is_own = signs.is_read_by_a_task && bounds.is_real_time;
            most = Signs { is_own, gives_up: true, ..signs }.need(unread, bounds);
        }
        let SinceRead { reader_polls, last_poll, .. } = self.since_read;
        let reader_waits = waiting.iter().flatten().any(|w| self.is_read_by(&w.waiter.party));
        let reader_goes_on = reader_waits || last_poll.is_some_and(|poll| is_recent(poll, bounds));
        // A loop that asks everything once, and reads this output too, is not waiting.
        if reader_polls > outputs && reader_goes_on {
            let is_read_alongside = self.is_read_alongside;
            let signs =
                Signs { is_own: true, came_after: true, is_read_alongside, ..self.signs(0) };
            most = most.max(signs.need(unread, bounds));
        }
        most
    }
}

/// Whether whoever made a poll at this time still counts as waiting.
fn is_recent(poll: Instant, bounds: &Bounds) -> bool {
    !bounds.is_real_time || poll.elapsed() < POLL_LASTS
}

impl Parties {
    /// Notes that a wait begins, and numbers it.
    fn number_wait(&mut self) -> u64 {
        self.waits += 1;
        for output in &mut self.outputs {
            output.since_read().first_wait.get_or_insert(self.waits);
        }
        self.waits
    }
}

impl Demand {
    /// Adds an output, and returns its index.
    pub(super) fn add_output(&self, position: Arc<Position>) -> usize {
        let mut parties = self.parties.lock();
        parties.outputs.push(Output { position, ..Output::default() });
        parties.outputs.len() - 1
    }

    /// How many outputs the job has.
    pub(super) fn outputs(&self) -> usize {
        self.parties.lock().outputs.len()
    }

    pub(super) fn set_reader(&self, output: usize, reader: Party) {
        let reader_exit = reader.wake_when_gone(&self.stalled);
        let outputs = &mut self.parties.lock().outputs;
        if outputs[output].reader.as_ref().is_some_and(|known| known.is_another_task(&reader)) {
            outputs.iter_mut().for_each(|output| output.since_read().tasks_are_mixed = true);
        }
        outputs[output].reader = Some(reader);
        outputs[output].reader_exit = reader_exit;
    }

    /// The caller must then wake the `stalled` writers, holding no lock.
    pub(super) fn begin_wait(&self, index: usize, waiter: Waiter, waker: &Waker) {
        let mut parties = self.parties.lock();
        let (number, waker) = (parties.number_wait(), waker.data().addr());
        if parties.waiting.len() <= index {
            parties.waiting.resize_with(index + 1, || None);
        }
        parties.waiting[index] = Some(Waiting { waiter, number, waker, refusal: None });
    }

    /// Notes that a wait goes on. If it says so, the caller must wake the `stalled` writers.
    #[must_use]
    pub(super) fn renew_wait(&self, index: usize) -> bool {
        self.parties.lock().waiting[index].as_mut().is_some_and(|waiting| waiting.waiter.answer())
    }

    pub(super) fn end_wait(&self, index: usize) {
        let mut parties = self.parties.lock();
        if let Some(waiting) = parties.waiting[index].take() {
            for output in &mut parties.outputs {
                let signs = output.signs_of(&waiting);
                if signs.is_read_by_a_task && !signs.came_after && !signs.gives_up {
                    output.is_read_alongside |= signs.is_own && !signs.is_for_the_job;
                    output.is_read_while_awaited |= !signs.is_own && signs.is_for_the_job;
                }
            }
        }
        while parties.waiting.pop_if(|waiting| waiting.is_none()).is_some() {}
    }

    /// The calling thread has asked for something, and found that it is not there yet.
    pub(super) fn poll(&self) {
        let (poller, last) = (Party::this_thread(), Instant::now());
        let mut parties = self.parties.lock();
        for output in parties.outputs.iter_mut().filter(|output| output.is_read_by(&poller)) {
            let since = output.since_read();
            since.reader_polls += 1;
            since.last_poll = Some(last);
        }
        let earlier = parties.polling.take().filter(|polling| polling.poller.is(&poller));
        let number = earlier.map_or_else(|| parties.number_wait(), |polling| polling.number);
        parties.polling = Some(Polling { poller, number, last });
        drop(parties);
        self.stalled.wake_all();
    }

    /// What a full output means now. Without real time, nothing changes by the clock.
    ///
    /// If it sets `must_ask`, the caller must wake those who wait on the job, holding no lock.
    pub(super) fn need(&self, output: usize, bounds: &Bounds, must_ask: &mut bool) -> Need {
        let mut parties = self.parties.lock();
        let Parties { waiting, polling, outputs, .. } = &mut *parties;
        let count = outputs.len();
        let output = &mut outputs[output];
        let polling = polling.as_ref().filter(|polling| is_recent(polling.last, bounds));
        let is_awaited = polling.is_some() || !waiting.is_empty();
        if output.reader.as_ref().is_none_or(Party::is_gone) {
            return if is_awaited { Need::Certain } else { Need::Unread };
        }
        if !is_awaited {
            return Need::None;
        }

        let unread = output.unread(bounds);
        let mut most = output.need_of_polls(polling, waiting, count, bounds);
        for waiting in waiting.iter_mut().flatten() {
            let need = output.signs_of(waiting).need(unread, bounds);
            let is_granted =
                need <= MODEST || !bounds.is_real_time || waiting.waiter.is_present(must_ask);
            most = most.max(if is_granted { need } else { MODEST });
        }
        most
    }

    /// Has the waits and polls fail that are likely to hang on `output`. The caller must then wake those who
    /// wait on the job, holding no lock.
    pub(super) fn refuse_waits(&self, output: usize, bounds: &Bounds, error: &JobError) {
        let mut parties = self.parties.lock();
        let Parties { waiting, polling, outputs, .. } = &mut *parties;
        let count = outputs.len();
        let output = &mut outputs[output];
        if let Some(polling) = polling
            && output.need_of_polls(Some(polling), waiting, count, bounds) >= Need::Likely
        {
            output.since_read().refusal = Some((polling.poller.clone(), error.clone()));
        }
        for waiting in waiting.iter_mut().flatten() {
            if output.signs_of(waiting).need(output.unread(bounds), bounds) >= Need::Likely {
                waiting.refusal = Some(error.clone());
            }
        }
    }

    /// Why the calling thread's poll must fail, if it must. A read or a close of the output that was
    /// in its way has put an end to that.
    pub(super) fn take_refusal_of_poll(&self) -> Option<JobError> {
        let poller = Party::this_thread();
        let mut parties = self.parties.lock();
        let mut refusals =
            parties.outputs.iter_mut().map(|output| &mut output.since_read().refusal);
        let (_, error) =
            refusals.find_map(|refusal| refusal.take_if(|(own, _)| own.is(&poller)))?;
        Some(error)
    }

    /// Why the wait with this waker must fail, if it must.
    pub(super) fn take_refusal(&self, waker: &Waker) -> Option<JobError> {
        let mut parties = self.parties.lock();
        let mut own =
            parties.waiting.iter_mut().flatten().filter(|w| w.waker == waker.data().addr());
        own.find_map(|waiting| waiting.refusal.take())
    }
}
