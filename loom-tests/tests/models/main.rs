//! Every loom model, one module for each part of the library.

#![cfg(loom)]

mod lifecycle;
mod output;
mod parker;
mod sink;
