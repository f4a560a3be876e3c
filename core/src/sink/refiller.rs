//! Room for a writer that must not call the allocator.

#![allow(unsafe_code)]

use core::fmt;

use super::claim::Claim;
use super::error::AllocError;
use super::lane::{Extension, SegmentLink, Tail};
use super::shared::{Last, Shared};
use crate::sync::{AtomicBool, Ordering, UnsafeCell};

/// Allocates and frees on behalf of a [`SinkWriter`](super::SinkWriter) that must do neither.
///
/// It keeps one spare segment waiting, to which
/// [`push_within_capacity`](super::SinkWriter::push_within_capacity) moves on when its own is full.
/// So a writer that pushes at most `capacity` elements from one refill to the next always has
/// room. Neither side ever waits for the other.
///
/// ```
/// # use catchment_core::CollectingSink;
/// let sink = CollectingSink::new();
/// let mut writer = sink.writer();
/// let mut refiller = writer.try_refiller(16)?;
///
/// for sample in 0..1_000 {
///     // In the interrupt handler, or on the audio thread:
///     assert_eq!(writer.push_within_capacity(sample), Ok(()));
///
///     // In the main loop:
///     assert_eq!(sink.try_take()?, [sample]);
///     refiller.try_refill()?;
/// }
/// # Ok::<(), catchment_core::AllocError>(())
/// ```
pub struct SinkRefiller<T> {
    mailbox: Shared<Mailbox<T>>,
    capacity: usize,
}

impl<T> SinkRefiller<T> {
    /// Makes a refiller, and the writer's end of its mailbox, with a spare waiting.
    pub(super) fn new(capacity: usize) -> Result<(Self, Shared<Mailbox<T>>), AllocError> {
        let mailbox = Shared::new(Mailbox {
            has_spare: AtomicBool::new(false),
            contents: UnsafeCell::new(Contents { spare: None, spent: None }),
        })?;
        let mut refiller = Self { mailbox: mailbox.clone(), capacity: capacity.max(1) };
        refiller.try_refill()?;
        Ok((refiller, mailbox))
    }

    /// Allocates a spare segment from the global allocator, unless the last one is still waiting.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had. The writer keeps the room that it has.
    pub fn try_refill(&mut self) -> Result<(), AllocError> {
        let Mailbox { has_spare, contents } = &*self.mailbox;
        // Acquire: pairs with `extend`, after which the writer leaves the contents alone.
        if has_spare.load(Ordering::Acquire) {
            return Ok(());
        }
        // SAFETY: without a spare, the contents are the refiller's, and `&mut self` is the only one.
        drop(contents.with_mut(|contents| unsafe { (*contents).spent.take() }));
        let spare = Extension::allocate(self.capacity)?;
        // SAFETY: as above.
        contents.with_mut(|contents| unsafe { (*contents).spare = Some(spare) });
        // Release: pairs with `extend`.
        has_spare.store(true, Ordering::Release);
        Ok(())
    }
}

impl<T> fmt::Debug for SinkRefiller<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SinkRefiller").field("capacity", &self.capacity).finish_non_exhaustive()
    }
}

pub(super) struct Mailbox<T> {
    /// Whose the contents are: the writer's if true, and the refiller's if false.
    has_spare: AtomicBool,
    contents: UnsafeCell<Contents<T>>,
}

struct Contents<T> {
    spare: Option<Extension<T>>,
    spent: Option<Spent<T>>,
}

/// What the writer was the last to hold as it moved on, for the refiller to free.
struct Spent<T> {
    _link: Last<SegmentLink<T>>,
    _claim: Option<Last<Claim<T>>>,
}

impl<T> Spent<T> {
    /// Lets go of all that others still hold, so as to pin nothing of theirs. It frees nothing.
    fn new(mut link: Last<SegmentLink<T>>) -> Self {
        // The tail holds the next link too.
        drop(link.get_mut().next.take());
        let claim = link.get_mut().next_claim.take().and_then(Shared::keep_if_last);
        Self { _link: link, _claim: claim }
    }
}

// SAFETY: `has_spare` gives the contents to one thread at a time, which may drop elements that
// others have read.
unsafe impl<T: Send + Sync> Sync for Mailbox<T> {}

impl<T> Mailbox<T> {
    /// Moves `tail` on to the spare, if one is waiting. It allocates and frees nothing.
    ///
    /// # Safety
    ///
    /// Only the mailbox's one writer calls this.
    pub(super) unsafe fn extend(&self, tail: &mut Tail<T>) {
        // Acquire: pairs with `try_refill`, so that the spare is visible.
        if !self.has_spare.load(Ordering::Acquire) {
            return;
        }
        self.contents.with_mut(|contents| {
            // SAFETY: with a spare, the contents are the writer's.
            let contents = unsafe { &mut *contents };
            let spare = contents.spare.take().expect("a spare is waiting");
            // This overwrites `None`: the refiller freed the last one before it left the spare.
            contents.spent = tail.attach(spare).keep_if_last().map(Spent::new);
        });
        // Release: pairs with `try_refill`.
        self.has_spare.store(false, Ordering::Release);
    }
}
