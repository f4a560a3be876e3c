//! Idleness, finished inputs, processing time and timers at the end, against a model.

use crate::common::{Mode, Scope};
use crate::script::{self, Plan};
use crate::seeds::{SMALL, check_plans};

fn check_scripts(count: usize, mode: Mode) {
    check_plans(count, Plan::new, script::check, move |_| Scope { mode, ..SMALL });
}

#[test]
fn scripts_match_the_model_on_threads() {
    check_scripts(150, Mode::Threads);
}

#[test]
fn scripts_match_the_model_inline() {
    check_scripts(150, Mode::Inline);
}

#[test]
fn scripts_match_the_model_in_simulation() {
    check_scripts(400, Mode::Simulated);
}
