//! Giving each branch of a cloned stream its own copy of every batch.

use catchment_core::BoxError;
use catchment_core::plumbing::Batch;

use super::task::{Pass, Step, Task};
use super::{LinkId, Links};

/// Appends a copy of the second batch to the first.
pub(crate) type CopyBatch<T> = fn(&mut Batch<T>, &Batch<T>);

/// Serves each branch as soon as it has room, and remembers which have had the current batch. So
/// a branch never waits for one that is waiting for it.
pub(crate) struct Fork<T> {
    input: LinkId,
    branches: Vec<Branch>,
    copy: CopyBatch<T>,
}

struct Branch {
    link: LinkId,
    served: bool,
}

impl<T> Fork<T> {
    pub(crate) fn new(input: LinkId, to: impl Iterator<Item = LinkId>, copy: CopyBatch<T>) -> Self {
        Self { input, branches: to.map(|link| Branch { link, served: false }).collect(), copy }
    }
}

impl<T: Send + 'static> Task for Fork<T> {
    fn step(&mut self, links: &mut Links, _: &mut Pass<'_>) -> Result<Step, BoxError> {
        self.branches.retain(|branch| !links[branch.link].closed);
        if self.branches.is_empty() {
            links[self.input].close();
            return Ok(Step::Finished);
        }

        let mut step = Step::Idle;
        if !links[self.input].is_empty() {
            step = Step::Held;
            let mut unserved = self.branches.iter().filter(|branch| !branch.served).count();
            for branch in self.branches.iter_mut().filter(|branch| !branch.served) {
                let [input, output] = links.pair(self.input, branch.link);
                if output.is_empty() {
                    (branch.served, unserved, step) = (true, unserved - 1, Step::Worked);
                    match unserved {
                        0 => output.put::<T>(input.batch()),
                        _ => (self.copy)(output.batch(), input.batch()),
                    }
                }
            }
            if unserved == 0 {
                // The batch is still there if the last branch to want it has closed.
                links[self.input].batch::<T>().clear();
                self.branches.iter_mut().for_each(|branch| branch.served = false);
                step = Step::Worked;
            }
        }

        if links[self.input].ended {
            // A branch that has had the last batch need not wait for the others.
            let drained = links[self.input].is_empty();
            for branch in self.branches.extract_if(.., |branch| drained || branch.served) {
                (links[branch.link].ended, step) = (true, Step::Worked);
            }
        }
        Ok(if self.branches.is_empty() { Step::Finished } else { step })
    }

    fn salvage(&mut self, links: &mut Links) {
        self.branches.iter().for_each(|branch| links[branch.link].batch::<T>().trim());
    }
}
