//! The headline workloads under criterion, one benchmark for each contender.

use std::time::Duration;

use catchment_benches::{Scale, Unit, headline};
use criterion::{Criterion, SamplingMode, Throughput};

fn main() {
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    for workload in headline(Scale(1.0)).into_iter().flat_map(|section| section.workloads) {
        let mut group = criterion.benchmark_group(workload.name);
        group.sampling_mode(SamplingMode::Flat);
        if let Unit::Each(count, _) = workload.unit {
            group.throughput(Throughput::Elements(count));
        }
        for contender in workload.contenders {
            let seconds = |runs| (0..runs).map(|_| (contender.run)().figures[0]).sum();
            group.bench_function(contender.name, |bencher| {
                bencher.iter_custom(|runs| Duration::from_secs_f64(seconds(runs)));
            });
        }
    }
    criterion.final_summary();
}
