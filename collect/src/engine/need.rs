//! The rule by which a full output grows.
//!
//! A full output holds up the job, which is right while its reader is merely slow or away. It is a
//! hang if whoever would read it is waiting for something behind it. So it grows by how likely that
//! is, and by how long it has gone unread.
//!
//! Only a thread that blocks behind its own output is certain. An output can change hands unseen,
//! and a task can end unseen or read beside its own wait. All of those look like a pause, so they
//! never fail the job: in the end the wait or poll fails, and the job goes on.

use std::time::Duration;

use super::growth::LIMIT_BYTES;
use crate::buffering::Bounds;

/// How far outputs grow on any doubt.
pub(super) const MODEST_BYTES: usize = 32 << 20;

/// How long an output must go unread before its own reader is taken to have left it.
const SHORT_PAUSE: Duration = Duration::from_millis(250);

/// The same where somebody else waits.
pub(super) const PAUSE: Duration = Duration::from_secs(1);

/// How long it must go unread before more than a little is done for somebody else.
const LONG_PAUSE: Duration = Duration::from_secs(60);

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
    /// Its reader has probably left it. It grows to its limit, and there the wait fails.
    Likely,
    /// Somebody waits who will not read it first. It grows to its limit, and there the job fails.
    Certain,
}

pub(super) const MODEST: Need = Need::Doubtful(MODEST_BYTES);

/// What is known of one wait on the job, and of one full output that has a reader.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Signs {
    /// The output was last read by a task, which may have ended.
    pub(super) is_read_by_a_task: bool,
    /// The wait may be that reader's own.
    pub(super) is_own: bool,
    /// It began after that read, so whoever waits may hold the output.
    pub(super) came_after: bool,
    /// The output has been read during such a wait before.
    pub(super) is_read_alongside: bool,
    /// It is for the job as a whole.
    pub(super) is_for_the_job: bool,
    /// It has a time limit, or is a poll.
    pub(super) gives_up: bool,
}

impl Signs {
    /// What the output means to that wait, when it has gone `unread` for so long.
    pub(super) fn need(self, unread: Duration, bounds: &Bounds) -> Need {
        let is_behind_itself = self.is_own && !self.gives_up;
        let has_stopped_reading = is_behind_itself && self.came_after;
        if has_stopped_reading && !self.is_read_by_a_task {
            return Need::Certain;
        }
        let is_likely = self.is_read_by_a_task
            && self.came_after
            && (self.is_own || self.is_for_the_job)
            && !(self.is_read_alongside || self.gives_up);
        let pause = if self.is_own { SHORT_PAUSE } else { PAUSE };
        if is_likely && unread >= pause {
            return Need::Likely;
        }

        let may_be_left = self.is_read_by_a_task || self.came_after || is_behind_itself;
        let creeps_after = if is_behind_itself { PAUSE } else { LONG_PAUSE };
        // A user who has set the capacity wants a pause to cost no more, and so does a simulation.
        let may_grow_a_little = self.is_own || (bounds.is_real_time && !bounds.is_capacity_fixed);
        match unread.checked_sub(creeps_after) {
            _ if is_behind_itself && !bounds.is_real_time => Need::Likely,
            Some(beyond) if may_be_left => creeping(beyond),
            _ if has_stopped_reading || (may_grow_a_little && unread >= pause) => MODEST,
            _ if may_grow_a_little || (may_be_left && bounds.is_real_time) => Need::NotYet,
            _ => Need::None,
        }
    }
}

/// What `time` of doubt comes to. Growth slows down, so that it soon ends a small hang and yet a
/// pause must last four minutes to reach the limit.
fn creeping(time: Duration) -> Need {
    const BYTES_IN_A_SECOND: f32 = (64 << 20) as f32;
    let crept = (time.as_secs_f32().sqrt() * BYTES_IN_A_SECOND) as usize;
    match MODEST_BYTES.saturating_add(crept) {
        LIMIT_BYTES.. => Need::Likely,
        bytes => Need::Doubtful(bytes),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Buffering;

    fn all_signs() -> impl Iterator<Item = Signs> {
        (0..64).map(|bits| Signs {
            is_read_by_a_task: bits & 1 != 0,
            is_own: bits & 2 != 0,
            came_after: bits & 4 != 0,
            is_read_alongside: bits & 8 != 0,
            is_for_the_job: bits & 16 != 0,
            gives_up: bits & 32 != 0,
        })
    }

    fn need_after(signs: Signs, seconds: u64, buffering: Buffering) -> Need {
        signs.need(Duration::from_secs(seconds), &buffering.bounds::<u8>(true))
    }

    #[test]
    fn an_output_that_may_have_changed_hands_creeps_to_its_limit() {
        let of_a_task = Signs { is_read_by_a_task: true, ..Signs::default() };
        for signs in [of_a_task, Signs { came_after: true, ..Signs::default() }] {
            let needs = [0, 1, 60, 64, 301].map(|time| need_after(signs, time, Buffering::new()));
            assert_eq!(
                needs,
                [Need::NotYet, MODEST, MODEST, Need::Doubtful(160 << 20), Need::Likely]
            );
        }
    }

    #[test]
    fn every_wait_that_may_hold_the_output_ends_and_only_a_blocked_thread_fails_the_job() {
        for buffering in [Buffering::new(), Buffering::bounded(1)] {
            for signs in all_signs() {
                let needs = [0, 1, 30, 100, 400].map(|time| need_after(signs, time, buffering));
                assert!(needs.is_sorted(), "{signs:?}: {needs:?}");
                // A writer asks again unless it is told `None`.
                assert_eq!(needs[0] == Need::None, needs[4] == Need::None, "{signs:?}");
                let may_be_held = signs.is_read_by_a_task
                    || signs.came_after
                    || (signs.is_own && !signs.gives_up);
                assert_eq!(needs[4] >= Need::Likely, may_be_held, "{signs:?}");
                let is_blocked = signs.is_own && signs.came_after && !signs.gives_up;
                assert_eq!(needs[4] == Need::Certain, is_blocked && !signs.is_read_by_a_task);
            }
        }
    }
}
