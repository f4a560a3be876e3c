//! A writer: the holder of one lane's lease.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::fmt;
use core::mem::{self, ManuallyDrop};

use super::error::AllocError;
use super::lane::{Extension, Lane, Lease, SegmentLink, Stamps, Tail};
use super::refiller::{Mailbox, SinkRefiller};
use super::segment::{Pen, Segment};
use super::shared::Shared;
use super::storage::Storage;
use crate::sync::IS_MODEL;

/// A batch of this size is worth keeping where it is, though its owner must allocate another.
const ADOPT_BYTES: usize = if IS_MODEL { 64 } else { 1 << 20 };

/// Adds elements to a [`CollectingSink`](super::CollectingSink), in order and at the speed of a
/// private `Vec`.
///
/// A writer never waits for another thread, and allocates only when its segment is full. Where it
/// must not allocate at all, use [`push_within_capacity`](Self::push_within_capacity). It goes on
/// working after [`clear`](super::CollectingSink::clear). It does not keep the sink alive: once
/// the sink is gone, what it writes is dropped a segment at a time.
///
/// ```
/// # use catchment_core::CollectingSink;
/// let sink = CollectingSink::new();
/// let mut writer = sink.writer();
/// std::thread::spawn(move || writer.extend(1..=3)).join().unwrap();
/// assert_eq!(sink.elements(), [1, 2, 3]);
/// ```
pub struct SinkWriter<T> {
    /// Full, or the latest pen of the lane's tail. The slow paths never take its address, so that
    /// it can stay in registers.
    pen: Pen<T>,
    lane: ManuallyDrop<Shared<Lane<T>>>,
    mailbox: ManuallyDrop<Option<Shared<Mailbox<T>>>>,
    lease: ManuallyDrop<Lease>,
}

/// Passes the fields on by value. Dropping them in place would take the writer's address, and so
/// keep the pen in memory, which makes each push take up to half as long again.
impl<T> Drop for SinkWriter<T> {
    #[inline(always)]
    fn drop(&mut self) {
        #[inline(never)]
        fn release<T>(_: Shared<Lane<T>>, _: Option<Shared<Mailbox<T>>>, _: Lease) {}

        // SAFETY: the fields are not used again.
        unsafe {
            release(
                ManuallyDrop::take(&mut self.lane),
                ManuallyDrop::take(&mut self.mailbox),
                ManuallyDrop::take(&mut self.lease),
            );
        }
    }
}

impl<T> SinkWriter<T> {
    #[inline]
    pub(super) fn new(storage: &Storage<T>) -> Result<Self, AllocError> {
        let (lane, lease) = storage.lease(Stamps::Tickets)?;
        // After the lease, so that the tickets in a lane rise.
        let ticket = storage.counters.draw_ticket();
        // SAFETY: we hold the lease.
        unsafe { lane.with_tail(|tail| tail.set_stamp(ticket)) };
        Ok(Self {
            pen: Pen::FULL,
            lane: ManuallyDrop::new(lane),
            mailbox: ManuallyDrop::new(None),
            lease: ManuallyDrop::new(lease),
        })
    }

    /// Adds an element. Every snapshot that begins afterwards shows it.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// sink.writer().push("event");
    /// assert_eq!(sink.elements(), ["event"]);
    /// ```
    #[inline]
    pub fn push(&mut self, element: T) {
        if self.pen.is_full() {
            // SAFETY: we hold the lease, and replace our pen.
            let (pen, previous) =
                unsafe { grow_with(&self.lane, self.mailbox.as_deref(), element) };
            self.pen = pen;
            // Last, because this may drop cleared elements, and they may panic.
            drop(previous);
        } else {
            // SAFETY: the lane keeps the segment alive, we are its only writer, and it has room.
            unsafe { self.pen.push(element) };
        }
    }

    /// Adds an element if there is room for it.
    ///
    /// It takes a bounded number of steps, and never allocates, frees, drops an element or calls
    /// the system. So it suits an interrupt handler or an audio thread. Room comes from
    /// [`try_reserve`](Self::try_reserve), or from a [`SinkRefiller`] elsewhere. Taking elements
    /// out of the sink gives none back.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// let mut writer = sink.writer();
    /// assert_eq!(writer.push_within_capacity('a'), Err('a'));
    /// writer.try_reserve(1)?;
    /// assert_eq!(writer.push_within_capacity('b'), Ok(()));
    /// assert_eq!(sink.elements(), ['b']);
    /// # Ok::<(), catchment_core::AllocError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Gives the element back if there is no room.
    #[inline]
    pub fn push_within_capacity(&mut self, element: T) -> Result<(), T> {
        if self.pen.is_full() {
            // SAFETY: we hold the lease, and replace our pen.
            self.pen = unsafe { find_room(&self.lane, self.mailbox.as_deref()) };
            if self.pen.is_full() {
                return Err(element);
            }
        }
        // SAFETY: the lane keeps the segment alive, we are its only writer, and it has room.
        unsafe { self.pen.push(element) };
        Ok(())
    }

    /// Makes room for at least `additional` more elements, from the global allocator.
    ///
    /// Pushing that many then allocates nothing, whatever is taken or cleared meanwhile.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let mut writer = CollectingSink::<u64>::new().writer();
    /// assert!(writer.try_reserve(1_000).is_ok());
    /// assert!(writer.try_reserve(usize::MAX).is_err());
    /// ```
    ///
    /// # Errors
    ///
    /// If the memory cannot be had. The writer keeps the room that it had.
    pub fn try_reserve(&mut self, additional: usize) -> Result<(), AllocError> {
        // SAFETY: we hold the lease.
        let room = unsafe { self.lane.with_tail(|tail| tail.room()) };
        if room >= additional {
            return Ok(());
        }
        // The room that is left is abandoned. Asking for as much again means that a loop which
        // reserves much and pushes little wastes half of its segments at most.
        // SAFETY: we hold the lease.
        let ample = unsafe { self.lane.next_capacity() }.max(additional.saturating_add(room));
        let extension = Extension::allocate(ample).or_else(|_| Extension::allocate(additional))?;
        drop(self.attach(extension));
        Ok(())
    }

    /// Makes a handle through which another thread gives this writer room, `capacity` elements at
    /// a time, and refills once. It takes the place of any earlier one. See [`SinkRefiller`].
    ///
    /// # Errors
    ///
    /// If the memory cannot be had.
    pub fn try_refiller(&mut self, capacity: usize) -> Result<SinkRefiller<T>, AllocError> {
        let (refiller, mailbox) = SinkRefiller::new(capacity)?;
        drop(self.mailbox.replace(mailbox));
        Ok(refiller)
    }

    /// Moves all of `batch` into the sink, and leaves it empty.
    ///
    /// `batch` keeps its capacity, unless it holds a mebibyte or more: then the sink may take
    /// over its memory in place of a copy.
    ///
    /// ```
    /// # use catchment_core::CollectingSink;
    /// let sink = CollectingSink::new();
    /// let mut batch = vec![1, 2, 3];
    /// sink.writer().append(&mut batch);
    /// assert!(batch.is_empty());
    /// assert_eq!(sink.elements(), [1, 2, 3]);
    /// ```
    pub fn append(&mut self, batch: &mut Vec<T>) {
        if batch.is_empty() {
            return;
        }
        // SAFETY: we hold the lease, and replace our pen.
        self.pen = unsafe { self.lane.with_tail(Tail::pen) };
        let room = self.pen.room();
        // Adopting abandons the room that is left, so that must be small beside the batch.
        if size_of_val(batch.as_slice()) >= ADOPT_BYTES && room <= batch.len() / 8 {
            let extension = Extension::new(Segment::adopt(mem::take(batch)));
            drop(self.attach(extension.unwrap_or_else(|error| error.raise())));
            return;
        }
        let (head, rest) = batch.split_at(room.min(batch.len()));
        // SAFETY: we hold the lease, and each part fits its pen. Nothing can panic between the
        // first copy and `set_len`, which forgets the originals.
        let previous = unsafe {
            let extension = (!rest.is_empty()).then(|| self.lane.next_extension(rest.len()));
            self.pen.push_all(head);
            let previous = extension.map(|extension| self.attach(extension));
            self.pen.push_all(rest);
            batch.set_len(0);
            previous
        };
        // Last, because this may drop cleared elements, and they may panic.
        drop(previous);
    }

    /// Moves on to a new segment, and returns the link that was last.
    fn attach(&mut self, extension: Extension<T>) -> Shared<SegmentLink<T>> {
        // SAFETY: we hold the lease, and replace our pen.
        unsafe {
            let previous = self.lane.with_tail(|tail| tail.attach(extension));
            self.pen = self.lane.with_tail(Tail::pen);
            previous
        }
    }
}

/// A pen for the room in the last segment, or else in a refiller's. It allocates and frees nothing.
///
/// # Safety
///
/// The caller holds the lease, and uses no earlier pen again. The mailbox is its own.
#[cold]
#[inline(never)]
unsafe fn find_room<T>(lane: &Lane<T>, mailbox: Option<&Mailbox<T>>) -> Pen<T> {
    // SAFETY: the caller's promise.
    unsafe {
        lane.with_tail(|tail| {
            if tail.room() == 0
                && let Some(mailbox) = mailbox
            {
                mailbox.extend(tail);
            }
            tail.pen()
        })
    }
}

/// Pushes when the pen is full. Returns the next pen, and the link that was last if it changed.
///
/// # Safety
///
/// As for [`find_room`].
#[cold]
#[inline(never)]
unsafe fn grow_with<T>(
    lane: &Lane<T>,
    mailbox: Option<&Mailbox<T>>,
    element: T,
) -> (Pen<T>, Option<Shared<SegmentLink<T>>>) {
    // SAFETY: the caller's promise. A new segment has room.
    unsafe {
        let mut pen = find_room(lane, mailbox);
        let mut previous = None;
        if pen.is_full() {
            let extension = lane.next_extension(1);
            previous = Some(lane.with_tail(|tail| tail.attach(extension)));
            pen = lane.with_tail(Tail::pen);
        }
        pen.push(element);
        (pen, previous)
    }
}

impl<T> Extend<T> for SinkWriter<T> {
    fn extend<I: IntoIterator<Item = T>>(&mut self, elements: I) {
        elements.into_iter().for_each(|element| self.push(element));
    }
}

impl<T> fmt::Debug for SinkWriter<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SinkWriter").finish_non_exhaustive()
    }
}
