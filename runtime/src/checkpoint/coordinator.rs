//! Leading a job's workers through its checkpoints.

use std::mem;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use catchment_collect::engine::Outcome;
use catchment_collect::engine::sync::{Instant, Mutex};
use catchment_collect::{CheckpointError, JobError, Origin};
use catchment_core::time::Clock;

use super::publishing::{Published, Publisher};
use super::round::{Phase, Roster, Round};
use super::{Chaos, Checkpoint, Duty, Load, News, Orders, Part, Rest, Whereabouts};
use crate::util::{earlier, trace};

/// After so many drains in a row have overrun, the job fails, since its results cannot be committed.
const MAX_OVERRUNS: u32 = 3;
/// The most that may wait for one checkpoint. Only what no pause of the sources holds back gets there.
const MAX_UNCOMMITTED_BYTES: u64 = 1 << 30;

/// How a job takes its checkpoints.
pub(crate) struct Policy {
    pub(crate) period: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) time_unit: String,
    /// Set in a simulation, where nothing goes by real time.
    pub(crate) chaos: Option<Chaos>,
}

/// What the job's handle has asked for, which holds for all its later attempts too.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wishes {
    pub(crate) stop: bool,
    pub(crate) suspend: bool,
    pub(crate) cancel: bool,
}

/// It outlives the job's attempts, which never overlap. All that it knows is under one lock, which a
/// worker takes once for each step. Whenever the workers' orders change, it wakes them all.
pub struct Coordinator {
    book: Mutex<Book>,
    pub(super) publisher: Publisher,
    outcome: Arc<Outcome>,
}

pub(super) struct Book {
    policy: Policy,
    clock: Arc<dyn Clock>,
    pub(super) round: Round,
    /// The id of the last checkpoint, or 0. The next has the one after it.
    pub(super) published: u64,
    pub(super) last: Option<Published>,
    wishes: Wishes,
    /// The checkpoint that the user is waiting for, and since when.
    pub(super) request: Option<(u64, Instant)>,
    /// Whether a barrier is waiting.
    is_hurried: bool,
    overruns_in_a_row: u32,
    /// How many checkpoints have been given up, and why the last one was.
    given_up: (u64, Option<JobError>),
    has_crashed: bool,
    attempts: u64,
}

/// A checkpoint that the user has asked for.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    id: u64,
    given_up: u64,
}

impl Coordinator {
    pub(crate) fn new(
        policy: Policy,
        publisher: Publisher,
        clock: Arc<dyn Clock>,
        outcome: Arc<Outcome>,
    ) -> Arc<Self> {
        let book = Book {
            policy,
            clock,
            round: Round::new(Roster::default()),
            published: 0,
            last: None,
            wishes: Wishes::default(),
            request: None,
            is_hurried: false,
            overruns_in_a_row: 0,
            given_up: (0, None),
            has_crashed: false,
            attempts: 0,
        };
        Arc::new(Self { book: Mutex::new(book), publisher, outcome })
    }

    /// Lets `change` at the book, and wakes whoever that concerns.
    pub(super) fn change<R>(&self, change: impl FnOnce(&mut Book) -> R) -> R {
        let mut book = self.book.lock();
        let (for_workers, for_users) = (book.for_workers(), book.for_users());
        let result = change(&mut book);
        let wakers = (book.for_workers() != for_workers).then(|| book.round.roster.wakers.clone());
        let concerns_users = book.for_users() != for_users;
        drop(book);
        wakers.into_iter().flatten().for_each(Waker::wake);
        if concerns_users {
            self.outcome.wake_waiters();
        }
        result
    }

    /// An attempt begins from the checkpoint of this id, with so much that is committed and not read.
    pub(crate) fn begin_attempt(&self, roster: Roster, published: u64, staged: Load) {
        let mut book = self.book.lock();
        (book.round, book.published) = (Round::new(roster), published);
        book.round.schedule.staged = staged;
        book.attempts += 1;
        if book.wishes.suspend {
            book.request = Some((published + 1, Instant::now()));
        }
    }

    /// Whether the attempt was halted by a simulated crash.
    pub(crate) fn has_crashed(&self) -> bool {
        self.book.lock().has_crashed
    }

    pub(crate) fn forget_crash(&self) {
        self.book.lock().has_crashed = false;
    }

    pub(crate) fn attempts(&self) -> u64 {
        self.book.lock().attempts
    }

    pub(crate) fn published(&self) -> u64 {
        self.book.lock().published
    }
}

/// For the workers.
impl Coordinator {
    pub(crate) fn enlist(&self, worker: usize, whereabouts: Arc<Whereabouts>) {
        self.book.lock().round.members[worker].whereabouts = Some(whereabouts);
    }

    /// What the worker is to do in its next step.
    pub(crate) fn duty(&self, worker: usize, news: News) -> Duty {
        self.change(|book| {
            book.round.hear(worker, news);
            if let Some(left) = book.back_off() {
                return Duty::Wait(Some(left));
            }
            book.advance(news.has_worked);
            book.duty(worker, news.has_worked)
        })
    }

    /// The worker has found nothing to do under `orders`. Gives how long it may sleep, and whether the
    /// job is settled as far as checkpoints go. Gives nothing if it has a new duty.
    pub(crate) fn rest(
        &self,
        worker: usize,
        orders: Orders,
        rest: Rest,
    ) -> Option<(Option<Duration>, bool)> {
        self.change(|book| {
            book.round.members[worker].is_idle = rest != Rest::Held;
            if let Phase::Draining(drain) = &mut book.round.phase {
                drain.note_rest(worker, orders.wave, rest);
            }
            let timeout = book.advance(false);
            let has_duty = book.orders() != Some(orders)
                || matches!(book.round.phase, Phase::Publishing { checkpoint: Some(_), .. });
            (!has_duty).then(|| (timeout, book.is_settled()))
        })
    }

    /// Takes what one subtask has saved, or leaves behind when it finishes.
    pub(crate) fn put(&self, stage: usize, subtask: usize, part: Part) {
        if let Some(state) = &mut self.book.lock().round.roster.states[stage] {
            state.parts[subtask] = part;
        }
    }

    /// The worker has saved all its tasks.
    pub(crate) fn saved(&self, worker: usize) {
        self.change(|book| {
            book.round.members[worker].has_saved = true;
            book.advance(false);
        });
    }

    /// All the worker's tasks have finished, in an attempt that has not failed.
    pub(crate) fn leave(&self, worker: usize, news: News) {
        let wakers = self.change(|book| {
            book.round.hear(worker, news);
            book.round.members[worker].is_gone = true;
            book.round.roster.wakers.clone()
        });
        // They may have been waiting for this one to rest.
        wakers.into_iter().for_each(Waker::wake);
    }
}

/// For the sources and sinks that keep records until a checkpoint.
impl Coordinator {
    /// The next checkpoint will commit this `load` of the operator's. If it `is_staged`, it is then kept
    /// until it is [`released`](Self::released).
    pub(crate) fn keep(&self, load: Load, is_staged: bool, operator: &Origin) {
        self.change(|Book { round, .. }| {
            round.schedule.uncommitted += load;
            if is_staged {
                round.schedule.staged += load;
            }
            let limit = MAX_UNCOMMITTED_BYTES;
            if is_staged && round.schedule.uncommitted.bytes > limit {
                let error = CheckpointError::TooMuchStaged { output: operator.clone(), limit };
                round.phase = Phase::Failed(error.into());
            }
        });
    }

    pub(crate) fn released(&self, load: Load) {
        self.change(|book| book.round.schedule.staged -= load);
    }

    /// A sink's stream has ended, and it finishes when it has committed this checkpoint.
    pub(crate) fn need(&self, id: u64) {
        self.change(|book| book.round.needed = book.round.needed.max(id));
    }

    pub(crate) fn committed(&self, committer: usize, id: u64) {
        self.change(|book| book.round.committed[committer] = id);
    }

    /// A sink has finished, or else its reader wants no more. If that leaves none, the job ends with
    /// the checkpoint that it has: a later one would pass over records that nobody has read.
    pub(crate) fn sink_is_done(&self, is_closed: bool) {
        self.change(|Book { round, .. }| {
            round.roster.sinks -= 1;
            round.has_closed_sink |= is_closed;
        });
    }
}

/// For the job's handle.
impl Coordinator {
    pub(crate) fn wishes(&self) -> Wishes {
        self.book.lock().wishes
    }

    pub(crate) fn wish(&self, wish: impl FnOnce(&mut Wishes)) {
        wish(&mut self.book.lock().wishes);
    }

    /// Asks for a checkpoint whose drain has yet to begin.
    pub(crate) fn request(&self) -> Request {
        self.change(|book| {
            let is_begun = !matches!(book.round.phase, Phase::Running);
            let id = book.published + 1 + u64::from(is_begun);
            book.request = Some((id, Instant::now()));
            Request { id, given_up: book.given_up.0 }
        })
    }

    /// Whether the checkpoint is committed. It is also how a drain is given up while no worker is free
    /// to see that it has overrun.
    pub(crate) fn poll_request(&self, request: Request) -> Poll<Result<(), JobError>> {
        self.change(|book| {
            book.give_up_if_overdue();
            match &book.given_up {
                _ if book.last_committed() >= request.id => Poll::Ready(Ok(())),
                (count, Some(error)) if *count > request.given_up => {
                    Poll::Ready(Err(error.clone()))
                }
                _ => Poll::Pending,
            }
        })
    }

    pub(crate) fn drain_timeout(&self) -> Duration {
        self.book.lock().policy.drain_timeout
    }

    /// A barrier is waiting, so a job that idles takes its checkpoint at once.
    pub(crate) fn hurry(&self, is_hurried: bool) {
        self.book.lock().is_hurried = is_hurried;
    }
}

impl Book {
    /// All that the workers must be woken for.
    fn for_workers(&self) -> (Option<Orders>, Option<u64>, mem::Discriminant<Phase>) {
        (self.orders(), self.request.map(|(id, _)| id), mem::discriminant(&self.round.phase))
    }

    /// All that a user who waits for a checkpoint must be woken for.
    fn for_users(&self) -> (u64, u64) {
        (self.last_committed(), self.given_up.0)
    }

    fn last_committed(&self) -> u64 {
        self.round.committed.iter().copied().fold(self.published, u64::min)
    }

    fn back_off(&mut self) -> Option<Duration> {
        let not_before = &mut self.round.roster.not_before;
        not_before.take_if(|time| *time <= Instant::now());
        not_before.map(|time| time.saturating_duration_since(Instant::now()))
    }

    /// Those of a worker that is to work.
    fn orders(&self) -> Option<Orders> {
        let is_throttled = self.round.schedule.is_full() && !self.round.is_barred();
        let running = Orders { is_throttled, published: self.published, ..Orders::default() };
        let paused = Orders { is_paused: true, ..running };
        match &self.round.phase {
            Phase::Running | Phase::Publishing { is_last: false, .. } => Some(running),
            Phase::Publishing { is_last: true, .. } => Some(paused),
            Phase::Draining(drain) => Some(Orders {
                wave: Some(drain.wave),
                request: drain.is_requested.then_some(drain.first_wave),
                is_suspending: drain.is_last,
                ..paused
            }),
            Phase::Suspended => Some(Orders { is_suspended: true, ..paused }),
            Phase::Saving { .. } | Phase::Failed(_) => None,
        }
    }

    fn duty(&mut self, worker: usize, has_worked: bool) -> Duty {
        let is_close = !matches!(self.round.phase, Phase::Running | Phase::Draining(_))
            || !self.round.has_committed(self.published);
        let mut chaos = self.policy.chaos.as_mut().filter(|_| has_worked);
        if let Phase::Failed(cause) = &self.round.phase {
            return Duty::Halt(cause.clone());
        }
        if chaos.as_mut().is_some_and(|chaos| chaos.crashes(is_close)) {
            self.has_crashed = true;
            return Duty::Halt(JobError::Cancelled);
        }
        match &mut self.round.phase {
            Phase::Saving { .. } if !self.round.members[worker].has_saved => {
                return Duty::Save(self.published + 1);
            }
            Phase::Publishing { checkpoint, .. } => {
                let is_now = |_: &mut _| !chaos.is_some_and(Chaos::puts_off_publishing);
                if let Some(checkpoint) = checkpoint.take_if(is_now) {
                    return Duty::Publish(checkpoint);
                }
            }
            _ => {}
        }
        self.orders().map_or(Duty::Wait(None), Duty::Work)
    }

    /// Goes on to the next phase if it is time, and gives how soon that may be so without any news.
    fn advance(&mut self, has_worked: bool) -> Option<Duration> {
        let overdue_in = self.give_up_if_overdue();
        let round = &mut self.round;
        match &round.phase {
            Phase::Running if round.roster.sinks == 0 && round.has_closed_sink => {
                round.phase = Phase::Suspended;
            }
            Phase::Running => return earlier(overdue_in, self.begin_if_due(has_worked)),
            Phase::Draining(_) => round.follow_drain(),
            Phase::Saving { drain, began } if round.present().all(|member| member.has_saved) => {
                let (pause, is_last) = (drain.began.elapsed(), drain.is_last);
                round.schedule.note_saved(began.elapsed());
                let (began, checkpoint) = (drain.began, Some(Box::new(self.take_checkpoint())));
                self.round.phase = Phase::Publishing { checkpoint, pause, began, is_last };
                self.request.take_if(|(id, _)| *id <= self.published + 1);
                self.overruns_in_a_row = 0;
            }
            _ => {}
        }
        overdue_in
    }

    /// Begins a drain, or else gives how soon one is due.
    fn begin_if_due(&mut self, has_worked: bool) -> Option<Duration> {
        let round = &mut self.round;
        if round.is_barred() || !round.has_committed(self.published) {
            return None;
        }
        let is_idle = round.present().all(|member| member.is_idle);
        let is_awaited = round.schedule.is_awaited();
        let wait = match &mut self.policy.chaos {
            _ if self.request.is_some() => Duration::ZERO,
            _ if round.schedule.is_stalled => return None,
            _ if round.needed > self.published => Duration::ZERO,
            _ if is_idle && is_awaited && self.is_hurried => Duration::ZERO,
            None => round.schedule.due_in(self.policy.period, is_idle)?,
            Some(_) if is_idle && is_awaited => Duration::ZERO,
            Some(chaos) => {
                let is_due = has_worked && round.schedule.is_changed && chaos.wants_checkpoint();
                is_due.then_some(Duration::ZERO)?
            }
        };
        if wait.is_zero() {
            let is_requested = self.request.is_some();
            round.begin_drain(is_requested, is_requested && self.wishes.suspend);
        }
        Some(wait)
    }

    /// Gives up a checkpoint that has waited too long, or else gives how long it still may.
    fn give_up_if_overdue(&mut self) -> Option<Duration> {
        let began = match &self.round.phase {
            _ if self.policy.chaos.is_some() => return None,
            Phase::Draining(drain) => drain.began,
            Phase::Running => self.request?.1,
            _ => return None,
        };
        let timeout = self.policy.drain_timeout;
        let left = timeout.saturating_sub(began.elapsed());
        if !left.is_zero() {
            return Some(left);
        }
        let error =
            JobError::from(CheckpointError::Overrun { operator: self.round.culprit()?, timeout });
        trace!(warn, cause = %error, "checkpoint given up");
        self.overruns_in_a_row += u32::from(matches!(self.round.phase, Phase::Draining(_)));
        let is_fatal = self.wishes.suspend || self.overruns_in_a_row >= MAX_OVERRUNS;
        self.round.phase = if is_fatal { Phase::Failed(error.clone()) } else { Phase::Running };
        self.round.schedule.note_over(timeout);
        self.request = None;
        self.given_up = (self.given_up.0 + 1, Some(error));
        None
    }

    /// Whether nothing is on its way to being committed.
    fn is_settled(&self) -> bool {
        let Round { phase, schedule, needed, .. } = &self.round;
        let is_awaited = schedule.is_awaited() || *needed > self.published;
        matches!(phase, Phase::Running | Phase::Suspended)
            && (!is_awaited || schedule.is_stalled || self.round.is_barred())
    }

    pub(super) fn take_checkpoint(&mut self) -> Checkpoint {
        Checkpoint {
            id: self.published + 1,
            time_unit: self.policy.time_unit.clone(),
            clock: self.clock.now(),
            stopped: self.wishes.stop,
            states: self.round.take_states(),
        }
    }
}

impl std::fmt::Debug for Coordinator {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Coordinator").finish_non_exhaustive()
    }
}
