//! Every loom model, one module for each part of the library.

#[cfg(loom)]
mod sink;
