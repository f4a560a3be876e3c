//! Catchment inside timely: on one worker, on several threads, and in two processes.

mod flights;
mod processes;
#[path = "../support/mod.rs"]
mod support;
mod workers;
