//! The window operator, against a naive one.

#![no_main]

#[path = "../../core/tests/time/window_model.rs"]
mod window_model;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| window_model::check(bytes));
