//! The order of the elements, across lanes.
//!
//! Each writer draws a ticket, and its elements are ordered by that. All calls of
//! `CollectingSink::push` share one ticket, and are ordered among themselves by turn. A thread
//! goes on in its turn for as long as that is the latest, which costs it one read of a line that
//! is in its cache. It draws another only when some other thread has drawn one.
//!
//! So a push that has returned never has a later turn than one that begins afterwards.

#![allow(unsafe_code)]

use alloc::vec::Vec;

use crossbeam_utils::CachePadded;

use super::claim::Run;
use super::error::{AllocError, reserve};
use super::lane::Stamps;
use super::place::Place;
use super::snapshot::Snapshot;
use crate::sync::{AtomicUsize, Ordering};

/// Both counters wrap, so stamps are compared by their distance from the present.
pub(super) struct Counters {
    /// The next ticket. `Relaxed` will do: a ticket publishes nothing.
    ticket: AtomicUsize,
    /// The ticket of all pushes, or zero before the first.
    #[cfg(feature = "std")]
    push_ticket: AtomicUsize,
    /// The latest turn.
    turn: CachePadded<AtomicUsize>,
}

impl Counters {
    pub(super) fn new() -> Self {
        Self {
            ticket: AtomicUsize::new(1),
            #[cfg(feature = "std")]
            push_ticket: AtomicUsize::new(0),
            turn: CachePadded::new(AtomicUsize::new(0)),
        }
    }

    pub(super) fn draw_ticket(&self) -> usize {
        self.ticket.fetch_add(1, Ordering::Relaxed)
    }

    /// The present. A reader notes it before it loads the lanes.
    pub(super) fn now(&self) -> Moment {
        // Acquire: pairs with `draw_turn`, so that we find the lane of each turn up to this one.
        let turn = self.turn.load(Ordering::Acquire);
        Moment { ticket: self.ticket.load(Ordering::Relaxed), turn }
    }
}

#[cfg(feature = "std")]
impl Counters {
    pub(super) fn push_ticket(&self) -> usize {
        let drawn = self.draw_ticket().max(1);
        let swap =
            self.push_ticket.compare_exchange(0, drawn, Ordering::Relaxed, Ordering::Relaxed);
        swap.err().unwrap_or(drawn)
    }

    #[inline]
    pub(super) fn turn(&self) -> usize {
        // Relaxed: even so, we read no older turn than any push that happened before ours drew.
        self.turn.load(Ordering::Relaxed)
    }

    #[inline]
    pub(super) fn draw_turn(&self) -> usize {
        // Release: pairs with `now`.
        self.turn.fetch_add(1, Ordering::Release).wrapping_add(1)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Moment {
    ticket: usize,
    turn: usize,
}

/// What runs are sorted by. The ticket and the turn count from a [`Moment`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    ticket: isize,
    turn: isize,
    /// How many runs were found before, which keeps those of one stamp in their lane's order.
    found: usize,
}

impl Moment {
    fn rank(self, stamps: Stamps, stamp: usize, found: usize) -> Rank {
        let since = |now: usize, then: usize| then.wrapping_sub(now).cast_signed();
        match stamps {
            Stamps::Tickets => Rank { ticket: since(self.ticket, stamp), turn: 0, found },
            Stamps::Turns { ticket } => {
                Rank { ticket: since(self.ticket, ticket), turn: since(self.turn, stamp), found }
            }
        }
    }

    /// Moves each place past what its lane held at this moment, or a little later, and returns
    /// those elements in order. With each push come all that finished before it began.
    ///
    /// Later turns are left out. But a push of an earlier turn may still be under way: it can finish
    /// after we have read its lane, and before another begins that we do read. So the earlier
    /// turns are read again until they yield nothing. Each has at most that one push to come.
    ///
    /// # Safety
    ///
    /// As for [`Place::advance`].
    pub(super) unsafe fn gather<T>(
        self,
        places: &mut [Place<'_, T>],
    ) -> Result<Snapshot<T>, AllocError> {
        let mut runs: Vec<(Rank, Run<T>)> = Vec::new();
        reserve(&mut runs, places.iter().map(|place| place.segments().count()).sum())?;
        let takes_turns = |place: &Place<'_, T>| place.lane.stamps != Stamps::Tickets;
        let is_contended = places.iter().filter(|place| takes_turns(place)).count() > 1;
        let mut is_first_pass = true;
        loop {
            let found_before = runs.len();
            let last_turn = if is_first_pass { 0 } else { -1 };
            for place in places.iter_mut().filter(|place| is_first_pass || takes_turns(place)) {
                let stamps = place.lane.stamps;
                let admits = |stamp| self.rank(stamps, stamp, 0).turn <= last_turn;
                let keep = |stamp, run| {
                    reserve(&mut runs, 1)?;
                    runs.push((self.rank(stamps, stamp, runs.len()), run));
                    Ok(())
                };
                // SAFETY: the caller's promise.
                unsafe { place.advance(admits, keep) }?;
            }
            if !is_contended || runs.len() == found_before {
                break;
            }
            is_first_pass = false;
        }
        runs.sort_unstable_by_key(|(rank, _)| *rank);
        Snapshot::try_from_runs(runs.into_iter().map(|(_, run)| run))
    }
}
