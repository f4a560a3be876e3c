//! Sums two sensors' readings per second, on a Cortex-M4 with no operating system and no runtime.
//! `scripts/portability` runs it in QEMU.

#![no_std]
#![no_main]

use core::time::Duration;

use catchment_core::ops::assign_timestamps;
use catchment_core::ops::window::{Options, sum};
use catchment_core::plumbing::{Batch, Context, Mark, Operator, Outlet, Progress};
use catchment_core::time::Watermarks;
use catchment_core::windows::{Assigner, Tumbling, Windowed};
use catchment_core::{BoxError, ByValue, CollectingSink};
// Linked for its critical sections, which the allocator takes.
use cortex_m as _;
use embedded_alloc::LlffHeap;

#[global_allocator]
static HEAP: LlffHeap = LlffHeap::empty();

struct Reading {
    sensor: char,
    millis: i64,
    value: u32,
}

fn sum_per_second(
    readings: impl Iterator<Item = Reading>,
    sink: &CollectingSink<Windowed<char, u32>>,
) -> Result<(), BoxError> {
    let mut stamp = assign_timestamps(|r: &Reading| r.millis, Watermarks::monotonic())?;
    let mut window = Tumbling::of(Duration::from_secs(1)).operator(
        ByValue(|r: &Reading| r.sensor),
        sum(|r: &Reading| r.value),
        Options::default(),
    )?;

    let (mut input, mut stamped, mut sums) = (Batch::new(), Outlet::new(16), Outlet::new(16));
    let (cx, mut writer) = (Context::default(), sink.writer());
    for reading in readings.map(Some).chain([None]) {
        match reading {
            Some(reading) => input.push(reading, None),
            None => input.mark(Mark::Watermark(i64::MAX)),
        }
        stamp.process(&mut input, &mut stamped, &cx)?;
        let mut progress = Progress::Paused;
        while progress == Progress::Paused {
            progress = window.process(stamped.batch(), &mut sums, &cx)?;
            writer.append(sums.batch().untimed());
        }
    }
    Ok(())
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // SAFETY: this runs once, before anything is allocated.
    unsafe {
        embedded_alloc::init!(HEAP, 32 * 1024);
    }

    // Each second, sensor `a` reads 1 five times, and `b` reads the second's number five times.
    let readings = (0..1_000_u32).map(|tick| {
        let (sensor, value) = if tick % 2 == 0 { ('a', 1) } else { ('b', tick / 10) };
        Reading { sensor, millis: i64::from(tick) * 100, value }
    });
    let sink = CollectingSink::new();
    sum_per_second(readings, &sink).unwrap();

    let sums = sink.take();
    let expected = (0..100).flat_map(|second| [('a', second, 5), ('b', second, 5 * second)]);
    assert!(sums.iter().map(|s| (s.key, s.window.start() as u32 / 1_000, s.value)).eq(expected));
    semihosting::println!("{} sums, the last {:?}", sums.len(), sums.last());
    drop((sums, sink));
    assert_eq!(HEAP.used(), 0, "all memory is given back");
    semihosting::process::exit(0)
}
