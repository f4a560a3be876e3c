//! The receiving side of an exchange or a union.

use std::sync::Arc;

use catchment_core::BoxError;
use catchment_core::plumbing::Frontier;

use super::channel::Received;
use super::task::{Pass, Step, Task};
use super::{Channel, LinkId, Links};

/// Takes batches from its channels in turn, and merges their watermarks. It never refuses a
/// channel, which is why diamonds and self-joins cannot deadlock.
pub(crate) struct Gather<T> {
    /// The channels that have not ended, each with its index in the frontier.
    channels: Vec<(usize, Arc<Channel<T>>)>,
    next: usize,
    frontier: Frontier,
    output: LinkId,
    /// Whether all the channels carry timestamps. If only some do, the merged stream has none.
    timed: bool,
}

impl<T> Gather<T> {
    pub(crate) fn new(channels: Vec<Arc<Channel<T>>>, output: LinkId, timed: bool) -> Self {
        let frontier = Frontier::new(channels.len());
        Self {
            channels: channels.into_iter().enumerate().collect(),
            next: 0,
            frontier,
            output,
            timed,
        }
    }
}

impl<T: Send + 'static> Task for Gather<T> {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<Step, BoxError> {
        let output = &mut links[self.output];
        if output.closed {
            self.channels.iter().for_each(|(_, channel)| channel.close());
            return Ok(Step::Finished);
        }
        if !output.is_empty() {
            return Ok(Step::Idle);
        }
        if let Some(rng) = &mut pass.rng {
            self.next = rng.u32(..).try_into().unwrap_or(0);
        }

        let batch = output.batch::<T>();
        for _ in 0..self.channels.len() {
            self.next %= self.channels.len();
            let (index, channel) = &self.channels[self.next];
            match channel.receive(batch) {
                Received::Batch => {
                    self.frontier.merge(*index, batch);
                    if !self.timed {
                        batch.strip_timestamps();
                    }
                    self.next += 1;
                    return Ok(Step::Worked);
                }
                Received::Nothing => self.next += 1,
                Received::End => drop(self.channels.remove(self.next)),
            }
        }
        output.ended = self.channels.is_empty();
        Ok(if output.ended { Step::Finished } else { Step::Idle })
    }
}
