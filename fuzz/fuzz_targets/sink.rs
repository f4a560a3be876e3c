//! Operations on a `CollectingSink`, against a plain model.

#![no_main]

#[path = "../../core/tests/sink/interpreter.rs"]
mod interpreter;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| interpreter::run(bytes));
