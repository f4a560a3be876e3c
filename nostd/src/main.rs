//! Sums two sensors' readings, and raises an alarm for one that falls silent, on a Cortex-M4 with no
//! operating system and a heap of 16 KiB. `scripts/portability` runs it in QEMU.
//!
//! An interrupt handler pushes the readings into a sink. The main loop feeds them to a chain.

#![no_std]
#![no_main]

mod heap;
mod sensors;

use core::time::Duration;

use catchment_core::chain::Chain;
use catchment_core::time::Watermarks;
use catchment_core::windows::{Tumbling, Windowed};
use catchment_core::{BoxError, CollectingSink, OutputTag};
use cortex_m::peripheral::SYST;
use heap::HEAP;
use sensors::Reading;

const WINDOW_MILLIS: u32 = 100;
const RUN_MILLIS: i64 = 10_200;

/// The most readings that may come during one turn of the main loop.
const READINGS_PER_TURN: usize = 32;

/// A sensor that has fallen silent, and the time of the alarm.
const SILENT: OutputTag<(char, i64)> = OutputTag::new("silent");

fn run(systick: SYST) -> Result<(), BoxError> {
    let mut sums = 0;
    let mut alarms = 0;
    let mut pipeline = Chain::<Reading>::new(sensors::now)
        .assign_timestamps(|reading| reading.millis.into(), Watermarks::monotonic())
        .key_by(|reading| reading.sensor)
        .process_with_timers(
            |deadline: &mut Option<i64>, reading, cx| {
                let next = cx.current_processing_time() + timeout(reading.sensor);
                if let Some(old) = deadline.replace(next) {
                    cx.delete_processing_time_timer(old);
                }
                cx.register_processing_time_timer(next);
                cx.push(reading);
            },
            |deadline, _, cx| {
                *deadline = None;
                cx.push_to(SILENT, (*cx.key(), cx.current_processing_time()));
            },
        )
        .side_output(SILENT, |(sensor, time)| {
            check_alarm(sensor, time);
            alarms += 1;
        })
        .key_by(|reading| reading.sensor)
        .window(Tumbling::of(Duration::from_millis(WINDOW_MILLIS.into())))
        .sum(|reading| reading.value)
        .for_each(|sum| {
            check_sum(sum);
            sums += 1;
            // As if it went out through a slow port, so that readings pile up meanwhile.
            sensors::spin(5);
        })?;

    let readings = CollectingSink::try_new()?;
    let mut writer = readings.try_writer()?;
    let mut refiller = writer.try_refiller(READINGS_PER_TURN)?;
    sensors::start(systick, writer);

    let mut steady_allocations = 0;
    while sensors::now() < RUN_MILLIS {
        let taken = readings.try_take()?;
        refiller.try_refill()?;

        let allocations = HEAP.allocations();
        taken.iter().try_for_each(|&reading| pipeline.push(reading))?;
        if pipeline.next_timer().is_some_and(|time| time <= sensors::now()) {
            pipeline.poll()?;
        }
        if (1_000..sensors::last_reading('b')).contains(&sensors::now()) {
            steady_allocations += HEAP.allocations() - allocations;
        }
        // The next tick ends this, so a reading waits for a millisecond at most.
        cortex_m::asm::wfi();
    }
    let overruns = sensors::stop();
    pipeline.finish()?;

    assert_eq!((sums, alarms), (150, 2));
    assert_eq!(overruns, 0, "the handler always had room");
    assert_eq!(steady_allocations, 0, "a steady pipeline allocates nothing");
    semihosting::println!("{sums} sums, {alarms} alarms, at most {} bytes of heap", HEAP.peak());
    Ok(())
}

/// How long a sensor may be silent, in milliseconds.
///
/// As these differ, timers are set out of order from the start. Otherwise the one allocation that
/// this takes would come whenever jitter first caused it.
fn timeout(sensor: char) -> i64 {
    if sensor == 'a' { 80 } else { 50 }
}

fn check_sum(Windowed { key, window, value }: Windowed<char, u32>) {
    let start = u32::try_from(window.start()).unwrap();
    let readings = (start..start + WINDOW_MILLIS).filter_map(sensors::reading_at);
    let expected: u32 = readings.filter(|r| r.sensor == key).map(|r| r.value).sum();
    assert_eq!(value, expected, "the sum of {key} in {window:?}");
}

fn check_alarm(sensor: char, time: i64) {
    let delay = time - sensors::last_reading(sensor) - timeout(sensor);
    assert!((0..20).contains(&delay), "the alarm for {sensor} is {delay} ms late");
}

#[cortex_m_rt::entry]
fn main() -> ! {
    // SAFETY: this runs once, before anything is allocated.
    unsafe { HEAP.init() };
    run(cortex_m::Peripherals::take().unwrap().SYST).unwrap();
    assert_eq!(HEAP.used(), 0, "all memory is given back");
    semihosting::process::exit(0)
}
