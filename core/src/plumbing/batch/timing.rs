//! Work on a batch's timestamps and marks. It is apart from the records, so that it is compiled once
//! and not once per record type.

use alloc::vec::Vec;

use super::{Mark, Placed, extend_moved, free_if_huge, move_all};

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
        if records >= self.times.len() && marks == self.marks.len() {
            self.times.clear();
            return self.marks.clear();
        }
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

    /// Squashes the marks that follow the first `end` records, which must be all.
    pub(super) fn squash_marks_from(self, end: usize) {
        let start = self.marks.partition_point(|mark| mark.at() < end);
        let [first, .., last] = self.marks[start..] else { return };
        let was_idle = first.mark() == Mark::Active;
        let is_idle = last.mark() == Mark::Idle;
        let mut trailing = self.marks[start..].iter().map(|placed| placed.mark());
        let watermark = trailing.rfind(|mark| matches!(mark, Mark::Watermark(_)));
        self.marks.truncate(start);
        if watermark.is_some() || was_idle != is_idle {
            let run = [was_idle.then_some(Mark::Active), watermark, is_idle.then_some(Mark::Idle)];
            self.marks.extend(run.into_iter().flatten().map(|mark| Placed::new(end, mark)));
        }
    }

    /// Gives `time` to those of the first `records` that have no timestamp.
    pub(super) fn stamp_rest(self, records: usize, time: i64) {
        self.times.resize(records, time);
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
