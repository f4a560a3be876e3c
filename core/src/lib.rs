//! The thread-free half of catchment: batches, operators, time, windows, state and
//! `CollectingSink`. Nothing here waits or starts a thread, and all it needs is `alloc`.
//!
//! To run the operators without `std`, build a [`chain`]. With it, use the `catchment` crate.

#![no_std]
#![warn(clippy::disallowed_types)]
#![warn(clippy::std_instead_of_core, clippy::std_instead_of_alloc)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod either;
mod hardware;
mod key;
mod memory;
mod output;
mod state;

// These two are public only so that the `catchment` crate can use them. They are no promise.
#[doc(hidden)]
pub mod ops;
#[doc(hidden)]
pub mod plumbing;

pub mod chain;
pub mod process;
pub mod time;
pub mod windows;

pub use either::Either;
pub use key::{ByRef, ByValue, KeySelector};
pub use output::{Output, OutputTag};

/// An error from user code. It fails the job, and can be downcast from the job's error.
pub type BoxError = alloc::boxed::Box<dyn core::error::Error + Send + Sync>;

mod sink;
mod sync;

pub use sink::{
    AllocError, CollectingSink, SinkCursor, SinkRefiller, SinkWriter, Snapshot, SnapshotIntoIter,
    SnapshotIter,
};
