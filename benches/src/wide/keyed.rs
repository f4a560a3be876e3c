//! State per key, over kinds of key and record, and degrees of parallelism.

use std::hash::Hash;
use std::hint::black_box;

use catchment_peers::data::{Event, Load};
use catchment_peers::digest::{Digest, hash};
use catchment_peers::hand::{self, PerKey, shuffle};

use super::{total, twins};
use crate::streams::{by_key, digest, environment, events};
use crate::{Section, Workload};

pub(super) fn section(load: Load) -> Section {
    let many = Load { keys: 1_000_000, ..load };
    let names: &[String] =
        Vec::from_iter((0..load.keys).map(|n| format!("customer-{n:08}"))).leak();
    let mut workloads = vec![
        reduce(load),
        process(load),
        counts("string_keys", load, |event| (names[event.key as usize].clone(), event.value)),
        counts("200_byte_records", load, |event| (event.key, [event.value; 24])),
        counts("heap_records", load, |event| (event.key, vec![event.value; 8])),
        counts("million_keys", many, plain),
        counts("skewed_keys", many, |event| (event.key >> (event.value % 20), event.value)),
        counts("one_key", Load { keys: 1, ..load }, plain),
    ];
    workloads.extend([1, 2, 8, 64].map(|parallelism| {
        counts(&format!("parallelism={parallelism:02}"), Load { parallelism, ..load }, plain)
    }));
    Section {
        title: "Keyed state",
        method: "Four million records under 1,000 keys, unless the name says otherwise. Each emits \
                 its key's count so far. Skewed keys are spread evenly over the orders of \
                 magnitude up to a million.",
        workloads,
    }
}

fn plain(event: Event) -> (u64, u64) {
    (event.key, event.value)
}

/// Emits a key and its count. The payload must have arrived, though nothing is made of it.
fn count<K, P>(count: &mut u64, (key, payload): (K, P)) -> Option<(K, u64)> {
    black_box(&payload);
    *count += 1;
    Some((key, *count))
}

/// Counts the records that `make` turns events into, with `flat_map_with_state`.
fn counts<K, P>(
    name: &str,
    load: Load,
    make: impl Fn(Event) -> (K, P) + Copy + Send + Sync + 'static,
) -> Workload
where
    K: Hash + Eq + Clone + Send + 'static,
    P: Send + 'static,
{
    fn key<K, P>(record: &(K, P)) -> &K {
        &record.0
    }
    let job = move |load: Load| {
        let records = environment(load).generate(move |subtask, _| load.events(subtask).map(make));
        digest(records.key_by_ref(key).flat_map_with_state(count))
    };
    twins(&format!("keyed/{name}"), load, job, move |load| {
        let (source, stage) = (|thread| load.events(thread).map(make), || PerKey::new(key, count));
        total(shuffle(load.parallelism, source, |record| hash(key(record)), |_| 0, stage))
    })
}

fn counts_by_hand(load: Load) -> Digest {
    let step = |so_far: &mut u64, event: Event| count(so_far, (event.key, ()));
    total(hand::by_key(load, || PerKey::new(|event: &Event| &event.key, step)))
}

fn reduce(load: Load) -> Workload {
    let job = |load| {
        let ones = events(load).map(|event| (event.key, 1_u64));
        digest(ones.key_by(|one| one.0).reduce(|a, b| (a.0, a.1 + b.1)))
    };
    twins("keyed/reduce", load, job, |load| {
        let source = |thread| load.events(thread).map(|event| (event.key, 1));
        let add = |sum: &mut u64, (key, one): (u64, u64)| {
            *sum += one;
            Some((key, *sum))
        };
        let stage = || PerKey::new(|one: &(u64, u64)| &one.0, add);
        total(shuffle(load.parallelism, source, |one| one.0, |_| 0, stage))
    })
}

fn process(load: Load) -> Workload {
    let job = |load| {
        digest(by_key(events(load)).process(|so_far: &mut Option<u64>, event, cx| {
            cx.extend(count(so_far.get_or_insert(0), (event.key, ())));
        }))
    };
    twins("keyed/process", load, job, counts_by_hand)
}
