//! One way of collecting, alone under criterion, for a record type of one's own.

use catchment::overhead::Way;
use criterion::{Criterion, Throughput};

const RECORDS: u64 = 100_000;

fn main() {
    let mut criterion = Criterion::default().configure_from_args();
    let make = |index| format!("order {index}");
    let mut group = criterion.benchmark_group("orders");
    group.throughput(Throughput::Elements(RECORDS)).bench_function("CollectingSink", |bencher| {
        bencher.iter(|| Way::CollectingSink.run(RECORDS, 2, make).unwrap());
    });
    group.finish();
    criterion.final_summary();
}
