//! Edits to a checkpoint with every kind of state, which its job then reads and resumes from.

#![no_main]
#![allow(dead_code)]

#[path = "../../runtime/tests/checkpoints/format/damage.rs"]
mod damage;
#[path = "../../runtime/tests/checkpoints/format/file.rs"]
mod file;
#[path = "../../runtime/tests/checkpoints/format/job.rs"]
mod job;
#[path = "../../runtime/tests/support/meter.rs"]
mod meter;
#[path = "../../runtime/tests/checkpoints/format/operators.rs"]
mod operators;

libfuzzer_sys::fuzz_target!(|edits: &[u8]| drop(damage::check(edits)));
