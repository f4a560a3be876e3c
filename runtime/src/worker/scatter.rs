//! The sending side of an exchange.

use std::mem;
use std::sync::Arc;

use catchment_core::BoxError;
use catchment_core::plumbing::{Batch, Resolution, Route};

use super::task::{Pass, Step, Task};
use super::{Channel, LinkId, Links};
use crate::util::Apart;

pub(crate) type BoxedRoute<T> = Box<Apart<dyn Route<T> + Send>>;

/// Routes batches into a buffer per receiver, and sends each when it is full or a flush is due.
pub(crate) struct Scatter<T> {
    input: LinkId,
    route: BoxedRoute<T>,
    channels: Vec<Arc<Channel<T>>>,
    /// One per channel. Every record writes to them, so the worker's own thread allocates them.
    buffers: Vec<Batch<T>>,
    /// The length at which a buffer is full.
    enough: usize,
    /// Which timestamps the receivers can tell apart, if not all.
    resolution: Option<Resolution>,
    /// The timestamp that stands for those of the last records in the buffers.
    shared_time: Option<i64>,
}

impl<T> Scatter<T> {
    pub(crate) fn new(
        input: LinkId,
        route: BoxedRoute<T>,
        channels: Vec<Arc<Channel<T>>>,
        batch_size: usize,
        resolution: Option<Resolution>,
    ) -> Self {
        // Together the buffers hold a few batches, however many receivers there are.
        let enough = (batch_size / 2 + batch_size / 8)
            .min((batch_size / channels.len()).saturating_mul(8))
            .max(1);
        Self { input, route, channels, buffers: Vec::new(), enough, resolution, shared_time: None }
    }

    /// Lets one timestamp stand for all of `input`'s if the receivers cannot tell them apart, as
    /// when they lie in one window. That spares routing them and moving them between cores.
    fn share_time(&mut self, input: &mut Batch<T>) {
        let Some((resolution, first)) = self.resolution.as_ref().zip(input.first_timestamp())
        else {
            return;
        };
        let span = resolution.span(first);
        let time = input.lies_within(span.clone()).then_some(*span.start());
        if let Some(earlier) =
            mem::replace(&mut self.shared_time, time).filter(|&t| Some(t) != time)
        {
            self.buffers.iter_mut().for_each(|buffer| buffer.stamp_rest(earlier));
        }
        if time.is_some() {
            input.strip_timestamps();
        }
    }

    /// Sends the buffers that hold at least `len` elements. Says whether any went, and whether any
    /// could not.
    fn send(&mut self, len: usize) -> (bool, bool) {
        let (mut sent, mut stuck) = (false, false);
        for (buffer, channel) in self.buffers.iter_mut().zip(&self.channels) {
            if buffer.len() < len {
                continue;
            }
            if channel.is_closed() {
                buffer.clear();
            } else if channel.send(buffer, self.shared_time) {
                sent = true;
            } else {
                stuck = true;
            }
        }
        (sent, stuck)
    }
}

impl<T: Send + 'static> Task for Scatter<T> {
    fn step(&mut self, links: &mut Links, pass: &mut Pass<'_>) -> Result<Step, BoxError> {
        let input = &mut links[self.input];
        if self.channels.iter().all(|channel| channel.is_closed()) {
            input.close();
            return Ok(Step::Finished);
        }

        self.buffers.resize_with(self.channels.len(), Batch::new);
        let mut worked = false;
        if !input.is_empty() {
            let (sent, stuck) = self.send(self.enough);
            if !stuck {
                self.share_time(input.batch());
                self.route.route(input.batch(), &mut self.buffers);
            }
            worked = sent || !stuck;
        }
        let last = input.ended && input.is_empty();
        let (sent, stuck) = self.send(if last || pass.flush { 1 } else { self.enough });
        if last && !stuck {
            self.channels.iter().for_each(|channel| channel.end());
            return Ok(Step::Finished);
        }
        Ok(match (worked || sent, stuck || !input.is_empty()) {
            (true, _) => Step::Worked,
            (false, true) => Step::Held,
            (false, false) => Step::Idle,
        })
    }
}
