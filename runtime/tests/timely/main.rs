//! Catchment inside timely: on one worker, on several threads, and in two processes.

mod failures;
mod flights;
mod processes;
mod progress;
mod routing;
#[path = "../support/mod.rs"]
mod support;
mod workers;
