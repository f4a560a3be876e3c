//! Every loom model, one module for each part of the library.

#![cfg(loom)]

mod alarm;
mod alignment;
mod caller;
mod channel;
mod checkpoints;
mod feed;
mod growth;
mod input;
mod lifecycle;
mod lookups;
mod output;
mod parker;
mod sink;
mod support;
mod wake_list;
