//! Operators that look back over a key's records.

use catchment::windows::Global;
use catchment_peers::data::Load;
use catchment_peers::hand;

use super::{total, twins};
use crate::streams::{by_key, digest, events};
use crate::{Section, Workload};

pub(super) fn section(load: Load) -> Section {
    Section {
        title: "A key's history",
        method: "Four million events under 1,000 keys, unless the name says otherwise. The twin of \
                 `totals` sums on each thread and then merges.",
        workloads: vec![
            totals("totals", load),
            totals("totals_of_a_million_keys", Load { keys: 1_000_000, ..load }),
        ],
    }
}

fn totals(name: &str, load: Load) -> Workload {
    let job = |load| {
        let sums = by_key(events(load)).window(Global).sum(|event| event.value);
        digest(sums.map(|sum| (sum.key, sum.value)))
    };
    twins(&format!("history/{name}"), load, job, |load| total(hand::totals(load)))
}
