//! Every part of the API, each beside plain hand-written code for the same work.

mod ends;
mod feeds;
mod history;
mod joins;
mod keyed;
mod lookups;
mod operators;
mod scaling;
mod timers;
mod watermarks;
mod windows;

use std::convert::identity;

use catchment_peers::data::Load;
use catchment_peers::digest::Digest;

use crate::workload::{CATCHMENT, HAND};
use crate::{Scale, Section, Target, Workload};

pub(crate) fn sections(scale: Scale) -> Vec<Section> {
    // A multiple of four, so that two subtasks of two sides all get as many.
    let load = |records| Load {
        records: scale.of(records).next_multiple_of(4),
        parallelism: 2,
        keys: 1_000,
    };
    let (light, heavy) = (load(8_000_000), load(2_000_000));
    vec![
        operators::section(light),
        ends::section(light),
        keyed::section(load(4_000_000)),
        windows::section(load(4_000_000)),
        timers::section(heavy),
        joins::section(heavy),
        history::section(load(4_000_000)),
        feeds::section(load(4_000_000)),
        lookups::section(heavy),
        scaling::section(load(4_000_000)),
        watermarks::section(load(1_000_000)),
    ]
}

/// A workload that catchment should do at no more than twice its twin's cost.
fn twins(
    name: &str,
    load: Load,
    catchment: impl Fn(Load) -> Digest + 'static,
    hand: impl Fn(Load) -> Digest + 'static,
) -> Workload {
    twins_within(2.0, name, load, catchment, hand)
}

fn twins_within(
    factor: f64,
    name: &str,
    load: Load,
    catchment: impl Fn(Load) -> Digest + 'static,
    hand: impl Fn(Load) -> Digest + 'static,
) -> Workload {
    Workload::per_record(format!("wide/{name}"), load.records)
        .timing(HAND, move || hand(load), identity)
        .timing(CATCHMENT, move || catchment(load), identity)
        .target(Target::Within(factor, &[HAND]))
}

/// What all of a twin's threads emitted.
fn total(parts: Vec<Digest>) -> Digest {
    parts.into_iter().sum()
}
