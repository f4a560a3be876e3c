//! The test kit: simulation, exploration, waits and assertions.

mod assertions;
mod exploration;
mod simulation;
#[path = "../support/mod.rs"]
mod support;
mod waits;
