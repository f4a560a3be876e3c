//! What the clones of a sink share, and the protocol of writers, readers and takes.
//!
//! The contents are one immutable list of the lanes' starts. A new lane goes in front of it, and a
//! take replaces it whole.

#![allow(unsafe_code)]

use alloc::vec::Vec;

use super::error::{AllocError, reserve};
use super::growth::Growth;
use super::lane::{Lane, Lease, Stamps};
use super::list::{List, ListCell};
use super::order::Counters;
use super::place::{Place, Start};
use super::shared::Shared;
use super::snapshot::Snapshot;
use crate::sync::IS_MODEL;

/// How many of the newest lanes, and then of the others, a writer searches for a vacant one before
/// it adds its own.
const SEARCHED_LANES: usize = if IS_MODEL { 1 } else { 64 };

pub(super) struct Storage<T> {
    starts: ListCell<Start<T>>,
    pub(super) counters: Counters,
    growth: Shared<Growth>,
    /// Its address is the key by which threads find their lanes. They keep it from being reused.
    #[cfg(feature = "std")]
    pub(super) identity: Shared<()>,
}

impl<T> Storage<T> {
    pub(super) fn new() -> Result<Shared<Self>, AllocError> {
        Shared::new(Self {
            starts: ListCell::empty(),
            counters: Counters::new(),
            growth: Shared::new(Growth::new())?,
            #[cfg(feature = "std")]
            identity: Shared::new(())?,
        })
    }

    /// Occupies a vacant lane, or adds one. The sink keeps a lane for as long as it is occupied.
    pub(super) fn lease(&self, stamps: Stamps) -> Result<(Shared<Lane<T>>, Lease), AllocError> {
        let starts = self.starts.load();
        let vacant = starts.search(SEARCHED_LANES, |Start { lane, .. }| {
            let lease = if lane.stamps == stamps { lane.occupy() } else { None };
            lease.map(|lease| (lane.clone(), lease))
        });
        // This can drop cleared elements. If one panicked in `return`, the lease would leak.
        drop(starts);
        if let Some(leased) = vacant {
            return Ok(leased);
        }
        let (start, lease) = Start::of_new_lane(stamps, self.growth.clone())?;
        self.starts.push_front(&start)?;
        Ok((start.lane.clone(), lease))
    }

    pub(super) fn len(&self) -> usize {
        let starts = self.starts.load();
        starts.iter().map(|start| start.place().remaining()).fold(0, usize::saturating_add)
    }

    pub(super) fn elements(&self) -> Result<Snapshot<T>, AllocError> {
        let (snapshot, ()) = self.read(Start::place, |_| Ok(()))?;
        Ok(snapshot)
    }

    /// Reads each lane from the place that `begin` chooses, and removes nothing. `end` is shown
    /// where the reading stopped.
    pub(super) fn read<R>(
        &self,
        begin: impl Fn(&Start<T>) -> Place<'_, T>,
        end: impl Fn(&[Place<'_, T>]) -> Result<R, AllocError>,
    ) -> Result<(Snapshot<T>, R), AllocError> {
        loop {
            let now = self.counters.now();
            let starts = self.starts.load();
            let mut places = places(&starts, &begin)?;
            // SAFETY: the snapshot is returned only if no take has happened by the time that it
            // is shown, and every later take links the claims that it needs.
            let snapshot = unsafe { now.gather(&mut places) }?;
            snapshot.show();
            if snapshot.is_empty() || self.is_untaken(&starts) {
                let ends = end(&places)?;
                // This can drop cleared elements. If one panicked in `return`, the rest would leak.
                drop(starts);
                return Ok((snapshot, ends));
            }
        }
    }

    fn is_untaken(&self, starts: &List<Start<T>>) -> bool {
        self.starts.holds(starts) || self.starts.load().added_to(starts).is_some()
    }

    /// Moves every start past its lane's elements, and returns those.
    pub(super) fn take(&self) -> Result<Snapshot<T>, AllocError> {
        loop {
            let now = self.counters.now();
            let starts = self.starts.load();
            let mut places = places(&starts, Start::place)?;
            // SAFETY: the snapshot is returned only if it is empty, or if ours is the take that
            // splits its claims, which it does where the runs end.
            let snapshot = unsafe { now.gather(&mut places) }?;
            let lanes = places.len();
            // In this order: once a lane is retired, what remains in it is final.
            places.retain(|place| !(place.lane.retire() && place.remaining() == 0));
            let changes_nothing = snapshot.is_empty() && places.len() == lanes;
            if changes_nothing || self.try_to_move(&starts, &places)? {
                // This can drop cleared elements. If one panicked in `return`, the rest would leak.
                drop(starts);
                return Ok(snapshot);
            }
        }
    }

    /// Replaces `starts` with `places`, unless another take comes first. Lanes that are added
    /// meanwhile are carried over as they are, so writers never make a take start again.
    fn try_to_move(
        &self,
        starts: &List<Start<T>>,
        places: &[Place<'_, T>],
    ) -> Result<bool, AllocError> {
        let mut moved = List::EMPTY;
        for place in places.iter().rev() {
            moved = moved.with_front(place.to_start()?)?;
        }
        let commit = || {
            self.growth.start_again();
            for (place, start) in places.iter().zip(moved.iter()) {
                // SAFETY: this runs once `moved` has replaced the starts of the places.
                unsafe { place.commit(start) };
            }
        };
        let mut expected = starts.clone();
        let mut new = moved.clone();
        // SAFETY: every node of `new` was made here, and storing one ends the loop.
        while !unsafe { self.starts.replace(&expected, &new, commit) } {
            let current = self.starts.load();
            let Some(added) = current.added_to(&expected) else { return Ok(false) };
            for start in current.iter().take(added) {
                new = new.with_front(start.clone())?;
            }
            expected = current;
        }
        Ok(true)
    }
}

fn places<T>(
    starts: &List<Start<T>>,
    begin: impl Fn(&Start<T>) -> Place<'_, T>,
) -> Result<Vec<Place<'_, T>>, AllocError> {
    let mut places = Vec::new();
    reserve(&mut places, starts.iter().count())?;
    places.extend(starts.iter().map(begin));
    Ok(places)
}
