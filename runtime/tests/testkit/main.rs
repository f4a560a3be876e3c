//! The test kit: simulation, exploration, waits and assertions.

mod assertions;
mod exploration;
mod orders;
mod planted;
mod shrinking;
mod overhead;
mod simulation;
mod sink_waits;
#[path = "../support/mod.rs"]
mod support;
mod waits;
