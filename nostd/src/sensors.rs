//! The SysTick interrupt, which keeps the time and takes a reading every millisecond.

use core::cell::RefCell;
use core::sync::atomic::AtomicU32;
use core::sync::atomic::Ordering::Relaxed;

use catchment_core::SinkWriter;
use cortex_m::interrupt::{self, Mutex};
use cortex_m::peripheral::SYST;
use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::exception;

const CYCLES_PER_MILLI: u32 = 168_000;

static WRITER: Mutex<RefCell<Option<SinkWriter<Reading>>>> = Mutex::new(RefCell::new(None));

// Relaxed is enough for both, since they publish nothing else.
static MILLIS: AtomicU32 = AtomicU32::new(0);
/// The readings that found no room.
static OVERRUNS: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub struct Reading {
    pub sensor: char,
    pub millis: u32,
    pub value: u32,
}

/// The sensors take turns, until each has given its last reading.
pub fn reading_at(millis: u32) -> Option<Reading> {
    let sensor = if millis.is_multiple_of(2) { 'a' } else { 'b' };
    let reading = Reading { sensor, millis, value: 1 + millis % 97 };
    (i64::from(millis) <= last_reading(sensor)).then_some(reading)
}

/// The time after which `sensor` is silent.
pub fn last_reading(sensor: char) -> i64 {
    if sensor == 'a' { 9_998 } else { 4_999 }
}

pub fn now() -> i64 {
    MILLIS.load(Relaxed).into()
}

/// Keeps the main loop busy for some ticks.
pub fn spin(millis: i64) {
    let end = now() + millis;
    while now() < end {}
}

pub fn start(mut systick: SYST, writer: SinkWriter<Reading>) {
    interrupt::free(|cs| WRITER.borrow(cs).replace(Some(writer)));
    systick.set_clock_source(SystClkSource::Core);
    systick.set_reload(CYCLES_PER_MILLI - 1);
    systick.clear_current();
    systick.enable_interrupt();
    systick.enable_counter();
}

/// Drops the writer, and returns how many readings found no room. The time goes on.
pub fn stop() -> u32 {
    drop(interrupt::free(|cs| WRITER.borrow(cs).take()));
    OVERRUNS.load(Relaxed)
}

#[exception]
fn SysTick() {
    let Some(reading) = reading_at(MILLIS.fetch_add(1, Relaxed)) else { return };
    interrupt::free(|cs| {
        if let Some(writer) = WRITER.borrow(cs).borrow_mut().as_mut()
            && writer.push_within_capacity(reading).is_err()
        {
            OVERRUNS.fetch_add(1, Relaxed);
        }
    });
}
