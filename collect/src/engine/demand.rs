//! Who waits on a job, and whether a full output is in their way.
//!
//! A full output holds up the job, which is right while its reader is merely slow or away. It is a
//! hang if that reader is itself waiting for something behind the output, or if there is no reader
//! yet. So the job notes who read each output last, and who waits or polls.
//!
//! Some hangs look just like a pause: an output can change hands unseen, and a task can end unseen
//! or read beside its own wait. In doubt an output grows slowly, and never fails the job.

use std::sync::Arc;
use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::growth::{AMPLE_BYTES, MODEST_BYTES, creeping_bytes};
use super::party::{Goal, Party, Waiter};
use super::sync::atomic::{AtomicUsize, Ordering};
use super::sync::{Instant, Mutex};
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

/// How long a reader may pause before its output creeps up for somebody else.
const LONG_PAUSE: Duration = Duration::from_secs(60);

/// A number that changes whenever an output is read.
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

/// What a full output means to those who use the job, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Need {
    /// Its reader will come back.
    None,
    /// Somebody waits on the job, but its reader has read lately.
    NotYet,
    /// It has no reader, and nobody is known to wait. Somebody may be, on a sink or a channel.
    Unread,
    /// Its reader may come back, or may not. It may grow by so many bytes.
    Doubtful(usize),
    /// Somebody waits who will not read it first.
    Certain,
}

const MODEST: Need = Need::Doubtful(MODEST_BYTES);

#[derive(Debug, Default)]
pub(super) struct Demand {
    parties: Mutex<Parties>,
    /// The writers of full outputs.
    pub(super) stalled: WakeList,
}

#[derive(Debug, Default)]
struct Parties {
    /// By the index of each wait's subscription.
    waiting: Vec<Option<Waiter>>,
    outputs: Vec<Output>,
    last_poll: Option<Instant>,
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
    /// Whether a task has ever left it unread while waiting, and so does not read alongside.
    has_been_left: bool,
    /// Whether a task has read it during a send or another read of its own, as in `join!`.
    is_read_alongside: bool,
    /// Whether it has been read during a long wait for the job, so that the next one says nothing.
    is_read_while_awaited: bool,
}

#[derive(Debug, Default)]
struct SinceRead {
    position: usize,
    /// When a writer first saw it at this position.
    seen: Option<Instant>,
    reader_began_to_wait: bool,
    /// Whether anybody began to wait for the job as a whole.
    job_wait_began: bool,
    /// Whether an output has gone from one task to another.
    has_changed_hands: bool,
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

    fn is_read_by(&self, party: &Party) -> bool {
        self.reader.as_ref().is_some_and(|reader| reader.may_be(party))
    }

    fn is_read_by_a_task(&self) -> bool {
        self.reader.as_ref().is_some_and(Party::is_task)
    }

    /// Notes whether it was read during a wait that has now ended.
    fn learn_from(&mut self, waiter: &Waiter) {
        if waiter.goal == Goal::Job {
            self.is_read_while_awaited |= !self.since_read().job_wait_began
                && waiter.has_awaited_the_job_for(READER_HAS_LEFT);
        } else if waiter.party.is_task() && self.is_read_by(&waiter.party) {
            self.is_read_alongside |= !self.since_read().reader_began_to_wait;
        }
    }
}

/// A full output that has a reader, at one moment.
struct Case<'a> {
    output: &'a mut Output,
    bounds: &'a Bounds,
    /// For how long it has gone unread. Without real time, that is long enough.
    unread: Duration,
}

impl Case<'_> {
    fn after(&self, delay: Duration, need: Need) -> Need {
        if self.unread >= delay { need } else { Need::NotYet }
    }

    fn need_for(&mut self, waiter: &Waiter) -> Need {
        if !self.output.is_read_by(&waiter.party) {
            return self.need_for_another(waiter);
        }
        let may_read_alongside = waiter.goal != Goal::Job && self.output.is_read_alongside;
        let began_since = self.output.since_read.reader_began_to_wait;
        match (waiter.party.gives_up, began_since) {
            (true, _) => self.after(READER_IS_AWAY, MODEST),
            _ if !self.bounds.is_real_time => Need::Certain,
            (false, true) if !may_read_alongside => self.need_for_its_reader(),
            (false, true) => self.need_if_likely_left().max(MODEST),
            (false, false) => self.need_if_likely_left(),
        }
    }

    /// Its reader has begun to wait or poll since it last read.
    fn need_for_its_reader(&mut self) -> Need {
        // The wait may be beside the reading, as in `join!`, and the poll another task's.
        let is_task = self.output.is_read_by_a_task();
        self.output.has_been_left |= is_task && self.unread >= READER_IS_AWAY;
        if is_task && !self.output.has_been_left { MODEST } else { Need::Certain }
    }

    fn need_if_likely_left(&self) -> Need {
        self.after(READER_HAS_LEFT, Need::Doubtful(creeping_bytes(self.unread).max(AMPLE_BYTES)))
    }

    /// A task is known only by its waker, and `select_all` has wakers of its own. So a waiter that
    /// turns up after the last read may well hold the output now.
    fn need_for_another(&self, waiter: &Waiter) -> Need {
        let Output { since_read, is_read_while_awaited, .. } = &*self.output;
        let is_task = self.output.is_read_by_a_task();
        let came_after = since_read.job_wait_began && !is_read_while_awaited;
        match waiter.goal {
            _ if waiter.party.gives_up => self.need_for_a_bystander(is_task),
            Goal::Job if came_after && is_task => {
                let has_left = !self.bounds.is_real_time
                    || (self.unread >= READER_HAS_LEFT
                        && waiter.has_awaited_the_job_for(READER_HAS_LEFT));
                if has_left { Need::Certain } else { Need::NotYet }
            }
            Goal::Job if came_after => self.need_for_a_bystander(true),
            Goal::Records if is_task && since_read.has_changed_hands => self.need_if_likely_left(),
            _ => self.need_for_a_bystander(is_task),
        }
    }

    /// Somebody waits or polls who is probably not its reader.
    fn need_for_a_bystander(&self, may_be_abandoned: bool) -> Need {
        match self.unread.checked_sub(LONG_PAUSE) {
            _ if !self.bounds.is_real_time => Need::None,
            Some(beyond) if may_be_abandoned => Need::Doubtful(creeping_bytes(beyond)),
            _ if !self.bounds.is_capacity_fixed => self.after(READER_HAS_LEFT, MODEST),
            _ if may_be_abandoned => Need::NotYet,
            _ => Need::None,
        }
    }

    /// Somebody else has polled lately.
    fn need_for_a_poll(&self) -> Need {
        let is_task = self.output.is_read_by_a_task();
        // A poll names only its thread, and the task may have moved there.
        let may_be_own = is_task && self.bounds.is_real_time;
        let if_own = if may_be_own { self.after(READER_HAS_LEFT, MODEST) } else { Need::None };
        self.need_for_a_bystander(is_task).max(if_own)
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
            outputs.iter_mut().for_each(|output| output.since_read().has_changed_hands = true);
        }
        outputs[output].reader = Some(reader);
        outputs[output].reader_exit = reader_exit;
    }

    /// The caller must then wake the `stalled` writers, holding no lock.
    pub(super) fn begin_wait(&self, index: usize, waiter: Waiter) {
        let mut parties = self.parties.lock();
        for output in &mut parties.outputs {
            let is_own = output.is_read_by(&waiter.party);
            let since = output.since_read();
            since.reader_began_to_wait |= is_own;
            since.job_wait_began |= waiter.goal == Goal::Job;
        }
        if parties.waiting.len() <= index {
            parties.waiting.resize_with(index + 1, || None);
        }
        parties.waiting[index] = Some(waiter);
    }

    /// Notes that a wait goes on. If it says so, the caller must wake the `stalled` writers.
    #[must_use]
    pub(super) fn renew_wait(&self, index: usize) -> bool {
        self.parties.lock().waiting[index].as_mut().is_some_and(Waiter::answer)
    }

    pub(super) fn end_wait(&self, index: usize) {
        let mut parties = self.parties.lock();
        if let Some(waiter) = parties.waiting[index].take() {
            parties.outputs.iter_mut().for_each(|output| output.learn_from(&waiter));
        }
        while parties.waiting.pop_if(|waiter| waiter.is_none()).is_some() {}
    }

    /// The calling thread has asked for something, and found that it is not there yet.
    pub(super) fn poll(&self) {
        let now = Some(Instant::now());
        let poller = Party::this_thread();
        let mut parties = self.parties.lock();
        parties.last_poll = now;
        for output in parties.outputs.iter_mut().filter(|output| output.is_read_by(&poller)) {
            let since = output.since_read();
            since.reader_polls += 1;
            since.last_poll = now;
        }
        drop(parties);
        self.stalled.wake_all();
    }

    /// What a full output means now. Without real time, nothing changes by the clock.
    ///
    /// If it sets `must_ask`, the caller must wake those who wait on the job, holding no lock.
    pub(super) fn need(&self, output: usize, bounds: &Bounds, must_ask: &mut bool) -> Need {
        let is_real_time = bounds.is_real_time;
        let is_recent = |poll: Option<Instant>| {
            poll.is_some_and(|time| !is_real_time || time.elapsed() < POLL_LASTS)
        };
        let mut parties = self.parties.lock();
        let Parties { waiting, outputs, last_poll } = &mut *parties;
        // A loop that asks everything once, and reads this output too, is not waiting.
        let polls_in_a_round = outputs.len();
        let is_polled = is_recent(*last_poll);
        let is_awaited = is_polled || !waiting.is_empty();
        let output = &mut outputs[output];
        if output.reader.as_ref().is_none_or(Party::is_gone) {
            return if is_awaited { Need::Certain } else { Need::Unread };
        }
        if !is_awaited {
            return Need::None;
        }

        let reader_waits = waiting.iter().flatten().any(|waiter| output.is_read_by(&waiter.party));
        let since = output.since_read();
        let has_polled = since.reader_polls > polls_in_a_round;
        let reader_polls = has_polled && (reader_waits || is_recent(since.last_poll));
        let unread = match is_real_time {
            true => since.seen.get_or_insert_with(Instant::now).elapsed(),
            false => READER_HAS_LEFT,
        };
        let mut case = Case { output, bounds, unread };
        if reader_polls {
            return case.need_for_its_reader();
        }
        let mut most = if is_polled { case.need_for_a_poll() } else { Need::None };
        for waiter in waiting.iter_mut().flatten() {
            let need = case.need_for(waiter);
            let is_granted = need <= MODEST || !is_real_time || waiter.is_present(must_ask);
            most = most.max(if is_granted { need } else { MODEST });
        }
        most
    }
}

#[cfg(test)]
mod tests {
    use std::task::{Wake, Waker};

    use super::*;
    use crate::Buffering;
    use crate::engine::growth::LIMIT_BYTES;

    struct Task;

    impl Wake for Task {
        fn wake(self: Arc<Self>) {}
    }

    /// What an output that a task has left for `seconds` means to a thread that waited all along.
    fn need_after(seconds: u64) -> Need {
        let reader = Some(Party::task(&Waker::from(Arc::new(Task))));
        let mut case = Case {
            output: &mut Output { reader, ..Output::default() },
            bounds: &Buffering::new().bounds::<u8>(true),
            unread: Duration::from_secs(seconds),
        };
        case.need_for(&Waiter::new(Party::this_thread(), Goal::Job))
    }

    #[test]
    fn an_output_whose_task_may_have_ended_creeps_to_the_limit_and_fails_nothing() {
        let [ample, more, all] = [AMPLE_BYTES, 272 << 20, LIMIT_BYTES].map(Need::Doubtful);
        assert_eq!([0, 1, 20, 60, 400].map(need_after), [Need::NotYet, ample, ample, more, all]);
    }
}
