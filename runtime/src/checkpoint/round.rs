//! Where one attempt stands in the cycle of draining, saving and publishing.

use std::mem;
use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use catchment_collect::engine::sync::Instant;
use catchment_collect::{JobError, Origin};

use super::drain::{Drain, Finding};
use super::schedule::Schedule;
use super::{Checkpoint, Level, News, Part, Rest, SavedState, Whereabouts};

/// Has an input accept no more, without ending its stream.
pub(crate) type CutShort = Arc<dyn Fn() + Send + Sync>;

/// Who takes part in an attempt's checkpoints.
#[derive(Default)]
pub(crate) struct Roster {
    /// By worker.
    pub(crate) wakers: Vec<Waker>,
    /// By stage, if it has state. The tasks put their parts here, and those that finish leave theirs.
    pub(crate) states: Vec<Option<SavedState>>,
    pub(crate) levels: Vec<Arc<Level>>,
    /// All but those that feed a side input, whose real end any checkpoint waits for.
    pub(crate) inputs: Vec<CutShort>,
    /// How many subtasks of sinks there are, and how many of them commit.
    pub(crate) sinks: usize,
    pub(crate) committers: usize,
    /// The workers do nothing until then.
    pub(crate) not_before: Option<Instant>,
}

pub(super) enum Phase {
    Running,
    Draining(Drain),
    /// No worker goes on until all have saved, or it would send records to one that has not.
    Saving {
        drain: Drain,
        began: Instant,
    },
    /// The job runs on, unless this is its last checkpoint. One worker takes that to publish it.
    Publishing {
        checkpoint: Option<Box<Checkpoint>>,
        pause: Duration,
        began: Instant,
        is_last: bool,
    },
    Suspended,
    /// The attempt must halt for this cause.
    Failed(JobError),
}

#[derive(Clone, Default)]
pub(super) struct Member {
    pub(super) whereabouts: Option<Arc<Whereabouts>>,
    pub(super) is_gone: bool,
    /// Whether it is known not to be reading a side input.
    is_unbarred: bool,
    pub(super) is_idle: bool,
    pub(super) has_saved: bool,
}

pub(super) struct Round {
    pub(super) roster: Roster,
    pub(super) phase: Phase,
    pub(super) schedule: Schedule,
    /// By worker.
    pub(super) members: Vec<Member>,
    /// By committing sink, the last checkpoint that it has committed.
    pub(super) committed: Vec<u64>,
    /// The checkpoint that a sink whose stream has ended is waiting for.
    pub(super) needed: u64,
    /// Whether a reader has closed its output before the end.
    pub(super) has_closed_sink: bool,
    waves: u64,
}

impl Round {
    pub(super) fn new(roster: Roster) -> Self {
        Self {
            phase: Phase::Running,
            schedule: Schedule::new(),
            members: vec![Member::default(); roster.wakers.len()],
            committed: vec![0; roster.committers],
            needed: 0,
            has_closed_sink: false,
            waves: 0,
            roster,
        }
    }

    pub(super) fn present(&self) -> impl Iterator<Item = &Member> + Clone {
        self.members.iter().filter(|member| !member.is_gone)
    }

    /// Whether records may be waiting behind a side input, where no drain would move them.
    pub(super) fn is_barred(&self) -> bool {
        self.present().any(|member| !member.is_unbarred)
    }

    pub(super) fn has_committed(&self, id: u64) -> bool {
        self.committed.iter().all(|&committed| committed >= id)
    }

    pub(super) fn hear(&mut self, worker: usize, news: News) {
        let member = &mut self.members[worker];
        member.is_unbarred = !news.is_barred;
        member.is_idle &= !news.has_worked;
        self.schedule.is_changed |= news.has_changed;
        self.schedule.is_stalled &= !news.has_changed;
        if let (Phase::Draining(drain), true) = (&mut self.phase, news.has_worked) {
            drain.note_work(worker);
        }
    }

    pub(super) fn begin_drain(&mut self, is_requested: bool, is_last: bool) {
        self.waves += 1;
        let drain = Drain::new(self.members.len(), self.waves, is_requested, is_last);
        self.phase = Phase::Draining(drain);
    }

    /// Goes on from a wave that is complete.
    pub(super) fn follow_drain(&mut self) {
        let Phase::Draining(drain) = &mut self.phase else { return };
        let workers = (0..self.members.len()).filter(|&worker| !self.members[worker].is_gone);
        let mut finding = drain.finding(workers);
        // One at a time, since raising one operator moves the watermarks of those after it.
        if finding == Finding::Drained && self.roster.levels.iter().any(|level| level.raise()) {
            finding = Finding::Work;
        }
        match finding {
            Finding::Nothing => {}
            Finding::Work => {
                self.waves += 1;
                drain.next_wave(self.waves);
            }
            Finding::Stalled if drain.is_requested => {}
            Finding::Stalled => (self.phase, self.schedule.is_stalled) = (Phase::Running, true),
            Finding::Drained => {
                self.members.iter_mut().for_each(|member| member.has_saved = false);
                if let Phase::Draining(drain) = mem::replace(&mut self.phase, Phase::Running) {
                    self.phase = Phase::Saving { drain, began: Instant::now() };
                }
            }
        }
    }

    /// The operator that a checkpoint is waiting for. A worker that rests waits for one that does not.
    pub(super) fn culprit(&self) -> Option<Origin> {
        let blame = |worker: usize| match &self.phase {
            Phase::Draining(drain) => match drain.rest_of(worker) {
                None => 3,
                Some(Rest::Stalled) => 2,
                Some(Rest::Held) => 1,
                Some(Rest::Drained) => 0,
            },
            _ if !self.members[worker].is_unbarred => 2,
            _ => u8::from(!self.members[worker].is_idle),
        };
        let workers = (0..self.members.len()).filter(|&worker| !self.members[worker].is_gone);
        let worker = workers.max_by_key(|&worker| blame(worker))?;
        self.members[worker].whereabouts.as_ref()?.origin().cloned()
    }

    /// Takes the parts that the tasks have saved.
    pub(super) fn take_states(&mut self) -> Vec<SavedState> {
        let take = |part: &mut Part| if part.finished { part.clone() } else { mem::take(part) };
        let states = self.roster.states.iter_mut().flatten().map(|state| SavedState {
            uid: state.uid.clone(),
            kind: state.kind.clone(),
            parts: state.parts.iter_mut().map(take).collect(),
        });
        states.collect()
    }
}
