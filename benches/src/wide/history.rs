//! Operators that look back over a key's records.

use catchment::windows::Global;
use catchment::{ExpiringStream, KeySelector, TimeDomain, Watermarks};
use catchment_peers::data::{Event, Load};
use catchment_peers::hand::{self, ExpiringCounts, ExpiringProcess, Sorted, shuffle};

use super::{total, twins};
use crate::streams::{by_key, digest, environment, events, millis};
use crate::{Section, Workload};

pub(super) fn section(load: Load) -> Section {
    Section {
        title: "A key's history",
        method: "Four million events under 1,000 keys, unless the name says otherwise. The twin of \
                 `totals` sums on each thread and then merges. Sorting undoes up to a second of \
                 disorder. State expires after 200 ms, and `expiring_process` also removes it at one \
                 event in 16.",
        workloads: vec![
            totals("totals", load),
            totals("totals_of_a_million_keys", Load { keys: 1_000_000, ..load }),
            sort(load),
            expiry(load),
            expiring_process(load),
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

const LIFETIME: i64 = 200;

/// What a key finds depends on the order of its events, so they all come from one subtask.
fn own_events(load: Load, subtask: usize) -> impl Iterator<Item = Event> {
    let keys = load.keys / load.parallelism as u64;
    let own = move |event: Event| Event { key: event.key + keys * subtask as u64, ..event };
    Load { keys, ..load }.events(subtask).map(own)
}

fn expiring(
    load: Load,
) -> ExpiringStream<Event, impl KeySelector<Event, Key = u64, Borrowed = u64>> {
    let events = environment(load).generate(move |subtask, _| own_events(load, subtask));
    let keyed = by_key(events.assign_timestamps(|event| event.time, Watermarks::monotonic()));
    keyed.expire_state(millis(LIFETIME), TimeDomain::EventTime)
}

fn expiry(load: Load) -> Workload {
    let job = |load| {
        digest(expiring(load).flat_map_with_state(|count: &mut u64, event| {
            *count += 1;
            [(event.key, *count)]
        }))
    };
    twins("history/expiry", load, job, |load| {
        let (source, stage) = (|thread| own_events(load, thread), || ExpiringCounts::new(LIFETIME));
        total(shuffle(load.parallelism, source, |e| e.key, |e| e.time, stage))
    })
}

/// Counts a key's events until it falls silent, or one of them ends its visit.
fn expiring_process(load: Load) -> Workload {
    fn count(visit: &mut Option<u64>, event: Event) -> (u64, u64) {
        let count = visit.unwrap_or(0) + 1;
        *visit = (!event.value.is_multiple_of(16)).then_some(count);
        (event.key, count)
    }
    let job = |load| digest(expiring(load).process(|visit, e, cx| cx.push(count(visit, e))));
    twins("history/expiring_process", load, job, |load| {
        let stage = || ExpiringProcess::new(LIFETIME, count);
        total(shuffle(load.parallelism, |t| own_events(load, t), |e| e.key, |e| e.time, stage))
    })
}
