//! What it costs to keep async lookups in flight, or to look in a resource of the subtask.

use std::convert::Infallible;
use std::time::Duration;

use catchment_peers::data::Load;
use catchment_peers::digest::Digest;
use catchment_peers::hand::{IN_FLIGHT, Prices, bills, look_up, lookups};

use super::{total, twins};
use crate::streams::{digest, environment, events, numbers};
use crate::{Section, Workload};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn section(load: Load) -> Section {
    let workloads = [("ordered", true), ("unordered", false)].map(|(name, is_ordered)| {
        let name = format!("lookups/{name}");
        twins(&name, load, move |load| job(load, is_ordered), move |load| lookups(load, is_ordered))
    });
    Section {
        title: "Lookups",
        method: "Two million lookups at parallelism 2, with 100 in flight per subtask. Each is \
                 pending once and wakes itself. The hand-written threads use `buffered` and \
                 `buffer_unordered` of the `futures` crate, and have no timeout. \
                 `in_a_resource` looks eight million events up in a table of 1,000 prices that \
                 each subtask opens, with `process_with`.",
        workloads: workloads.into_iter().chain([in_a_resource(load)]).collect(),
    }
}

fn in_a_resource(load: Load) -> Workload {
    let job = |load| {
        let open = move |_, _| Prices::open(load);
        digest(events(load).process_with(open, |prices, event, cx| cx.extend(prices.bill(event))))
    };
    let load = Load { records: 4 * load.records, ..load };
    twins("lookups/in_a_resource", load, job, |load| total(bills(load)))
}

fn job(load: Load, is_ordered: bool) -> Digest {
    let numbers = numbers(&environment(load), load);
    let lookup = async |number| Ok::<_, Infallible>(look_up(number).await);
    digest(match is_ordered {
        true => numbers.map_async(IN_FLIGHT, TIMEOUT, lookup),
        false => numbers.map_async_unordered(IN_FLIGHT, TIMEOUT, lookup),
    })
}
