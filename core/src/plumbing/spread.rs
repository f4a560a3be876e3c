//! Passing one stream's marks on to all the subtasks that share its records.

use alloc::vec::Vec;
use core::mem;

use super::batch::{Placed, last_watermark, list_watermarks};
use super::{Batch, Mark, Resolution};

/// Gives each target of a [`Route`](super::Route) the marks that it needs.
///
/// A copy of every watermark for every target would cost more than the records do. So where they
/// are dense, a target gets only the latest before each of its records, the two around each boundary
/// of the [`Resolution`], and the last of the batch. The rest are *skipped*.
#[derive(Debug)]
pub struct Spread {
    resolution: Resolution,
    /// The latest watermark, which all the targets have between batches.
    latest: i64,
    /// The latest that each target has, while some are being skipped.
    given: Vec<i64>,
    skipped: Vec<i64>,
}

impl Spread {
    /// For targets that can tell these watermarks apart.
    pub fn new(resolution: Resolution) -> Self {
        Self { resolution, latest: i64::MIN, given: Vec::new(), skipped: Vec::new() }
    }

    /// What the targets can tell apart.
    pub fn resolution(&self) -> &Resolution {
        &self.resolution
    }

    /// The watermarks of the last batch, in order, if some were skipped and may be looked up.
    pub fn skipped(&mut self) -> &mut Vec<i64> {
        &mut self.skipped
    }

    /// Begins on a batch, and says whether to skip watermarks in it. That pays where their copies
    /// would outnumber the records.
    pub(super) fn begin<T>(&mut self, input: &Batch<T>, targets: usize) -> bool {
        self.begin_on(input.records().len(), input.unread_marks(), targets)
    }

    fn begin_on(&mut self, records: usize, marks: &[Placed], targets: usize) -> bool {
        let is_dense = marks.len() > 1 && marks.len().saturating_mul(targets) > records;
        let skips = is_dense && !self.resolution.is_all();
        self.skipped.clear();
        if skips {
            self.given.clear();
            self.given.resize(targets, self.latest);
            if self.resolution.has_lookups() {
                list_watermarks(marks, &mut self.skipped);
            }
        }
        self.latest = last_watermark(marks).unwrap_or(self.latest);
        skips
    }

    /// For a batch of which `begin` has said to skip watermarks.
    #[inline(always)]
    pub(super) fn skipping<'a, T>(&'a mut self, targets: &'a mut [Batch<T>]) -> Skipping<'a, T> {
        let latest = self.given[0];
        Skipping {
            given: &mut self.given[..targets.len()],
            targets,
            latest,
            boundary: self.resolution.next_boundary_after(latest),
            resolution: &self.resolution,
        }
    }
}

/// The targets, while watermarks are being skipped. Dropping it gives them all the latest.
pub(super) struct Skipping<'a, T> {
    targets: &'a mut [Batch<T>],
    given: &'a mut [i64],
    latest: i64,
    /// The watermarks below this may be skipped.
    boundary: i64,
    resolution: &'a Resolution,
}

impl<T> Skipping<'_, T> {
    /// The target of this index, with the latest watermark.
    #[inline(always)]
    pub(super) fn target(&mut self, index: usize) -> &mut Batch<T> {
        let target = &mut self.targets[index];
        if self.given[index] != self.latest {
            self.given[index] = self.latest;
            target.mark(Mark::Watermark(self.latest));
        }
        target
    }

    /// Takes the stream's next mark.
    #[inline(always)]
    pub(super) fn mark(&mut self, mark: Mark) {
        match mark {
            Mark::Watermark(time) if time < self.boundary => self.latest = time,
            Mark::Watermark(time) => {
                give_all(self.targets, self.given, self.latest, Some(mark));
                self.given.fill(time);
                self.latest = time;
                self.boundary = self.resolution.next_boundary_after(time);
            }
            Mark::Idle | Mark::Active => {
                give_all(self.targets, self.given, self.latest, Some(mark))
            }
        }
    }
}

impl<T> Drop for Skipping<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        give_all(self.targets, self.given, self.latest, None);
    }
}

/// Gives every target the `latest` watermark, unless it has that, and then `next`.
#[inline(never)]
fn give_all<T>(targets: &mut [Batch<T>], given: &mut [i64], latest: i64, next: Option<Mark>) {
    for (target, given) in targets.iter_mut().zip(given) {
        if mem::replace(given, latest) != latest {
            target.mark(Mark::Watermark(latest));
        }
        if let Some(next) = next {
            target.mark(next);
        }
    }
}
