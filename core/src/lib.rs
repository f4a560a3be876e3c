//! The thread-free half of catchment: batches, operators, time, windows, state and
//! `CollectingSink`. Nothing here waits or starts a thread, and all it needs is `alloc`.

#![no_std]
#![warn(clippy::std_instead_of_core, clippy::std_instead_of_alloc)]

extern crate alloc;
#[cfg(any(feature = "std", test, loom))]
extern crate std;
