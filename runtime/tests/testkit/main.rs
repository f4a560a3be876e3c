//! The test kit: simulation, exploration, waits and assertions.

mod assertions;
mod exploration;
mod orders;
mod overhead;
mod planted;
mod shrinking;
mod simulation;
mod sink_waits;
#[path = "../support/mod.rs"]
mod support;
mod waits;
