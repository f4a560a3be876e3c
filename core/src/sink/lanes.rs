//! The readers' side of a sink: where each lane starts, and how the starts move.
//!
//! A lane is one writer's list of segments. The sink is one immutable list of the lanes'
//! starting points, newest first, which is replaced whole to add a lane or to clear.

use alloc::vec::Vec;
use core::ops::Range;

use super::cell::ArcCell;
use super::link::{Link, LinkRef};
use super::segment::{Run, Segment};
use crate::sync::{Arc, AtomicBool, Ordering};

/// One segment's place in its lane. Snapshots hold the segment alone, so they pin nothing newer.
pub(super) type SegmentLink<T> = Link<Arc<Segment<T>>>;

/// Held by a lane's writer. Dropping it promises that the lane gets no more elements.
pub(super) struct Lease {
    finished: Arc<AtomicBool>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        // Release: pairs with `Start::advance`, which must see every push before it unlinks.
        self.finished.store(true, Ordering::Release);
    }
}

/// The first element of a lane that has not been cleared.
struct Start<T> {
    link: Arc<SegmentLink<T>>,
    index: usize,
    finished: Arc<AtomicBool>,
}

impl<T> Start<T> {
    /// Shows `visit` each run of elements from here on, and returns where the last one ends.
    fn walk(&self, mut visit: impl Visit<T>) -> (LinkRef<'_, Arc<Segment<T>>>, usize) {
        let (mut link, mut start) = (LinkRef::new(&self.link), self.index);
        loop {
            // In this order: a segment's length is final once it has a successor, so no gap.
            let next = link.next();
            let end = link.value().len();
            if start < end {
                visit(link.value(), start..end);
            }
            match next {
                Some(next) => (link, start) = (next, 0),
                None => return (link, end),
            }
        }
    }

    /// Walks the lane and returns the start after it, or `None` if nothing more can come.
    fn advance(&self, visit: impl Visit<T>) -> Option<Self> {
        // Acquire: pairs with `Lease::drop`. Read first, so that the walk is then complete.
        let finished = self.finished.load(Ordering::Acquire);
        let (link, index) = self.walk(visit);
        (!finished).then(|| Self {
            link: link.to_arc(),
            index,
            finished: Arc::clone(&self.finished),
        })
    }
}

trait Visit<T>: FnMut(&Arc<Segment<T>>, Range<usize>) {}
impl<T, F: FnMut(&Arc<Segment<T>>, Range<usize>)> Visit<T> for F {}

type Starts<T> = Option<Arc<Link<Start<T>>>>;

fn newest_first<T>(starts: &Starts<T>) -> impl Iterator<Item = &Start<T>> {
    starts.iter().flat_map(|link| LinkRef::new(link).values())
}

fn oldest_first<T>(starts: &Starts<T>) -> impl Iterator<Item = &Start<T>> {
    let starts: Vec<_> = newest_first(starts).collect();
    starts.into_iter().rev()
}

/// All lanes of one sink. A lane's last link stays alive until its lease or this value drops.
pub(super) struct Lanes<T> {
    starts: ArcCell<Link<Start<T>>>,
}

impl<T> Lanes<T> {
    pub(super) fn new() -> Self {
        let starts = ArcCell::empty();
        Self { starts }
    }

    /// Adds a lane after all others, and returns its only link, whose segment has no room.
    pub(super) fn add(&self) -> (Arc<SegmentLink<T>>, Lease) {
        let link = Link::new(Arc::new(Segment::with_capacity(0)), None);
        let finished = Arc::new(AtomicBool::new(false));
        let lease = Lease { finished };
        loop {
            let start =
                Start { link: Arc::clone(&link), index: 0, finished: Arc::clone(&lease.finished) };
            let older = self.starts.load();
            let all = Link::new(start, older.clone());
            if self.starts.replace(&older, Some(all)) {
                break;
            }
        }
        (link, lease)
    }

    pub(super) fn len(&self) -> usize {
        let mut len = 0_usize;
        for start in newest_first(&self.starts.load()) {
            start.walk(|_, range| len = len.saturating_add(range.len()));
        }
        len
    }

    pub(super) fn runs(&self) -> Vec<Run<T>> {
        let mut runs = Vec::new();
        for start in oldest_first(&self.starts.load()) {
            start.walk(|segment, range| runs.push(Run::new(segment, range)));
        }
        runs
    }

    /// Moves every start past its lane's elements, and returns those.
    pub(super) fn take(&self) -> Vec<Run<T>> {
        loop {
            let old = self.starts.load();
            let (mut runs, mut new) = (Vec::new(), None);
            for start in oldest_first(&old) {
                let keep = |segment: &_, range| runs.push(Run::new(segment, range));
                if let Some(start) = start.advance(keep) {
                    new = Some(Link::new(start, new));
                }
            }
            if self.starts.replace(&old, new) {
                // This can drop cleared elements. If one panicked in `return`, `runs` would leak.
                drop(old);
                return runs;
            }
        }
    }
}
