//! `CollectingSink::push`: each thread leases a lane in each sink that it pushes to.
//!
//! A thread owns nothing of a sink but that lease. It only points at the lane, which the sink keeps
//! for as long as the lease lasts, and it follows the pointer only while it borrows the sink. So
//! dropping a sink frees every element at once, and the end of a thread runs no element's code.

#![allow(unsafe_code)]

use core::cell::{Cell, RefCell};
use core::ptr::NonNull;
use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::lane::{Lane, Lease, Stamps};
use super::segment::Pen;
use super::shared::{Ref, Shared};
use super::storage::Storage;
use crate::sync::const_thread_local;

/// How many sinks a thread can push to in turn without a hash lookup, which would make each
/// push more than twice as slow.
const RECENT_SINKS: usize = 4;

const_thread_local! {
    /// The lanes last looked up in `LEASES`, newest first. It needs no borrow and no destructor.
    static RECENT: [Cell<Recent>; RECENT_SINKS] = [const { Cell::new(Recent::NONE) }; RECENT_SINKS];
}
const_thread_local! {
    static LEASES: RefCell<Leases> = RefCell::new(Leases::new());
}

#[derive(Clone, Copy)]
struct Recent {
    sink: usize,
    lane: NonNull<()>,
}

impl Recent {
    const NONE: Self = Self { sink: 0, lane: NonNull::dangling() };
}

/// This thread's leases.
struct Leases {
    by_sink: HashMap<usize, Leased, FixedState>,
    /// The size at which to forget the sinks that are gone.
    sweep_at: usize,
}

struct Leased {
    lane: NonNull<()>,
    lease: Lease,
    /// Keeps any other sink from getting the same key.
    identity: Shared<()>,
}

impl Leases {
    const fn new() -> Self {
        Self { by_sink: HashMap::with_hasher(FixedState::with_seed(0)), sweep_at: 0 }
    }

    fn insert(&mut self, leased: Leased) {
        if self.by_sink.len() >= self.sweep_at {
            // The keys of the sinks that go may be used again.
            forget_recent();
            self.by_sink.retain(|_, leased| leased.lease.has_lane());
            self.sweep_at = 2 * self.by_sink.len() + 4;
            self.by_sink.shrink_to(self.sweep_at);
        }
        // An element's `Drop` may have pushed, and so leased a lane, while this one was leased.
        self.by_sink.entry(leased.identity.address()).or_insert(leased);
    }
}

impl Drop for Leases {
    fn drop(&mut self) {
        forget_recent();
    }
}

/// Runs `work` on this thread's leases, unless the thread is ending or the allocator re-entered us.
fn with_leases<R>(work: impl FnOnce(&mut Leases) -> R) -> Option<R> {
    LEASES.try_with(|leases| Some(work(&mut *leases.try_borrow_mut().ok()?))).ok()?
}

#[inline]
fn recent_lane(sink: usize) -> Option<NonNull<()>> {
    let found = RECENT.try_with(|recent| recent.iter().map(Cell::get).find(|r| r.sink == sink));
    Some(found.ok()??.lane)
}

fn leased_lane(sink: usize) -> Option<NonNull<()>> {
    let lane = with_leases(|leases| Some(leases.by_sink.get(&sink)?.lane))??;
    // An error means that the thread is ending.
    let _ = RECENT.try_with(|recent| {
        recent.iter().fold(Recent { sink, lane }, |newer, cell| cell.replace(newer));
    });
    Some(lane)
}

fn forget_recent() {
    // An error means that it is already gone.
    let _ = RECENT.try_with(|recent| recent.iter().for_each(|cell| cell.set(Recent::NONE)));
}

impl<T> Storage<T> {
    #[inline]
    pub(super) fn push(&self, element: T) {
        if let Some(lane) = recent_lane(self.identity.address()) {
            let turn = self.counters.turn();
            // SAFETY: the key is ours, so this thread holds the lease of that lane of ours.
            unsafe {
                let lane = Ref::<Lane<T>>::from_ptr(lane);
                let mut pen =
                    lane.with_tail(|tail| if tail.is_at(turn) { tail.pen() } else { Pen::FULL });
                if !pen.is_full() {
                    return pen.push(element);
                }
            }
        }
        self.find_room_and_push(element);
    }

    #[cold]
    #[inline(never)]
    fn find_room_and_push(&self, element: T) {
        let sink = self.identity.address();
        if let Some(lane) = recent_lane(sink).or_else(|| leased_lane(sink)) {
            // SAFETY: the key is ours, so this thread holds the lease of that lane of ours.
            return unsafe { self.push_to(&Ref::from_ptr(lane), element) };
        }
        let stamps = Stamps::Turns { ticket: self.counters.push_ticket() };
        let (lane, lease) = self.lease(stamps).unwrap_or_else(|error| error.raise());
        // SAFETY: we hold the lease.
        unsafe { self.push_to(&lane, element) };
        let identity = self.identity.clone();
        let leased = Leased { lane: lane.as_ref().as_ptr(), lease, identity };
        // A thread that is ending cannot keep the lease, and finds the lane vacant the next time.
        with_leases(|leases| leases.insert(leased));
    }

    /// Pushes in the latest turn, which it draws unless the lane has it.
    ///
    /// # Safety
    ///
    /// The caller holds the lane's lease.
    unsafe fn push_to(&self, lane: &Lane<T>, element: T) {
        // SAFETY: we hold the lease, and use each pen at once. A new segment has room.
        unsafe {
            let mut pen = lane.with_tail(|tail| {
                if !tail.is_at(self.counters.turn()) {
                    tail.set_stamp(self.counters.draw_turn());
                }
                tail.pen()
            });
            if !pen.is_full() {
                return pen.push(element);
            }
            let extension = lane.next_extension(1);
            let previous = lane.with_tail(|tail| {
                let previous = tail.attach(extension);
                tail.pen().push(element);
                previous
            });
            // Last, because this may drop cleared elements, and they may panic or push.
            drop(previous);
        }
    }
}
