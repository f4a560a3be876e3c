//! Prints what each way of getting results costs per record, by record size and parallelism.
//!
//! `cargo run --release --example overhead`

use catchment::{JobError, overhead};

fn main() -> Result<(), JobError> {
    println!("Nanoseconds per record, making and dropping it included.\n");
    println!(
        "| Record          | Parallelism | discard | CollectingSink | collect_async | Mutex<Vec> | channel |\n\
         |-----------------|------------:|--------:|---------------:|--------------:|-----------:|--------:|"
    );
    rows("8 bytes", 2_000_000, |index| index)?;
    rows("64 bytes", 1_000_000, |index| [index; 8])?;
    rows("200 bytes", 500_000, |index| [index; 25])?;
    rows("1,024 bytes", 100_000, |index| [index; 128])?;
    rows("Vec of 64 bytes", 500_000, |index| vec![index; 8])
}

fn rows<T: Send + Sync + 'static>(
    name: &str,
    records: u64,
    make: impl Fn(u64) -> T + Copy + Send + 'static,
) -> Result<(), JobError> {
    for parallelism in [1, 2, 8] {
        let costs = overhead::measure(records, parallelism, make)?;
        println!(
            "| {name:15} | {parallelism:11} | {:7.1} | {:14.1} | {:13.1} | {:10.1} | {:7.1} |",
            costs.discard,
            costs.collecting_sink,
            costs.collect_async,
            costs.mutex_vec,
            costs.channel,
        );
    }
    Ok(())
}
