//! The cell under `std`, on arc-swap.

use arc_swap::ArcSwapOption;

use super::address;
use crate::sync::Arc;

pub(crate) struct ArcCell<V>(ArcSwapOption<V>);

impl<V> ArcCell<V> {
    pub(crate) fn empty() -> Self {
        Self(ArcSwapOption::empty())
    }

    pub(crate) fn load(&self) -> Option<Arc<V>> {
        self.0.load_full()
    }

    /// Stores `new` if the cell still holds `current`, and says whether it did.
    pub(crate) fn replace(&self, current: &Option<Arc<V>>, new: Option<Arc<V>>) -> bool {
        address(&self.0.compare_and_swap(current, new)) == address(current)
    }
}
