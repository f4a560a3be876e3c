//! All that the coordinator knows, and how it goes from one phase to the next.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use catchment_collect::engine::sync::Instant;
use catchment_collect::{CheckpointError, JobError};
use catchment_core::time::Clock;

use super::publishing::Published;
use super::requests::Wishes;
use crate::checkpoint::round::{Phase, Roster, Round};
use crate::checkpoint::{Chaos, Checkpoint, Duty, Orders};
use crate::util::{earlier, trace};

/// After so many drains in a row have overrun, the job fails, since its results cannot be committed.
const MAX_OVERRUNS: u32 = 3;

/// How a job takes its checkpoints.
pub(crate) struct Policy {
    pub(crate) period: Duration,
    pub(crate) drain_timeout: Duration,
    pub(crate) time_unit: String,
    /// Set in a simulation, where nothing goes by real time.
    pub(crate) chaos: Option<Chaos>,
}

pub(super) struct Book {
    pub(super) policy: Policy,
    clock: Arc<dyn Clock>,
    pub(super) round: Round,
    /// The id of the last checkpoint, or 0. The next has the one after it.
    pub(super) published: u64,
    pub(super) last: Option<Published>,
    pub(super) wishes: Wishes,
    /// The highest id that the user has asked for. It holds until that is published or given up, and so
    /// through a restart.
    pub(super) requested: u64,
    requested_at: Instant,
    /// How many barriers are waiting.
    pub(super) barriers: usize,
    overruns_in_a_row: u32,
    /// How many checkpoints have been given up, and why the last one was.
    pub(super) given_up: (u64, Option<JobError>),
    pub(super) has_crashed: bool,
    pub(super) attempts: u64,
}

impl Book {
    pub(super) fn new(policy: Policy, clock: Arc<dyn Clock>) -> Self {
        Self {
            policy,
            clock,
            round: Round::new(Roster::default()),
            published: 0,
            last: None,
            wishes: Wishes::default(),
            requested: 0,
            requested_at: Instant::now(),
            barriers: 0,
            overruns_in_a_row: 0,
            given_up: (0, None),
            has_crashed: false,
            attempts: 0,
        }
    }

    pub(super) fn is_requested(&self) -> bool {
        self.requested > self.published
    }

    /// Neither a back-off nor a slow disk counts against the time that a request may wait.
    pub(super) fn time_request_anew(&mut self) {
        let now = Instant::now();
        self.requested_at = self.round.roster.not_before.map_or(now, |time| time.max(now));
    }

    /// All that the workers must be woken for.
    pub(super) fn for_workers(&self) -> (Option<Orders>, u64, mem::Discriminant<Phase>) {
        (self.orders(), self.requested, mem::discriminant(&self.round.phase))
    }

    /// All that a user who waits for a checkpoint must be woken for.
    pub(super) fn for_users(&self) -> (u64, u64) {
        (self.last_committed(), self.given_up.0)
    }

    pub(super) fn last_committed(&self) -> u64 {
        self.round.committed.iter().copied().fold(self.published, u64::min)
    }

    pub(super) fn back_off(&mut self) -> Option<Duration> {
        let not_before = &mut self.round.roster.not_before;
        not_before.take_if(|time| *time <= Instant::now());
        not_before.map(|time| time.saturating_duration_since(Instant::now()))
    }

    /// Those of a worker that is to work.
    pub(super) fn orders(&self) -> Option<Orders> {
        let is_throttled = self.round.schedule.is_full();
        let is_barred = is_throttled && self.round.is_barred();
        let running =
            Orders { is_throttled, is_barred, published: self.published, ..Orders::default() };
        let paused = Orders { is_paused: true, ..running };
        match &self.round.phase {
            Phase::Running | Phase::Publishing { is_last: false, .. } => Some(running),
            Phase::Publishing { is_last: true, .. } => Some(paused),
            Phase::Draining(drain) => Some(Orders {
                wave: Some(drain.wave),
                request: drain.is_requested.then_some(drain.first_wave),
                ..paused
            }),
            Phase::Suspended => Some(Orders { is_suspended: true, ..paused }),
            Phase::Saving { .. } | Phase::Failed(_) => None,
        }
    }

    pub(super) fn duty(&mut self, worker: usize, has_worked: bool) -> Duty {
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
    pub(super) fn advance(&mut self, has_worked: bool) -> Option<Duration> {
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
                self.overruns_in_a_row = 0;
            }
            _ => {}
        }
        overdue_in
    }

    /// Begins a drain, or else gives how soon one is due.
    fn begin_if_due(&mut self, has_worked: bool) -> Option<Duration> {
        let is_requested = self.is_requested();
        let round = &mut self.round;
        if round.is_barred() || !round.has_committed(self.published) {
            return None;
        }
        let is_idle = round.present().all(|member| member.is_idle);
        let is_awaited = round.schedule.is_awaited();
        let wait = match &mut self.policy.chaos {
            _ if is_requested => Duration::ZERO,
            _ if round.schedule.is_stalled => return None,
            _ if round.needed > self.published => Duration::ZERO,
            _ if is_idle && is_awaited && self.barriers > 0 => Duration::ZERO,
            None => round.schedule.due_in(self.policy.period, is_idle)?,
            Some(_) if is_idle && is_awaited => Duration::ZERO,
            Some(chaos) => {
                let is_due = has_worked && round.schedule.is_changed && chaos.wants_checkpoint();
                is_due.then_some(Duration::ZERO)?
            }
        };
        if wait.is_zero() {
            round.begin_drain(is_requested, is_requested && self.wishes.suspend);
        }
        Some(wait)
    }

    /// Gives up a checkpoint that has waited too long, or else gives how long it still may.
    pub(super) fn give_up_if_overdue(&mut self) -> Option<Duration> {
        let began = match &self.round.phase {
            _ if self.policy.chaos.is_some() => return None,
            Phase::Draining(drain) => drain.began,
            Phase::Running if self.is_requested() => self.requested_at,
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
        self.requested = self.published;
        self.given_up = (self.given_up.0 + 1, Some(error));
        None
    }

    /// Whether nothing is on its way to being committed.
    pub(super) fn is_settled(&self) -> bool {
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
