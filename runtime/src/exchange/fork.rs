//! Giving each branch of a cloned stream its own copy of every batch.

use std::sync::Arc;

use catchment_collect::engine::Cost;
use catchment_collect::engine::sync::Instant;
use catchment_core::BoxError;
use catchment_core::plumbing::Batch;

use crate::worker::{AnyBatch, History, LinkId, Links, Pass, Task, TaskStep};

/// Appends a copy of the second batch to the first.
pub(crate) type CopyBatch = Arc<dyn Fn(&mut dyn AnyBatch, &mut dyn AnyBatch) + Send + Sync>;

/// The same for batches of a known type.
pub(crate) type CopyTyped<T> = fn(&mut Batch<T>, &Batch<T>);

pub(crate) fn erase_copy<T: 'static>(copy: CopyTyped<T>) -> CopyBatch {
    Arc::new(move |to, from| copy(to.typed(), from.typed()))
}

/// Serves each branch as soon as it has room, and remembers which have had the current batch. So
/// a branch never waits for one that is waiting for it.
pub(crate) struct Fork {
    input: LinkId,
    branches: Vec<Branch>,
    /// Whether the current batch ends a turn. An end that comes once some branches have had the
    /// batch goes to all of them afterwards, with an empty one.
    ends_turn: bool,
    copy: CopyBatch,
    /// What the last copy cost.
    copy_cost: Cost,
}

struct Branch {
    link: LinkId,
    served: bool,
}

impl Fork {
    pub(crate) fn new(input: LinkId, to: impl Iterator<Item = LinkId>, copy: CopyBatch) -> Self {
        let branches = to.map(|link| Branch { link, served: false }).collect();
        Self { input, branches, ends_turn: false, copy, copy_cost: Cost::ZERO }
    }

    /// Serves the branches that have room, and says whether there were any.
    fn serve(&mut self, links: &mut Links, is_timed: bool) -> bool {
        let mut unserved = self.branches.iter().filter(|branch| !branch.served).count();
        if unserved == self.branches.len() {
            self.ends_turn = links[self.input].turn_ended;
        }
        let mut worked = false;
        for branch in self.branches.iter_mut().filter(|branch| !branch.served) {
            let [input, output] = links.pair(self.input, branch.link);
            if !output.is_vacant() {
                continue;
            }
            unserved -= 1;
            if unserved == 0 {
                output.batch.append(&mut *input.batch);
            } else {
                let start = is_timed.then(Instant::now);
                (self.copy)(&mut *output.batch, &mut *input.batch);
                if let (Some(start), records @ 1..) = (start, output.batch.record_count()) {
                    self.copy_cost = Cost::of(records, start.elapsed());
                }
            }
            let cost = input.history.cost + self.copy_cost;
            output.history = History { cost, ..input.history.clone() };
            output.turn_ended = self.ends_turn;
            branch.served = true;
            worked = true;
        }
        if unserved == 0 {
            // The batch is still there if the last branch to want it has closed.
            links[self.input].batch.clear();
            links[self.input].turn_ended &= !self.ends_turn;
            self.branches.iter_mut().for_each(|branch| branch.served = false);
        }
        worked || unserved == 0
    }
}

impl Task for Fork {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<TaskStep, BoxError> {
        self.branches.retain(|branch| !links[branch.link].is_closed());
        if self.branches.is_empty() {
            links[self.input].close();
            return Ok(TaskStep::Finished);
        }

        let mut step = if links[self.input].is_vacant() {
            TaskStep::Idle
        } else if self.serve(links, pass.is_real_time) {
            TaskStep::Worked
        } else {
            TaskStep::Held
        };
        if links[self.input].ended {
            // A branch that has had the last batch need not wait for the others.
            let drained = links[self.input].is_vacant();
            let is_last = self.ends_turn == links[self.input].turn_ended;
            let is_done = |branch: &mut Branch| drained || (is_last && branch.served);
            for branch in self.branches.extract_if(.., is_done) {
                links[branch.link].ended = true;
                step = TaskStep::Worked;
            }
        }
        Ok(if self.branches.is_empty() { TaskStep::Finished } else { step })
    }

    fn pass_cost_back(&mut self, links: &mut Links) {
        let branches = self.branches.iter().map(|branch| links[branch.link].cost_ahead);
        let copies = self.copy_cost * self.branches.len().saturating_sub(1) as f32;
        links[self.input].cost_ahead = branches.fold(copies, |sum, cost| sum + cost);
    }

    fn abort(&mut self, links: &mut Links) {
        for branch in self.branches.drain(..) {
            links[branch.link].batch.trim();
            links[branch.link].ended = true;
        }
    }
}
