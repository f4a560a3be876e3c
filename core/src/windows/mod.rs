//! Windows: how records are grouped by time or by count, and what comes of each group.
//!
//! Pass a [`Tumbling`], [`Sliding`], [`Session`], [`Count`], [`Global`] or [`ProcessingTime`] to a
//! stream's `window` or `window_all`. Functions such as `count` and `sum` then emit a [`Windowed`]
//! for each key and [`Window`]. [`Early`] has windows fire before they are complete too.

// One operator runs them all. An `Assigner` picks the `Store` where the accumulators live, and a
// `WindowFunction` says what they are.

mod aggregate;
mod aligned;
mod assigners;
#[cfg(feature = "serde")]
mod bounds;
pub(crate) mod buffered;
mod counted;
mod finder;
pub(crate) mod function;
mod global;
mod grid;
pub(crate) mod halves;
pub(crate) mod incremental;
mod layout;
pub(crate) mod operator;
pub(crate) mod pairs;
mod panes;
mod queue;
mod saved;
mod sessions;
mod starts;
mod store;
mod stragglers;
pub(crate) mod sum;
mod tables;
mod tiling;
mod triggered;
mod window;

pub use aggregate::Aggregate;
pub use assigners::{
    Assigner, Count, Early, Every, Global, Irregular, ProcessingTime, Session, Sliding, Tumbling,
};
pub use sum::SumOverflow;
pub use window::{Firing, Window};

/// What one window of one key came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Windowed<K, V> {
    /// The key, or `()` for a window over all records.
    pub key: K,
    /// The window's bounds.
    pub window: Window,
    /// The result.
    pub value: V,
}
