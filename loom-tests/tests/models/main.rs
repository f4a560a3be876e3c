//! Every loom model, one module for each part of the library.

#![cfg(loom)]

mod caller;
mod channel;
mod feed;
mod growth;
mod input;
mod lifecycle;
mod output;
mod parker;
mod sink;
mod support;
mod wake_list;
