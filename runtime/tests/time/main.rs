//! Event time and processing time, through the public API.

mod alignment;
mod arguments;
mod chain;
mod dense_watermarks;
mod early;
mod event_time;
mod expiry;
mod feeds;
mod flights;
mod global;
mod irregular;
mod joins;
mod memory;
#[path = "../support/meter.rs"]
mod meter;
mod partners;
mod processing_time;
mod scaling;
#[cfg(feature = "serde")]
mod serialization;
mod sorting;
#[path = "../support/mod.rs"]
mod support;
mod units;

use std::time::Duration;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
