//! What it costs to keep async lookups in flight, or to look in a resource of the subtask.

use std::convert::Infallible;
use std::time::Duration;

use catchment_peers::data::Load;
use catchment_peers::digest::Digest;
use catchment_peers::hand::{IN_FLIGHT, Prices, Server, bills, look_up, lookups};

use super::{total, twins};
use crate::streams::{digest, environment, events, numbers};
use crate::{Section, Target, Workload};

const TIMEOUT: Duration = Duration::from_secs(60);

pub(super) fn section(load: Load) -> Section {
    let workloads = [("ordered", true), ("unordered", false)].map(|(name, is_ordered)| {
        let job = move |load| job(load, is_ordered, look_up);
        twins(&format!("lookups/{name}"), load, job, move |load| lookups(load, is_ordered, look_up))
    });
    Section {
        title: "Lookups",
        method: "Two million lookups at parallelism 2, with 100 in flight per subtask. Each is \
                 pending once and wakes itself. The hand-written threads use `buffered` and \
                 `buffer_unordered` of the `futures` crate, and have no timeout. \
                 `5_ms_each` makes 5,000 ordered lookups in one subtask, which a thread answers \
                 after 5 ms: that allows 20,000 a second. \
                 `in_a_resource` looks eight million events up in a table of 1,000 prices that \
                 each subtask opens, with `process_with`.",
        workloads: workloads.into_iter().chain([slow(load), in_a_resource(load)]).collect(),
    }
}

fn slow(load: Load) -> Workload {
    let load = Load { records: load.records.div_ceil(400), parallelism: 1, ..load };
    let on_a_server = || {
        let server = Server::start();
        move |number| server.look_up(number)
    };
    let job = move |load| job(load, true, on_a_server());
    let allowed = IN_FLIGHT as f64 / Server::LATENCY.as_secs_f64();
    twins("lookups/5_ms_each", load, job, move |load| lookups(load, true, on_a_server()))
        .target(Target::Rate(0.9 * allowed))
}

fn in_a_resource(load: Load) -> Workload {
    let job = |load| {
        let open = move |_, _| Prices::open(load);
        digest(events(load).process_with(open, |prices, event, cx| cx.extend(prices.bill(event))))
    };
    let load = Load { records: 4 * load.records, ..load };
    twins("lookups/in_a_resource", load, job, |load| total(bills(load)))
}

fn job<F: Future<Output = u64> + Send + 'static>(
    load: Load,
    is_ordered: bool,
    look_up: impl Fn(u64) -> F + Clone + Send + 'static,
) -> Digest {
    let numbers = numbers(&environment(load), load);
    let lookup = move |number| {
        let answer = look_up(number);
        async { Ok::<_, Infallible>(answer.await) }
    };
    digest(match is_ordered {
        true => numbers.map_async(IN_FLIGHT, TIMEOUT, lookup),
        false => numbers.map_async_unordered(IN_FLIGHT, TIMEOUT, lookup),
    })
}
