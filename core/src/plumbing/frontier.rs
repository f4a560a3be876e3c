//! Merging the watermarks of several channels.

use alloc::vec;
use alloc::vec::Vec;
use core::mem;

use super::{Batch, Mark};

/// The watermark where channels meet: the least among those that are not idle. It never falls.
///
/// When the last channel goes idle it rises to the highest, so that the order in which they went
/// idle does not matter. A channel that comes back behind counts again once it has caught up.
///
/// As in Flink, a finished channel is an active one at `i64::MAX`. So if all the others are idle,
/// event time ends, and whatever they send later is late.
#[derive(Clone, Debug)]
pub struct Frontier {
    channels: Vec<Channel>,
    watermark: i64,
    idle: bool,
    spare: Vec<(usize, Mark)>,
}

#[derive(Clone, Copy, Debug)]
struct Channel {
    watermark: i64,
    idle: bool,
}

impl Frontier {
    /// A frontier at `i64::MIN` over this many channels.
    pub fn new(channels: usize) -> Self {
        Self {
            channels: vec![Channel { watermark: i64::MIN, idle: false }; channels],
            watermark: i64::MIN,
            idle: false,
            spare: Vec::new(),
        }
    }

    /// Replaces the marks of a batch that came from `channel` by those of the merged stream.
    pub fn merge<T>(&mut self, channel: usize, batch: &mut Batch<T>) {
        if batch.marks.is_empty() {
            return;
        }
        let mut incoming = mem::replace(&mut batch.marks, mem::take(&mut self.spare));
        for (at, mark) in incoming.drain(..) {
            self.update(channel, mark, |merged| batch.marks.push((at, merged)));
        }
        self.spare = incoming;
    }

    #[inline]
    fn update(&mut self, index: usize, mark: Mark, mut emit: impl FnMut(Mark)) {
        let channel = &mut self.channels[index];
        let was_ahead = !channel.idle && channel.watermark > self.watermark;
        channel.idle = mark == Mark::Idle;
        if let Mark::Watermark(time) = mark {
            channel.watermark = time.max(channel.watermark);
            if was_ahead {
                return;
            }
        }
        if self.idle && !channel.idle {
            self.idle = false;
            emit(Mark::Active);
        }

        let active = || self.channels.iter().filter(|c| !c.idle).map(|c| c.watermark);
        let all_idle = mark == Mark::Idle && active().next().is_none();
        let watermark = if all_idle {
            self.channels.iter().map(|c| c.watermark).max()
        } else {
            active().filter(|&time| time >= self.watermark).min()
        };
        if let Some(time) = watermark.filter(|&time| time > self.watermark) {
            self.watermark = time;
            emit(Mark::Watermark(time));
        }
        if all_idle && !mem::replace(&mut self.idle, true) {
            emit(Mark::Idle);
        }
    }
}
