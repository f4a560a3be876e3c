//! A reader's place in a lane: borrowed while it moves, and owned where the sink's contents start.

#![allow(unsafe_code)]

use core::iter;
use core::ptr::NonNull;

use super::claim::{Claim, Run};
use super::error::AllocError;
use super::growth::Growth;
use super::lane::{Extension, Lane, Lease, SegmentLink, Stamps};
use super::segment::Segment;
use super::shared::{Ref, Shared};

/// The numbers of a place.
#[derive(Clone, Copy, Default)]
struct Offset {
    /// The next element, in its segment.
    index: usize,
    /// How many of the segment's notes are behind.
    notes: usize,
    /// The stamp that those leave.
    stamp: usize,
    /// How many of the lane's elements are behind. It must not wrap, even for batches of `()`.
    passed: u128,
}

/// Where the elements of a lane start that have not been taken. It keeps all of them alive.
pub(super) struct Start<T> {
    pub(super) lane: Shared<Lane<T>>,
    link: Shared<SegmentLink<T>>,
    claim: Shared<Claim<T>>,
    offset: Offset,
}

impl<T> Start<T> {
    /// Makes a lane, whose only segment has no room.
    pub(super) fn of_new_lane(
        stamps: Stamps,
        growth: Shared<Growth>,
    ) -> Result<(Self, Lease), AllocError> {
        let Extension { link, claim } = Extension::allocate(0)?;
        let (lane, lease) = Lane::new(stamps, link.clone(), growth)?;
        Ok((Self { lane, link, claim, offset: Offset::default() }, lease))
    }

    pub(super) fn place(&self) -> Place<'_, T> {
        Place {
            lane: self.lane.as_ref(),
            link: self.link.as_ref(),
            claim: self.claim.as_ref(),
            offset: self.offset,
        }
    }

    /// The place of `bookmark`, or this one if a take has passed that.
    ///
    /// # Safety
    ///
    /// The bookmark was made in this lane.
    pub(super) unsafe fn place_from(&self, bookmark: &Bookmark) -> Place<'_, T> {
        let mut place = self.place();
        if bookmark.offset.passed <= self.offset.passed {
            return place;
        }
        place.offset = bookmark.offset;
        // In our own segment, a take may have split the claim that the bookmark knew.
        if bookmark.link != place.link.as_ptr() {
            // SAFETY: the bookmark is ahead of us and in another segment, so in a later one. Our
            // chain keeps that alive, with its first claim, which is still whole in our view.
            unsafe {
                place.link = Ref::from_ptr(bookmark.link);
                place.claim = Ref::from_ptr(bookmark.claim);
            }
        }
        place
    }
}

impl<T> Clone for Start<T> {
    fn clone(&self) -> Self {
        Self {
            lane: self.lane.clone(),
            link: self.link.clone(),
            claim: self.claim.clone(),
            offset: self.offset,
        }
    }
}

/// A place that keeps nothing alive. Its pointers are followed only while a [`Start`] does.
pub(super) struct Bookmark {
    link: NonNull<()>,
    claim: NonNull<()>,
    offset: Offset,
}

// SAFETY: the pointers are followed only through a `Start`, which has the bounds that they need.
unsafe impl Send for Bookmark {}
// SAFETY: as for `Send`.
unsafe impl Sync for Bookmark {}

pub(super) struct Place<'a, T> {
    pub(super) lane: Ref<'a, Lane<T>>,
    link: Ref<'a, SegmentLink<T>>,
    claim: Ref<'a, Claim<T>>,
    offset: Offset,
}

impl<T> Place<'_, T> {
    /// This segment, and those after it.
    pub(super) fn segments(&self) -> impl Iterator<Item = &Segment<T>> {
        let links = iter::successors(Some(self.link.get()), |link| link.next.get().map(Ref::get));
        links.map(|link| &*link.segment)
    }

    /// How many elements are ahead.
    pub(super) fn remaining(&self) -> usize {
        let mut lens = self.segments().map(Segment::len);
        let here = lens.next().map_or(0, |len| len - self.offset.index);
        lens.fold(here, usize::saturating_add)
    }

    /// Moves on until the lane ends or `admits` refuses a stamp, and gives `keep` each run with
    /// its stamp.
    ///
    /// # Safety
    ///
    /// The runs are read only if no take splits their claims short of them, unless it links them.
    pub(super) unsafe fn advance(
        &mut self,
        admits: impl Fn(usize) -> bool,
        mut keep: impl FnMut(usize, Run<T>) -> Result<(), AllocError>,
    ) -> Result<(), AllocError> {
        loop {
            let link = self.link.get();
            // In this order: a segment's length is final once it has a successor, so no gap, and
            // the notes of its elements are written before them.
            let next = link.next.get();
            let len = link.segment.len();
            let mut notes = link.segment.notes(self.offset.notes);
            loop {
                let note = notes.next().filter(|note| note.start < len);
                let range = self.offset.index..note.map_or(len, |note| note.start);
                if !range.is_empty() {
                    if !admits(self.offset.stamp) {
                        return Ok(());
                    }
                    self.offset.index = range.end;
                    self.offset.passed += range.len() as u128;
                    // SAFETY: the range is published and is not behind the claim's start. The
                    // caller answers for the rest.
                    keep(self.offset.stamp, unsafe { Run::new(self.claim.to_shared(), range) })?;
                }
                let Some(note) = note else { break };
                self.offset.notes += 1;
                self.offset.stamp = note.stamp;
            }
            let Some(next) = next else { return Ok(()) };
            self.claim = link.next_claim.get().expect("a link has its claim");
            self.link = next;
            let stamp = next.segment.first_stamp();
            self.offset = Offset { index: 0, notes: 0, stamp, passed: self.offset.passed };
        }
    }

    pub(super) fn to_bookmark(&self) -> Bookmark {
        Bookmark { link: self.link.as_ptr(), claim: self.claim.as_ptr(), offset: self.offset }
    }

    /// Prepares the start that a take which ends here will leave.
    pub(super) fn to_start(&self) -> Result<Start<T>, AllocError> {
        Ok(Start {
            lane: self.lane.to_shared(),
            link: self.link.to_shared(),
            claim: Claim::rest(self.claim, self.offset.index)?,
            offset: self.offset,
        })
    }

    /// Completes a take that ends here.
    ///
    /// # Safety
    ///
    /// `start` came from [`to_start`](Self::to_start), and has just replaced the one that this
    /// place came from.
    pub(super) unsafe fn commit(&self, start: &Start<T>) {
        // SAFETY: the caller's promise.
        unsafe { self.claim.split(&start.claim) };
        self.lane.set_taken(self.offset.passed);
    }
}
