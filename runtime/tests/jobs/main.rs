//! Whole jobs through the public API.

#[cfg(feature = "futures")]
mod asynchronous;
mod buffering;
mod collecting;
mod conveniences;
mod embedding;
mod failures;
#[cfg(feature = "futures")]
mod half_read;
mod heap;
mod layers;
mod lookups;
mod lookups_on_tokio;
mod losses;
mod memory;
#[path = "../support/meter.rs"]
mod meter;
mod misuse;
mod operators;
mod order;
mod pacing;
mod resources;
mod sources;
mod stalls;
#[path = "../support/mod.rs"]
mod support;
#[cfg(feature = "tracing")]
mod tracing_events;
