//! Operators that look back over a key's records.

use catchment::windows::Global;
use catchment::{TimeDomain, Watermarks};
use catchment_peers::data::{Event, Load};
use catchment_peers::hand::{self, ExpiringCounts, Sorted, shuffle};

use super::{total, twins};
use crate::streams::{by_key, digest, environment, events, millis};
use crate::{Section, Workload};

pub(super) fn section(load: Load) -> Section {
    Section {
        title: "A key's history",
        method: "Four million events under 1,000 keys, unless the name says otherwise. The twin of \
                 `totals` sums on each thread and then merges. Sorting undoes up to a second of \
                 disorder. State expires after 200 ms.",
        workloads: vec![
            totals("totals", load),
            totals("totals_of_a_million_keys", Load { keys: 1_000_000, ..load }),
            sort(load),
            expiry(load),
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

fn sort(load: Load) -> Workload {
    /// An event's value is less than this.
    const DISORDER: i64 = 1024;
    let delayed = |event: Event| Event { time: event.time + event.value as i64, ..event };
    let job = move |load: Load| {
        let events =
            environment(load).generate(move |subtask, _| load.events(subtask).map(delayed));
        let watermarks = Watermarks::bounded_out_of_orderness(millis(DISORDER));
        digest(
            by_key(events.assign_timestamps(|e| e.time, watermarks)).sort_by_time().into_stream(),
        )
    };
    twins("history/sort", load, job, move |load| {
        let source = |thread| load.events(thread).map(delayed);
        total(shuffle(load.parallelism, source, |e| e.key, |e| e.time - DISORDER, Sorted::default))
    })
}

fn expiry(load: Load) -> Workload {
    const LIFETIME: i64 = 200;
    /// What a key finds depends on the order of its events, so they all come from one subtask.
    fn own_events(load: Load, subtask: usize) -> impl Iterator<Item = Event> {
        let keys = load.keys / load.parallelism as u64;
        let own = move |event: Event| Event { key: event.key + keys * subtask as u64, ..event };
        Load { keys, ..load }.events(subtask).map(own)
    }
    let job = |load| {
        let events = environment(load).generate(move |subtask, _| own_events(load, subtask));
        let keyed = by_key(events.assign_timestamps(|event| event.time, Watermarks::monotonic()));
        let expiring = keyed.expire_state(millis(LIFETIME), TimeDomain::EventTime);
        digest(expiring.flat_map_with_state(|count: &mut u64, event| {
            *count += 1;
            [(event.key, *count)]
        }))
    };
    twins("history/expiry", load, job, |load| {
        let (source, stage) = (|thread| own_events(load, thread), || ExpiringCounts::new(LIFETIME));
        total(shuffle(load.parallelism, source, |e| e.key, |e| e.time, stage))
    })
}
