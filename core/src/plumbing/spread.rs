//! Passing one stream's marks on to all the subtasks that share its records.

use alloc::vec::Vec;

use super::{Batch, Mark, Resolution};

/// Gives each target of a [`Route`](super::Route) the marks that it needs.
///
/// A copy of every watermark for every target would cost more than the records do. So where they
/// are dense, a target gets only the latest before each of its records, the two around each boundary
/// of the [`Resolution`], and the last of the batch. The rest are *skipped*.
#[derive(Debug)]
pub struct Spread {
    resolution: Resolution,
    /// The latest watermark of the stream.
    latest: i64,
    /// The latest that each target has been given, while watermarks are being skipped.
    given: Vec<i64>,
    /// The watermarks below this may be skipped. It is `i64::MIN` while none may.
    skip_below: i64,
    /// The watermarks of the last batch, in order, if any was skipped.
    skipped: Vec<i64>,
}

impl Spread {
    /// For targets that can tell these watermarks apart.
    pub fn new(resolution: Resolution) -> Self {
        let (given, skipped) = (Vec::new(), Vec::new());
        Self { resolution, latest: i64::MIN, given, skip_below: i64::MIN, skipped }
    }

    /// What the targets can tell apart.
    pub fn resolution(&self) -> &Resolution {
        &self.resolution
    }

    /// The watermarks of the last batch that some target may not have been given, in order.
    pub fn skipped(&mut self) -> &mut Vec<i64> {
        &mut self.skipped
    }

    /// Decides whether to skip watermarks in a batch. That pays where the copies would outnumber
    /// the records.
    pub(super) fn begin(&mut self, records: usize, marks: usize, targets: usize) {
        self.skipped.clear();
        self.skip_below = i64::MIN;
        if marks > 1 && marks.saturating_mul(targets) > records && !self.resolution.is_all() {
            self.given.clear();
            self.given.resize(targets, self.latest);
            self.skip_below = self.resolution.next_boundary_after(self.latest);
        }
    }

    #[inline(always)]
    pub(super) fn is_skipping(&self) -> bool {
        self.skip_below > i64::MIN
    }

    /// Gives the target of this index the latest watermark, unless it has it. Only while skipping.
    #[inline(always)]
    pub(super) fn catch_up<T>(&mut self, index: usize, target: &mut Batch<T>) {
        if self.given[index] != self.latest {
            self.given[index] = self.latest;
            target.mark(Mark::Watermark(self.latest));
        }
    }

    /// Takes the stream's next mark.
    #[inline(always)]
    pub(super) fn take<T>(&mut self, mark: Mark, targets: &mut [Batch<T>]) {
        match mark {
            Mark::Watermark(time) if time < self.skip_below => {
                self.latest = time;
                self.skipped.push(time);
            }
            _ => self.give_to_all(mark, targets),
        }
    }

    #[inline]
    fn give_to_all<T>(&mut self, mark: Mark, targets: &mut [Batch<T>]) {
        self.catch_all_up(targets);
        targets.iter_mut().for_each(|target| target.mark(mark));
        if let Mark::Watermark(time) = mark {
            self.latest = time;
            if self.is_skipping() {
                self.given.fill(time);
                self.skip_below = self.resolution.next_boundary_after(time);
            }
        }
    }

    /// Gives every target the latest watermark.
    #[inline]
    pub(super) fn catch_all_up<T>(&mut self, targets: &mut [Batch<T>]) {
        if self.is_skipping() {
            targets.iter_mut().enumerate().for_each(|(index, target)| self.catch_up(index, target));
        }
    }
}
