//! What it costs to keep async lookups in flight.

use std::convert::Infallible;
use std::time::Duration;

use catchment_peers::data::Load;
use catchment_peers::digest::Digest;
use catchment_peers::hand::{IN_FLIGHT, look_up, lookups};

use super::twins;
use crate::Section;
use crate::streams::{digest, environment, numbers};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn section(load: Load) -> Section {
    let workloads = [("ordered", true), ("unordered", false)].map(|(name, is_ordered)| {
        let name = format!("lookups/{name}");
        twins(&name, load, move |load| job(load, is_ordered), move |load| lookups(load, is_ordered))
    });
    Section {
        title: "Async lookups",
        method: "Two million lookups at parallelism 2, with 100 in flight per subtask. Each is \
                 pending once and wakes itself. The hand-written threads use `buffered` and \
                 `buffer_unordered` of the `futures` crate, and have no timeout.",
        workloads: workloads.into(),
    }
}

fn job(load: Load, is_ordered: bool) -> Digest {
    let numbers = numbers(&environment(load), load);
    let lookup = async |number| Ok::<_, Infallible>(look_up(number).await);
    digest(match is_ordered {
        true => numbers.map_async(IN_FLIGHT, TIMEOUT, lookup),
        false => numbers.map_async_unordered(IN_FLIGHT, TIMEOUT, lookup),
    })
}
