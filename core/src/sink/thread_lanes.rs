//! The lanes behind `CollectingSink::push`: one for each pair of thread and sink.
//!
//! A thread owns nothing of a sink but a lease. It only points at its lane's last link, which
//! the sink keeps alive for as long as the lease lasts, and it follows that pointer only while it
//! borrows the sink. So dropping a sink frees every element at once, whichever threads pushed,
//! and the end of a thread runs no element's code.

#![allow(unsafe_code)]

// Not the shim's: these identify a sink and order nothing.
use alloc::sync::{Arc as Identity, Weak};
use core::cell::{Cell, RefCell};
use core::ptr;
use std::collections::HashMap;

use foldhash::fast::FixedState;

use super::lanes::{Lanes, Lease};
use super::link::{Link, LinkRef};
use super::segment::Segment;
use super::writer::SinkWriter;
use crate::sync::{Arc, const_thread_local};

const_thread_local! {
    /// The sinks last looked up in `TAILS`, newest first. It needs no borrow and no destructor.
    static RECENT: [Cell<Filling>; RECENT_SINKS] = [const { Cell::new(NO_SINK) }; RECENT_SINKS];
}
const_thread_local! {
    static TAILS: RefCell<Tails> = RefCell::new(Tails::new());
}
const_thread_local! {
    /// Stands in for `TAILS` once that is destroyed, for another thread-local that pushes as it
    /// drops. After this one too, each push costs a lane.
    static LATE_TAILS: RefCell<Tails> = RefCell::new(Tails::new());
}

/// A sink's key, and the `Segment` that this thread is filling there.
type Filling = (usize, *const ());

const NO_SINK: Filling = (0, ptr::null());
/// How many sinks a thread can push to in turn without a hash lookup.
const RECENT_SINKS: usize = 4;

/// This thread's lanes.
struct Tails {
    by_sink: HashMap<usize, Tail, FixedState>,
    /// The size at which to forget the sinks that are gone.
    sweep_at: usize,
}

struct Tail {
    /// The lane's last `SegmentLink`.
    link: *const (),
    /// Keeps any other sink from getting the same key.
    sink: Weak<()>,
    _lease: Lease,
}

impl Tails {
    const fn new() -> Self {
        Self { by_sink: HashMap::with_hasher(FixedState::with_seed(0)), sweep_at: 0 }
    }

    fn insert(&mut self, tail: Tail) {
        if self.by_sink.len() >= self.sweep_at {
            // The keys of the sinks that go may be used again.
            forget_recent();
            self.by_sink.retain(|_, tail| tail.sink.strong_count() > 0);
            self.sweep_at = 2 * self.by_sink.len() + 4;
            self.by_sink.shrink_to(self.sweep_at);
        }
        // An element's `Drop` may have pushed, and so made a lane, while this one was added.
        let key = tail.sink.as_ptr().addr();
        self.by_sink.entry(key).or_insert(tail);
    }
}

impl Drop for Tails {
    fn drop(&mut self) {
        forget_recent();
    }
}

fn forget_recent() {
    // An error means that it is already gone.
    let _ = RECENT.try_with(|recent| recent.iter().for_each(|cell| cell.set(NO_SINK)));
}

/// Puts `filling` first, and drops the same sink's older entry or else the oldest.
fn remember(filling: Filling) {
    let _ = RECENT.try_with(|recent| {
        let mut displaced = filling;
        for cell in recent {
            displaced = cell.replace(displaced);
            if displaced.0 == filling.0 {
                break;
            }
        }
    });
}

/// Runs `f` on this thread's lanes, unless the thread is ending or the allocator re-entered us.
fn with_tails<R>(f: impl FnOnce(&mut Tails) -> R) -> Option<R> {
    let is_alive = TAILS.try_with(|_| ()).is_ok();
    let tails = if is_alive { &TAILS } else { &LATE_TAILS };
    let result = tails.try_with(|tails| tails.try_borrow_mut().map(|mut tails| f(&mut tails)));
    result.ok()?.ok()
}

/// A sink's lanes, with the identity by which threads find their own.
pub(super) struct ThreadLanes<T> {
    lanes: Lanes<T>,
    identity: Identity<()>,
}

impl<T> ThreadLanes<T> {
    pub(super) fn new() -> Self {
        Self { lanes: Lanes::new(), identity: Identity::new(()) }
    }

    fn key(&self) -> usize {
        Identity::as_ptr(&self.identity).addr()
    }

    #[inline]
    pub(super) fn push(&self, element: T) {
        let own = self.key();
        let found =
            RECENT.try_with(|recent| recent.iter().map(Cell::get).find(|(key, _)| *key == own));
        if let Ok(Some((_, segment))) = found {
            // SAFETY: the key is ours, so this is the last segment of this thread's lane here.
            let mut cursor = unsafe { &*segment.cast::<Segment<T>>() }.cursor();
            if !cursor.is_full() {
                // SAFETY: only this thread writes to its lane, and there is room.
                return unsafe { cursor.push(element) };
            }
        }
        self.find_lane_and_push(element);
    }

    #[cold]
    fn find_lane_and_push(&self, element: T) {
        let Err(element) = self.push_to_own_lane(element) else {
            return;
        };
        if with_tails(|_| ()).is_some() {
            // Outside `with_tails`, because adding a lane can drop cleared elements.
            let (link, _lease) = self.lanes.add();
            let link = Arc::as_ptr(&link).cast();
            let sink = Identity::downgrade(&self.identity);
            with_tails(|tails| tails.insert(Tail { link, sink, _lease }));
        }
        if let Err(element) = self.push_to_own_lane(element) {
            // A new lane comes after any that this thread had, so its pushes stay in order.
            SinkWriter::new(&self.lanes).push(element);
        }
    }

    /// Gives `element` back if this thread has no lane here.
    fn push_to_own_lane(&self, element: T) -> Result<(), T> {
        let mut element = Some(element);
        with_tails(|tails| {
            let tail = tails.by_sink.get_mut(&self.key())?;
            let segment = self.link(tail).value();
            let mut cursor = segment.cursor();
            if !cursor.is_full() {
                // SAFETY: only this thread writes to its lane, and there is room.
                unsafe { cursor.push(element.take()?) };
                remember((self.key(), Arc::as_ptr(segment).cast()));
            } else {
                self.continue_in(tail, segment.successor_with(element.take()?));
            }
            Some(())
        });
        element.map_or(Ok(()), Err)
    }

    /// Ends the segment that this thread is filling, so that clearing can free its elements.
    pub(super) fn seal_own_lane(&self) {
        with_tails(|tails| {
            if let Some(tail) = tails.by_sink.get_mut(&self.key())
                && self.link(tail).value().len() > 0
            {
                self.continue_in(tail, Segment::with_capacity(0));
            }
        });
    }

    /// `tail` must be the one stored under this sink's key.
    fn link(&self, tail: &Tail) -> LinkRef<'_, Arc<Segment<T>>> {
        debug_assert_eq!(tail.sink.as_ptr().addr(), self.key());
        // SAFETY: the link is the last of a lane of ours whose lease is held, so `lanes` keeps
        // it alive until `continue_in` gives it a successor, and no caller uses it after that.
        unsafe { LinkRef::from_ptr(tail.link.cast()) }
    }

    fn continue_in(&self, tail: &mut Tail, segment: Segment<T>) {
        let next = Link::new(Arc::new(segment), None);
        let last = self.link(tail);
        tail.link = Arc::as_ptr(&next).cast();
        remember((self.key(), Arc::as_ptr(&next.value).cast()));
        last.attach(next);
    }
}

impl<T> core::ops::Deref for ThreadLanes<T> {
    type Target = Lanes<T>;

    fn deref(&self) -> &Lanes<T> {
        &self.lanes
    }
}
