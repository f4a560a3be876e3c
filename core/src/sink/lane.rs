//! A lane: a chain of segments that one writer at a time extends.
//!
//! A writer that finishes leaves its lane vacant, and the next one carries on in the same segment.
//! So there are about as many lanes as there have been writers at once. A take retires the lanes
//! that it finds vacant.

#![allow(unsafe_code)]

use core::mem;

use crossbeam_utils::CachePadded;

use super::claim::Claim;
use super::error::AllocError;
use super::growth::{Growth, capacity_after};
use super::link::{Link, SetOnce};
use super::segment::{Pen, Segment};
use super::shared::Shared;
use crate::memory::{Memory, SparePages};
use crate::sync::{AtomicUsize, Ordering, UnsafeCell};

const OCCUPIED: usize = 0;
const VACANT: usize = 1;
const RETIRED: usize = 2;

/// One segment's place in its lane. Snapshots hold no link, so they pin no newer segment.
pub(super) type SegmentLink<T> = Link<Stretch<T>>;

pub(super) struct Stretch<T> {
    pub(super) segment: Shared<Segment<T>>,
    /// The first claim of the next segment. It is kept here, so that the writer, which holds the
    /// last link, holds no claim.
    pub(super) next_claim: SetOnce<Claim<T>>,
}

/// A segment with all that it takes to join a lane, so that joining allocates nothing.
pub(super) struct Extension<T> {
    pub(super) link: Shared<SegmentLink<T>>,
    pub(super) claim: Shared<Claim<T>>,
}

impl<T> Extension<T> {
    pub(super) fn new(segment: Segment<T>) -> Result<Self, AllocError> {
        let segment = Shared::new(segment)?;
        let claim = Claim::whole(&segment)?;
        let link = Link::new(Stretch { segment, next_claim: SetOnce::new(None) }, None)?;
        Ok(Self { link, claim })
    }

    /// Makes an empty one from the global allocator.
    pub(super) fn allocate(capacity: usize) -> Result<Self, AllocError> {
        Self::new(Segment::empty(capacity, Memory::allocate)?)
    }
}

/// What the stamps in a lane mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stamps {
    /// Each is the ticket of a `SinkWriter`.
    Tickets,
    /// Each is a turn of `CollectingSink::push`. All pushes share one ticket.
    #[cfg_attr(not(feature = "std"), allow(dead_code))]
    Turns { ticket: usize },
}

pub(super) struct Lane<T> {
    pub(super) stamps: Stamps,
    /// Apart from the lane, so that a thread can hold a lease and nothing of the elements' type.
    pub(super) state: Shared<AtomicUsize>,
    /// How many elements have been taken, wrapping. It only sizes segments, so `Relaxed` will do.
    taken: AtomicUsize,
    growth: Shared<Growth>,
    /// For the holder of the lease alone.
    tail: CachePadded<UnsafeCell<Tail<T>>>,
}

// SAFETY: the lease lets one thread at a time use `tail`, through which it adds elements that
// other threads read and drop.
unsafe impl<T: Send + Sync> Sync for Lane<T> {}

impl<T> Lane<T> {
    /// Makes a lane that ends in `link`, and its first lease.
    pub(super) fn new(
        stamps: Stamps,
        link: Shared<SegmentLink<T>>,
        growth: Shared<Growth>,
    ) -> Result<(Shared<Self>, Lease), AllocError> {
        let lease = Lease { state: Shared::new(AtomicUsize::new(OCCUPIED))? };
        let tail =
            Tail { link, stamp: 0, is_noted: false, written: 0, pages: SparePages::default() };
        let lane = Self {
            stamps,
            state: lease.state.clone(),
            taken: AtomicUsize::new(0),
            growth,
            tail: CachePadded::new(UnsafeCell::new(tail)),
        };
        Ok((Shared::new(lane)?, lease))
    }

    /// Takes the lane over, if it is vacant.
    pub(super) fn occupy(&self) -> Option<Lease> {
        // Acquire: pairs with `Lease::drop`, so that we carry on from the last writer's tail.
        let swap =
            self.state.compare_exchange(VACANT, OCCUPIED, Ordering::Acquire, Ordering::Relaxed);
        swap.ok().map(|_| Lease { state: self.state.clone() })
    }

    /// Retires the lane if it is vacant, and says whether it can get no more elements.
    pub(super) fn retire(&self) -> bool {
        // Relaxed: the load below orders it, whichever take it was that retired the lane.
        let _ = self.state.compare_exchange(VACANT, RETIRED, Ordering::Relaxed, Ordering::Relaxed);
        // Acquire: pairs with `Lease::drop`, so that the caller sees every element.
        self.state.load(Ordering::Acquire) == RETIRED
    }

    pub(super) fn set_taken(&self, taken: u128) {
        self.taken.store(taken as usize, Ordering::Relaxed);
    }

    /// # Safety
    ///
    /// The caller holds the lease. `write` calls neither the allocator nor an element's code,
    /// either of which could push to this lane.
    #[inline]
    pub(super) unsafe fn with_tail<R>(&self, write: impl FnOnce(&mut Tail<T>) -> R) -> R {
        // SAFETY: by the caller's promise, this is the only reference.
        self.tail.with_mut(|tail| write(unsafe { &mut *tail }))
    }

    /// The capacity of the next segment. It follows what the lane holds, not what has passed.
    ///
    /// # Safety
    ///
    /// The caller holds the lease.
    pub(super) unsafe fn next_capacity(&self) -> usize {
        // SAFETY: the caller's promise.
        let written = unsafe { self.with_tail(|tail| tail.written()) };
        capacity_after::<T>(written.wrapping_sub(self.taken.load(Ordering::Relaxed)))
    }

    /// Makes the next segment, with room for at least `needed` elements.
    ///
    /// # Safety
    ///
    /// The caller holds the lease.
    pub(super) unsafe fn next_extension(&self, needed: usize) -> Extension<T> {
        // SAFETY: the caller's promise.
        let capacity = self.growth.adjust::<T>(unsafe { self.next_capacity() }).max(needed);
        // SAFETY: the caller's promise. The pages leave the tail while the allocator runs.
        let mut pages = unsafe { self.with_tail(|tail| mem::take(&mut tail.pages)) };
        let segment = Segment::empty(capacity, |layout| Memory::quickest(layout, &mut pages));
        // SAFETY: the caller's promise. Pages do not go back to the allocator.
        unsafe { self.with_tail(|tail| tail.pages = pages) };
        let extension = segment.and_then(Extension::new);
        extension.unwrap_or_else(|error| error.raise())
    }
}

/// The right to write to a lane. Dropping it leaves the lane vacant.
pub(super) struct Lease {
    state: Shared<AtomicUsize>,
}

impl Lease {
    #[cfg(feature = "std")]
    pub(super) fn has_lane(&self) -> bool {
        self.state.owners() > 1
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        // Release: pairs with `occupy` and `retire`.
        self.state.store(VACANT, Ordering::Release);
    }
}

/// The writing end of a lane. Each method that changes it ends the use of earlier pens.
pub(super) struct Tail<T> {
    link: Shared<SegmentLink<T>>,
    /// The stamp of the next elements.
    stamp: usize,
    /// Whether the segment knows of `stamp`. It is told only when there is an element to write, so
    /// a writer that writes nothing leaves nothing.
    is_noted: bool,
    /// How many elements the earlier segments got, wrapping.
    written: usize,
    pages: SparePages,
}

impl<T> Tail<T> {
    #[inline]
    pub(super) fn set_stamp(&mut self, stamp: usize) {
        self.stamp = stamp;
        self.is_noted = false;
    }

    /// Whether the last element has this stamp, or at least the next will.
    #[cfg(feature = "std")]
    #[inline]
    pub(super) fn is_at(&self, stamp: usize) -> bool {
        self.is_noted && self.stamp == stamp
    }

    fn written(&self) -> usize {
        self.written.wrapping_add(self.link.segment.own_len())
    }

    /// How many more elements fit.
    pub(super) fn room(&self) -> usize {
        let segment = &self.link.segment;
        segment.capacity(usize::from(!self.is_noted)).saturating_sub(segment.own_len())
    }

    /// A pen for all of the room.
    #[inline]
    pub(super) fn pen(&mut self) -> Pen<T> {
        let segment = &self.link.segment;
        if !self.is_noted {
            // SAFETY: `&mut self` comes from the lease, and `set_stamp` ended the earlier pens.
            if !unsafe { segment.add_note(self.stamp) } {
                return Pen::FULL;
            }
            self.is_noted = true;
        }
        segment.pen()
    }

    /// Moves on to a new segment, and returns the link that was last. Dropping that can drop
    /// cleared elements.
    #[must_use]
    pub(super) fn attach(&mut self, extension: Extension<T>) -> Shared<SegmentLink<T>> {
        let Extension { link, claim } = extension;
        self.written = self.written();
        link.segment.set_first_stamp(self.stamp);
        self.is_noted = true;
        // In this order: a reader that finds the link expects its claim.
        self.link.next_claim.set(claim);
        self.link.next.set(link.clone());
        mem::replace(&mut self.link, link)
    }
}
