//! Merging the watermarks of several channels.

use alloc::vec;
use alloc::vec::Vec;
use core::mem;

use super::{Batch, LegalMarks, Mark, Marks};

/// The watermark where channels meet: the least among those that count. It never falls.
///
/// - A channel has finished once it has sent `i64::MAX`, and never counts again. Event time ends
///   when all have finished.
/// - An idle channel does not count. One that comes back behind counts once it has caught up.
/// - When all unfinished channels are idle, so is the merged stream. Its watermark first rises to
///   the highest of theirs, so that the order in which they went idle does not matter.
///
/// The merged stream is legal even if a channel repeats a mark or lowers its watermark.
#[derive(Clone, Debug)]
pub struct Frontier {
    channels: Vec<Channel>,
    merged: LegalMarks,
    /// The marks that the batch came with. Empty between calls.
    incoming: Marks,
}

#[derive(Clone, Copy, Debug)]
struct Channel {
    watermark: i64,
    status: Status,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Status {
    Active,
    Idle,
    Finished,
}

impl Frontier {
    /// A frontier at `i64::MIN` over this many channels.
    pub fn new(channels: usize) -> Self {
        Self {
            channels: vec![Channel { watermark: i64::MIN, status: Status::Active }; channels],
            merged: LegalMarks::new(),
            incoming: Marks::default(),
        }
    }

    /// Replaces the marks of a batch that came from `channel` by those of the merged stream.
    pub fn merge<T>(&mut self, channel: usize, batch: &mut Batch<T>) {
        if batch.marks_len() == 0 {
            return;
        }
        let mut incoming = mem::take(&mut self.incoming);
        batch.take_marks(&mut incoming);
        for (at, mark) in incoming.iter() {
            self.update(channel, mark, |merged| batch.mark_at(at, merged));
        }
        incoming.clear();
        self.incoming = incoming;
    }

    #[inline]
    fn update(&mut self, index: usize, mark: Mark, mut emit: impl FnMut(Mark)) {
        let current = self.merged.watermark();
        let channel = &mut self.channels[index];
        match (channel.status, mark) {
            (Status::Finished, _) => return,
            (_, Mark::Watermark(i64::MAX)) => channel.status = Status::Finished,
            (_, Mark::Idle) => channel.status = Status::Idle,
            (_, Mark::Active) => channel.status = Status::Active,
            (status, Mark::Watermark(time)) => {
                let was_ahead = status == Status::Active && channel.watermark > current;
                channel.status = Status::Active;
                channel.watermark = channel.watermark.max(time);
                if was_ahead {
                    // Another channel holds the merged watermark back.
                    return;
                }
            }
        }

        let least = self.watermarks(Status::Active).filter(|&time| time >= current).min();
        if least.is_some() || self.watermarks(Status::Active).next().is_some() {
            self.merged.set_idle_with(false, &mut emit);
            self.merged.raise_with(least.unwrap_or(current), emit);
        } else if let Some(highest) = self.watermarks(Status::Idle).max() {
            self.merged.raise_with(highest, &mut emit);
            self.merged.set_idle_with(true, emit);
        } else {
            self.merged.raise_with(i64::MAX, emit);
        }
    }

    #[inline]
    fn watermarks(&self, status: Status) -> impl Iterator<Item = i64> {
        let channels = self.channels.iter().filter(move |channel| channel.status == status);
        channels.map(|channel| channel.watermark)
    }
}
