//! Whole jobs through the public API.

mod buffering;
mod collecting;
mod embedding;
mod failures;
mod misuse;
mod operators;
mod sources;
#[path = "../support/mod.rs"]
mod support;
