//! Getting an emptied batch ready to be filled again.

use alloc::vec::Vec;
use core::mem::MaybeUninit;

use super::{Batch, Timing};

/// How many records, timestamps and marks a batch has held.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    records: usize,
    times: usize,
    marks: usize,
}

impl<T> Batch<T> {
    /// The room that it takes up.
    pub fn room(&self) -> Room {
        Room { records: self.records.len(), times: self.times.len(), marks: self.marks.len() }
    }

    /// [Claims](claim) that much of an empty batch's room.
    pub fn claim(&mut self, room: Room) {
        claim(&mut self.records, room.records);
        self.timing().claim(room);
    }
}

impl Timing<'_> {
    #[inline(never)]
    fn claim(self, room: Room) {
        claim(self.times, room.times);
        claim(self.marks, room.marks);
    }
}

/// Overwrites the room for the next `len` elements, in a buffer that another core has just read.
///
/// Pushing would fetch each cache line from that core before changing it, and wait. One large fill
/// takes them over unread. Where cores are far apart, that makes a keyed job a fifth quicker.
#[inline]
pub fn claim<T>(buffer: &mut Vec<T>, len: usize) {
    let room = buffer.spare_capacity_mut().iter_mut();
    room.take(len).for_each(|slot| *slot = MaybeUninit::zeroed());
}
