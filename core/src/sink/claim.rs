//! Who owns the elements. Each belongs to one claim, which the sink and snapshots share.
//!
//! A segment starts with one claim on all that it will hold. A take that ends inside the segment
//! splits that: the old claim ends there, and the sink goes on with a new one. So what was taken
//! can be dropped or moved out while the writer goes on filling the same memory.
//!
//! A snapshot that races with the take can show elements on both sides of the split, and holds only
//! the old claim. The take finds that out from the segment, and links the old claim to the new one.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::ops::Range;
use core::{iter, ptr};

use super::error::{AllocError, reserve};
use super::link::Link;
use super::segment::Segment;
use super::shared::{Ref, Shared};
use crate::sync::{AtomicBool, AtomicUsize, Ordering};

/// The end of a claim that has not been split.
const OPEN: usize = usize::MAX;

pub(super) type Claim<T> = Link<Owned<T>>;

/// The elements `start..end` of a segment.
///
/// `Relaxed` will do throughout. A take changes the fields while it holds the claim, and they
/// matter only to whoever later finds that all other holders have gone.
pub(super) struct Owned<T> {
    segment: Shared<Segment<T>>,
    start: AtomicUsize,
    end: AtomicUsize,
    /// False for one that a take has prepared, until that take succeeds.
    is_in_force: AtomicBool,
}

impl<T> Claim<T> {
    /// The claim on all of a new segment.
    pub(super) fn whole(segment: &Shared<Segment<T>>) -> Result<Shared<Self>, AllocError> {
        Self::starting_at(segment, 0, true)
    }

    /// The claim on the elements from `index` on: this one, or one for [`split`](Self::split).
    pub(super) fn rest(this: Ref<'_, Self>, index: usize) -> Result<Shared<Self>, AllocError> {
        if this.start() == index {
            Ok(this.to_shared())
        } else {
            Self::starting_at(&this.segment, index, false)
        }
    }

    fn starting_at(
        segment: &Shared<Segment<T>>,
        start: usize,
        is_in_force: bool,
    ) -> Result<Shared<Self>, AllocError> {
        let owned = Owned {
            segment: segment.clone(),
            start: AtomicUsize::new(start),
            end: AtomicUsize::new(OPEN),
            is_in_force: AtomicBool::new(is_in_force),
        };
        Link::new(owned, None)
    }

    /// Hands the later elements over to `rest`, which came from [`rest`](Self::rest).
    ///
    /// # Safety
    ///
    /// The caller has just put `rest` in this claim's place in the sink.
    pub(super) unsafe fn split(&self, rest: &Shared<Self>) {
        if ptr::eq(self, &**rest) {
            return;
        }
        self.end.store(rest.start(), Ordering::Relaxed);
        rest.is_in_force.store(true, Ordering::Relaxed);
        if self.segment.is_shown_beyond(rest.start()) {
            self.next.set(rest.clone());
        }
    }
}

impl<T> Owned<T> {
    fn start(&self) -> usize {
        self.start.load(Ordering::Relaxed)
    }

    fn end(&self) -> usize {
        self.end.load(Ordering::Relaxed)
    }

    /// Moves `range` to the end of `target`, and drops the elements before it.
    ///
    /// # Safety
    ///
    /// `range` is written and ends within the claim, and nothing reads up to its end again.
    unsafe fn move_into(&self, range: Range<usize>, target: &mut Vec<T>) {
        let start = self.start();
        assert!(start <= range.start, "runs are moved in order");
        target.reserve(range.len());
        self.start.store(range.end, Ordering::Relaxed);
        let skipped = self.segment.slots(start..range.start);
        let moved = self.segment.slots(range);
        // SAFETY: the claim owned both parts and no longer does, and `target` has room.
        unsafe {
            let spare = target.as_mut_ptr().add(target.len());
            ptr::copy_nonoverlapping(moved.cast::<T>(), spare, moved.len());
            target.set_len(target.len() + moved.len());
            skipped.drop_in_place();
        }
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if !self.is_in_force.load(Ordering::Relaxed) {
            return;
        }
        let mut end = self.end();
        if end == OPEN {
            // If the sink is gone, a writer may still be adding to the segment.
            end = self.segment.len();
            self.segment.leave_unclaimed(end);
        }
        // SAFETY: these elements are written, and are ours alone. If one of them panics, the
        // slice's drop goes on to the rest.
        unsafe { self.segment.slots(self.start()..end).drop_in_place() };
    }
}

/// Neighbouring elements of a segment, and the claim that keeps them alive.
pub(super) struct Run<T> {
    claim: Shared<Claim<T>>,
    range: Range<usize>,
}

impl<T> Run<T> {
    /// # Safety
    ///
    /// The segment has published `range`, which does not start before the claim. The run is not
    /// read unless the claim, or those that it is linked to, will cover all of it.
    pub(super) unsafe fn new(claim: Shared<Claim<T>>, range: Range<usize>) -> Self {
        Self { claim, range }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.range.end - self.range.start
    }

    /// Has any take that splits the claim from now on keep this run alive.
    pub(super) fn show(&self) {
        self.claim.segment.show(self.range.end);
    }

    #[inline]
    pub(super) fn as_slice(&self) -> &[T] {
        // SAFETY: the claims keep these elements. They change only through `move_into`.
        unsafe { &*self.claim.segment.slots(self.range.clone()) }
    }

    /// The elements at these offsets in the run.
    pub(super) fn part(&self, offsets: Range<usize>) -> Self {
        assert!(offsets.start <= offsets.end && offsets.end <= self.len());
        let range = self.range.start + offsets.start..self.range.start + offsets.end;
        Self { claim: self.claim.clone(), range }
    }

    /// The claims up to the one that owns the last element.
    fn claims(&self) -> impl Iterator<Item = Ref<'_, Claim<T>>> {
        iter::successors(Some(self.claim.as_ref()), |claim| {
            claim.get().next.get().filter(|_| claim.end() < self.range.end)
        })
    }

    /// Moves the elements of the pieces' runs into a vector, unless something else can reach any
    /// of them or the memory cannot be had.
    pub(super) fn try_into_vec(pieces: Vec<Piece<T>>) -> Result<Vec<T>, Vec<Piece<T>>> {
        let mut elements = Vec::new();
        let len = pieces.iter().map(|piece| piece.run.len()).sum();
        if Self::are_exclusive(&pieces) != Ok(true) || elements.try_reserve_exact(len).is_err() {
            return Err(pieces);
        }
        for Piece { run, .. } in pieces {
            let mut start = run.range.start;
            for claim in run.claims() {
                let end = claim.end().min(run.range.end);
                if start < end {
                    // SAFETY: only these runs hold the claim, and they are never read again.
                    unsafe { claim.move_into(start..end, &mut elements) };
                    start = end;
                }
            }
        }
        Ok(elements)
    }

    fn are_exclusive(pieces: &[Piece<T>]) -> Result<bool, AllocError> {
        let mut claims = Vec::new();
        reserve(&mut claims, pieces.len())?;
        claims.extend(pieces.iter().map(|piece| piece.run.claim.address()));
        claims.sort_unstable();
        Ok(pieces.iter().all(|Piece { run, .. }| {
            let address = run.claim.address();
            let ours = claims.partition_point(|&other| other <= address)
                - claims.partition_point(|&other| other < address);
            // The owners first: once the take that split a claim has gone, its end is final.
            run.claim.owners() == ours && run.owns_linked_claims()
        }))
    }

    fn owns_linked_claims(&self) -> bool {
        let mut claim = self.claim.as_ref();
        while claim.end() < self.range.end {
            match claim.get().next.get() {
                Some(next) if next.owners() == 1 => claim = next,
                _ => return false,
            }
        }
        true
    }
}

impl<T> Clone for Run<T> {
    fn clone(&self) -> Self {
        Self { claim: self.claim.clone(), range: self.range.clone() }
    }
}

/// A run that is not empty, and the snapshot's length up to the end of it.
pub(super) struct Piece<T> {
    pub(super) run: Run<T>,
    pub(super) end: usize,
}

impl<T> Piece<T> {
    /// The index in the snapshot of the run's first element.
    pub(super) fn start(&self) -> usize {
        self.end - self.run.len()
    }
}
