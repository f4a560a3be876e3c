//! How many schedules of a small job the simulation tries in a second.

use catchment::Environment;
use catchment_peers::digest::Digest;

use crate::streams::collect;
use crate::workload::CATCHMENT;
use crate::{Section, Target, Unit, Workload};

const SEEDS: u64 = 200;
const RECORDS: u64 = 20;
const KEYS: u64 = 4;

pub(crate) fn section() -> Section {
    let expected = || (0..SEEDS * RECORDS).map(|n| (n % KEYS, n % RECORDS / KEYS + 1));
    let workloads = [2, 4].map(|parallelism| {
        let run = move || Vec::from_iter((0..SEEDS).map(|seed| schedule(seed, parallelism)));
        Workload::new(format!("simulation/p={parallelism}"), Unit::Each(SEEDS, "schedule"))
            .timing(CATCHMENT, run, move |runs| {
                let digest = Digest::of(runs.iter().flatten());
                assert_eq!(digest, Digest::of(expected()), "a simulated job miscounted");
                digest
            })
            .target(Target::Rate(10_000.0))
    });
    Section {
        title: "Simulation",
        method: "A schedule builds a job that counts 20 records under 4 keys, runs it on \
                 `Environment::simulated` with a seed of its own, and takes a snapshot.",
        workloads: workloads.into(),
    }
}

fn schedule(seed: u64, parallelism: usize) -> catchment::Snapshot<(u64, u64)> {
    let env = Environment::simulated(seed);
    env.set_parallelism(parallelism);
    let ones = env.from_sequence(0..RECORDS).map(|n| (n % KEYS, 1));
    collect(ones.key_by(|&(key, _)| key).reduce(|a, b| (a.0, a.1 + b.1)))
}
