//! `ArcCell`: an `Option<Arc<V>>` that threads load and replace without waiting for each other.

#[cfg(any(not(feature = "std"), loom))]
mod counted;
#[cfg(any(not(feature = "std"), loom))]
pub(super) use counted::ArcCell;

#[cfg(all(feature = "std", not(loom)))]
mod swapped;
#[cfg(all(feature = "std", not(loom)))]
pub(super) use swapped::ArcCell;

use crate::sync::Arc;

/// What two values of a cell are compared by.
fn address<V>(value: &Option<Arc<V>>) -> *const V {
    value.as_ref().map_or(core::ptr::null(), Arc::as_ptr)
}
