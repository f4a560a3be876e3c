//! Work on a batch's timestamps and marks. It is apart from the records, so that it is compiled once
//! and not once per record type.

use alloc::vec::Vec;

use super::{Mark, Placed, extend_moved, free_if_huge, move_all};
use crate::plumbing::Resolution;

/// The timestamps and marks of a batch, those that were read included.
pub(super) struct Timing<'a> {
    pub(super) times: &'a mut Vec<i64>,
    pub(super) marks: &'a mut Vec<Placed>,
}

impl Timing<'_> {
    /// Moves all of `from` here, to follow `base` records.
    pub(super) fn adopt(self, from: Timing<'_>, base: usize) {
        if base > 0 {
            from.marks.iter_mut().for_each(|mark| *mark = mark.moved_to(base + mark.at()));
        }
        move_all(from.marks, self.marks);
        move_all(from.times, self.times);
    }

    /// Appends what belongs to the next `count` records of a batch of which `read` are read, to
    /// follow `base` records. Returns how many marks that was.
    pub(super) fn copy_front(
        self,
        (times, marks): (&[i64], &[Placed]),
        read: usize,
        count: usize,
        base: usize,
    ) -> usize {
        let marks = &marks[..marks.partition_point(|mark| mark.at() <= read + count)];
        extend_moved(self.marks, marks, read, base);
        self.times.extend_from_slice(&times[..count.min(times.len())]);
        marks.len()
    }

    /// Drops the first `marks`, and the timestamps of the first `records`.
    pub(super) fn forget(self, records: usize, marks: usize) {
        self.times.drain(..records.min(self.times.len()));
        self.marks.drain(..marks);
        for mark in self.marks {
            *mark = mark.moved_to(mark.at().saturating_sub(records));
        }
    }

    /// Drops what lies past the first `records`.
    pub(super) fn trim(self, records: usize) {
        self.times.truncate(records);
        self.marks.retain(|mark| mark.at() <= records);
    }

    /// Gives `time` to those of the first `records` that have no timestamp.
    pub(super) fn stamp_rest(self, records: usize, time: i64) {
        self.times.resize(records, time);
    }

    /// As [`Batch::add_watermarks`](super::Batch::add_watermarks).
    pub(super) fn add_watermarks(
        self,
        start: usize,
        offset: i64,
        resolution: &Resolution,
        mut highest: i64,
    ) -> i64 {
        const BLOCK: usize = 8;
        let mut alike = resolution.alike_up_to(highest);
        let mut times = &self.times[start..];
        while !times.is_empty() {
            // Most blocks are passed over at one look. Their length is fixed so that this is unrolled.
            while let Some((block, rest)) = times.split_first_chunk::<BLOCK>()
                && let latest = block.iter().copied().fold(i64::MIN, i64::max)
                && latest.saturating_add(offset) <= alike
            {
                highest = highest.max(latest.saturating_add(offset));
                times = rest;
            }
            let first = self.times.len() - times.len();
            let (some, rest) = times.split_at(times.len().min(8 * BLOCK));
            for (time, after) in some.iter().zip(first + 1..) {
                let watermark = time.saturating_add(offset);
                highest = highest.max(watermark);
                if watermark > alike {
                    self.marks.push(Placed::new(after, Mark::Watermark(watermark)));
                    alike = resolution.alike_up_to(watermark);
                }
            }
            times = rest;
        }
        highest
    }

    pub(super) fn free_excess(self) {
        free_if_huge(self.times);
        free_if_huge(self.marks);
    }
}

pub(in crate::plumbing) fn last_watermark(marks: &[Placed]) -> Option<i64> {
    marks.iter().rev().find_map(|placed| match placed.mark() {
        Mark::Watermark(time) => Some(time),
        Mark::Idle | Mark::Active => None,
    })
}

/// Whether all `times` lie in `from..=to`, which must be less than half of all time.
pub(super) fn all_within(times: &[i64], from: i64, to: i64) -> bool {
    // Only a time outside makes a difference negative. With no branch, the loop is vectorised.
    let differences = |&time: &i64| time.wrapping_sub(from) | to.wrapping_sub(time);
    times.iter().map(differences).fold(0, |signs, sign| signs | sign) >= 0
}
