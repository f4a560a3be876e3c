//! Tailing a sink.

#![allow(unsafe_code)]

use alloc::vec::Vec;
use core::fmt;

use super::error::{AllocError, reserve};
use super::place::{Bookmark, Place, Start};
use super::shared::Shared;
use super::snapshot::Snapshot;
use super::storage::Storage;
use crate::sync::AtomicUsize;

/// Reads what is new in a [`CollectingSink`](super::CollectingSink), and removes nothing.
///
/// Each [`read`](Self::read) returns the elements that are in the sink and that this cursor has not
/// returned before. So it never sees those that were cleared or taken before it came to them, and
/// carries on with the ones that follow. Like a clone, it keeps the sink alive, but it holds on to
/// nothing that was cleared.
///
/// ```
/// # use catchment_core::CollectingSink;
/// let sink = CollectingSink::from_iter([1, 2]);
/// let mut writer = sink.writer();
/// let mut cursor = sink.cursor();
/// assert_eq!(cursor.read(), [1, 2]);
/// writer.push(3);
/// assert_eq!(cursor.read(), [3]);
/// assert_eq!(sink.elements(), [1, 2, 3]);
///
/// writer.push(4);
/// sink.clear();
/// writer.push(5);
/// assert_eq!(cursor.read(), [5]);
/// ```
pub struct SinkCursor<T> {
    storage: Shared<Storage<T>>,
    /// Sorted by the lane's address.
    lanes: Vec<Followed>,
}

/// How far one lane has been read.
struct Followed {
    /// Identifies the lane, and keeps any other from getting the same address.
    state: Shared<AtomicUsize>,
    bookmark: Bookmark,
}

impl<T> SinkCursor<T> {
    pub(super) fn new(storage: Shared<Storage<T>>) -> Self {
        Self { storage, lanes: Vec::new() }
    }

    /// The elements that are new since the last read, in the sink's order.
    ///
    /// It copies no element, and its cost does not depend on how many were read before.
    #[must_use = "a later read does not return these elements again"]
    pub fn read(&mut self) -> Snapshot<T> {
        self.try_read().unwrap_or_else(|error| error.raise())
    }

    /// Like [`read`](Self::read), but reports a failed allocation.
    ///
    /// # Errors
    ///
    /// If the memory cannot be had. The cursor stays where it was.
    pub fn try_read(&mut self) -> Result<Snapshot<T>, AllocError> {
        let (snapshot, lanes) = self.storage.read(|start| self.resume(start), follow)?;
        self.lanes = lanes;
        Ok(snapshot)
    }

    fn resume<'a>(&self, start: &'a Start<T>) -> Place<'a, T> {
        let address = start.lane.state.address();
        match self.lanes.binary_search_by_key(&address, |lane| lane.state.address()) {
            // SAFETY: the bookmark was made in the lane with this address.
            Ok(index) => unsafe { start.place_from(&self.lanes[index].bookmark) },
            Err(_) => start.place(),
        }
    }
}

fn follow<T>(places: &[Place<'_, T>]) -> Result<Vec<Followed>, AllocError> {
    let mut lanes = Vec::new();
    reserve(&mut lanes, places.len())?;
    for place in places {
        lanes.push(Followed { state: place.lane.state.clone(), bookmark: place.to_bookmark() });
    }
    lanes.sort_unstable_by_key(|lane| lane.state.address());
    Ok(lanes)
}

impl<T> fmt::Debug for SinkCursor<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SinkCursor").finish_non_exhaustive()
    }
}
