//! A snapshot that takes no memory until it is used.
//!
//! `CollectingSink::try_into_vec` gives up the sink and must give the elements back if it fails,
//! even if it fails for want of the memory to list them.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::mem;
use core::ptr::NonNull;

use super::super::error::AllocError;
use super::super::link::SetOnce;
use super::super::shared::{Ref, Shared};
use super::super::storage::Storage;
use super::Piece;

pub(super) struct Unread<T> {
    /// An owner of a `Storage<T>`. That type is invariant, but this adds no element to it, and so
    /// can be covariant as any snapshot is.
    storage: NonNull<()>,
    /// What the first use found.
    pieces: SetOnce<Vec<Piece<T>>>,
}

// SAFETY: it is a handle of a sink, and has the same bounds.
unsafe impl<T: Send + Sync> Send for Unread<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Send + Sync> Sync for Unread<T> {}

impl<T> Unread<T> {
    pub(super) fn new(storage: Shared<Storage<T>>) -> Self {
        Self { storage: storage.into_raw(), pieces: SetOnce::new(None) }
    }

    #[cold]
    pub(super) fn pieces(&self) -> &[Piece<T>] {
        loop {
            if let Some(pieces) = self.pieces.get() {
                return pieces.get();
            }
            let pieces = self.read().and_then(Shared::new);
            self.pieces.set(pieces.unwrap_or_else(|error| error.raise()));
        }
    }

    /// Takes the pieces out. Unless it fails, all that is left to do is to drop this.
    pub(super) fn take_pieces(&mut self) -> Result<Vec<Piece<T>>, AllocError> {
        match self.pieces.take().and_then(Shared::keep_if_last) {
            Some(mut pieces) => Ok(mem::take(pieces.get_mut())),
            None => self.read(),
        }
    }

    fn read(&self) -> Result<Vec<Piece<T>>, AllocError> {
        // SAFETY: we own the storage.
        let storage = unsafe { Ref::<Storage<T>>::from_ptr(self.storage) };
        storage.elements().map(super::Snapshot::into_pieces)
    }
}

impl<T> Drop for Unread<T> {
    fn drop(&mut self) {
        // SAFETY: this is the owner that `new` was given.
        drop(unsafe { Shared::<Storage<T>>::from_raw(self.storage) });
    }
}
