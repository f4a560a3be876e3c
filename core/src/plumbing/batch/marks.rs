//! News about event time, and its place among the records.

use alloc::vec::Vec;

use super::free_if_huge;

/// News about event time that keeps its place among the records.
///
/// In a legal stream watermarks only rise, nothing but `Active` follows `Idle`, and the last
/// element is `Watermark(i64::MAX)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// Records at or before this time are late from here on.
    Watermark(i64),
    /// The stream has gone quiet, and should not hold back the streams it meets.
    Idle,
    /// The stream is no longer idle.
    Active,
}

/// A mark and the number of records before it. There may be one for each record, so it is packed
/// into two words, where a pair would take three.
#[derive(Clone, Copy, Debug)]
pub(in crate::plumbing) struct Placed {
    /// Twice the number of records, plus one if the mark is no watermark.
    place: u64,
    /// The watermark, or else 1 for `Idle` and 0 for `Active`.
    value: i64,
}

impl Placed {
    #[inline(always)]
    pub(super) fn new(at: usize, mark: Mark) -> Self {
        let place = (at as u64) << 1;
        match mark {
            Mark::Watermark(time) => Self { place, value: time },
            Mark::Idle => Self { place: place | 1, value: 1 },
            Mark::Active => Self { place: place | 1, value: 0 },
        }
    }

    /// The number of records before it.
    #[inline(always)]
    pub(super) fn at(self) -> usize {
        (self.place >> 1) as usize
    }

    #[inline(always)]
    pub(super) fn mark(self) -> Mark {
        match (self.place & 1, self.value) {
            (0, time) => Mark::Watermark(time),
            (_, 0) => Mark::Active,
            _ => Mark::Idle,
        }
    }

    /// The same mark after `at` records.
    #[inline(always)]
    pub(super) fn moved_to(self, at: usize) -> Self {
        Self { place: (at as u64) << 1 | self.place & 1, ..self }
    }
}

/// Appends `marks`, of records that have lost their first `read` and now follow `base` others.
pub(super) fn extend_moved(to: &mut Vec<Placed>, marks: &[Placed], read: usize, base: usize) {
    to.extend(marks.iter().map(|mark| mark.moved_to(base + mark.at().saturating_sub(read))));
}

/// Appends the watermarks among `marks`.
pub(in crate::plumbing) fn list_watermarks(marks: &[Placed], to: &mut Vec<i64>) {
    let values = |placed: &Placed| placed.value;
    if are_all_watermarks(marks) {
        // With no filter it is one vectorised copy.
        to.extend(marks.iter().map(values));
    } else {
        to.extend(marks.iter().filter(|placed| placed.place & 1 == 0).map(values));
    }
}

fn are_all_watermarks(marks: &[Placed]) -> bool {
    marks.iter().fold(0, |kinds, placed| kinds | placed.place) & 1 == 0
}

/// Marks that were [taken out](super::Batch::take_marks) of a batch.
#[derive(Clone, Debug, Default)]
pub(crate) struct Marks(pub(super) Vec<Placed>);

impl Marks {
    /// Each mark with the number of records before it.
    #[inline]
    pub(crate) fn iter(&self) -> impl Iterator<Item = (usize, Mark)> {
        self.0.iter().map(|placed| (placed.at(), placed.mark()))
    }

    /// Appends a mark that follows the first `at` records.
    pub(crate) fn push(&mut self, at: usize, mark: Mark) {
        self.0.push(Placed::new(at, mark));
    }

    #[inline]
    pub(crate) fn clear(&mut self) {
        self.0.clear();
        free_if_huge(&mut self.0);
    }

    /// The last mark, if they are all watermarks.
    pub(crate) fn last_of_only_watermarks(&self) -> Option<i64> {
        self.0.last().filter(|_| are_all_watermarks(&self.0)).map(|last| last.value)
    }

    /// Of rising watermarks, leaves those that take a stream from `before` to `after`: the ones in
    /// between, and the next one, lowered to `after`.
    pub(crate) fn narrow_to(&mut self, before: i64, after: i64) {
        if after == before {
            return self.clear();
        }
        let last = self.0.partition_point(|placed| placed.value < after).min(self.0.len() - 1);
        self.0.truncate(last + 1);
        self.0[last].value = after;
        let first = self.0.partition_point(|placed| placed.value <= before);
        self.0.drain(..first);
    }
}
