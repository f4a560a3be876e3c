//! Merging the watermarks of several channels.

use alloc::vec;
use alloc::vec::Vec;
use core::mem;
use core::ops::Range;

use super::{Batch, LegalMarks, Mark, Marks};

/// The watermark where channels meet: the least among those that count. It never falls.
///
/// - A channel has finished once it has sent `i64::MAX`, and never counts again. Event time ends
///   when all have finished.
/// - An idle channel does not count. One that comes back behind counts once it has caught up.
/// - When all unfinished channels are idle, so is the merged stream. Its watermark first rises to
///   the highest of theirs, so that the order in which they went idle does not matter.
/// - *Siblings* count as one channel, which has the least of their watermarks and is idle when they
///   all are. They pass on the same inputs' marks, so one that is idle while another is not has
///   only yet to hear the news, and may still emit records behind the other's watermark.
///
/// The merged stream is legal even if a channel repeats a mark or lowers its watermark, as long as
/// the watermarks within each batch rise.
#[derive(Clone, Debug)]
pub struct Frontier {
    /// One for each group of siblings.
    channels: Vec<Channel>,
    /// Group by group.
    siblings: Vec<Sibling>,
    /// Where each of the caller's channels is in `siblings`.
    positions: Vec<usize>,
    merged: LegalMarks,
    /// The marks that the batch came with. Empty between calls.
    incoming: Marks,
    /// Empty. Where the marks cannot be rewritten in place, it trades buffers with them.
    spare: Marks,
}

#[derive(Clone, Copy, Debug)]
struct Channel {
    watermark: i64,
    status: Status,
}

#[derive(Clone, Debug)]
struct Sibling {
    watermark: i64,
    is_idle: bool,
    /// The index of its group, and those of all that are in it.
    group: usize,
    members: Range<usize>,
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
        Self::with_siblings(0..channels)
    }

    /// The same with a channel for each of `lineages`. Those with equal ones are siblings.
    pub fn with_siblings(lineages: impl IntoIterator<Item = usize>) -> Self {
        let mut sorted: Vec<_> = lineages.into_iter().zip(0..).collect();
        sorted.sort_unstable();
        let (mut channels, mut siblings) = (Vec::new(), Vec::new());
        let mut positions = vec![0; sorted.len()];
        for equals in sorted.chunk_by(|a, b| a.0 == b.0) {
            let (group, members) = (channels.len(), siblings.len()..siblings.len() + equals.len());
            for (&(_, channel), position) in equals.iter().zip(members.clone()) {
                positions[channel] = position;
            }
            let end = members.end;
            siblings.resize(end, Sibling { watermark: i64::MIN, is_idle: false, group, members });
            channels.push(Channel { watermark: i64::MIN, status: Status::Active });
        }
        let (merged, incoming) = (LegalMarks::new(), Marks::default());
        Self { channels, siblings, positions, merged, incoming, spare: Marks::default() }
    }

    /// Takes the merged stream and every channel to `watermark` at least, and leaves the idle ones idle.
    /// A channel that stayed behind would not count, and so let the others run on without it.
    pub fn raise(&mut self, watermark: i64) {
        self.siblings.iter_mut().for_each(|one| one.watermark = one.watermark.max(watermark));
        self.channels.iter_mut().for_each(|one| one.watermark = one.watermark.max(watermark));
        self.merged.catch_up(watermark, self.merged.is_idle(), &mut |_| ());
    }

    /// Replaces the marks of a batch that came from `channel` by those of the merged stream.
    pub fn merge<T>(&mut self, channel: usize, batch: &mut Batch<T>) {
        if batch.marks_len() == 0 {
            return;
        }
        batch.take_marks(&mut self.incoming);
        self.rewrite(channel);
        batch.take_marks(&mut self.incoming);
    }

    /// Replaces `incoming` by the marks of the merged stream.
    fn rewrite(&mut self, channel: usize) {
        let mut incoming = mem::take(&mut self.incoming);
        let position = self.positions[channel];
        match incoming.last_of_only_watermarks() {
            // The others stand still meanwhile, so the merged stream follows this channel up to where
            // the last watermark takes it.
            Some(last) if last < i64::MAX && !self.merged.is_idle() => {
                let before = self.merged.watermark();
                self.take(position, Mark::Watermark(last), &mut |_| ());
                incoming.narrow_to(before, self.merged.watermark());
            }
            _ => {
                let mut outgoing = mem::take(&mut self.spare);
                for (at, mark) in incoming.iter() {
                    self.take(position, mark, &mut |merged| outgoing.push(at, merged));
                }
                incoming.clear();
                self.spare = mem::replace(&mut incoming, outgoing);
            }
        }
        self.incoming = incoming;
    }

    /// Takes a mark from the channel at this position in `siblings`.
    fn take(&mut self, position: usize, mark: Mark, emit: &mut dyn FnMut(Mark)) {
        let Sibling { group, members, .. } = &self.siblings[position];
        if members.len() == 1 {
            self.update(*group, mark, emit);
        } else {
            self.update_sibling(position, mark, emit);
        }
    }

    #[inline]
    fn update_sibling(&mut self, index: usize, mark: Mark, mut emit: impl FnMut(Mark)) {
        let sibling = &mut self.siblings[index];
        let (group, members, before) = (sibling.group, sibling.members.clone(), sibling.watermark);
        if before == i64::MAX {
            return;
        }
        let was_idle = mem::replace(&mut sibling.is_idle, mark == Mark::Idle);
        match mark {
            Mark::Active => return self.update(group, mark, emit),
            Mark::Idle => {}
            Mark::Watermark(time) => {
                sibling.watermark = before.max(time);
                // Otherwise another sibling holds the group's watermark back.
                if was_idle || before == self.channels[group].watermark {
                    let all = self.siblings[members.clone()].iter();
                    let least = all.fold(i64::MAX, |least, other| least.min(other.watermark));
                    self.update(group, Mark::Watermark(least), &mut emit);
                }
                if time < i64::MAX {
                    return;
                }
            }
        }
        if self.siblings[members].iter().all(|other| other.is_idle || other.watermark == i64::MAX) {
            self.update(group, Mark::Idle, emit);
        }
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
