//! What the sources and sinks that keep records until a checkpoint tell the coordinator.

use catchment_collect::{CheckpointError, Origin};

use super::{Book, Coordinator};
use crate::checkpoint::Load;
use crate::checkpoint::round::Phase;

/// The most that may wait for one checkpoint. Only what no pause of the sources holds back gets there.
const MAX_UNCOMMITTED_BYTES: u64 = 1 << 30;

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
