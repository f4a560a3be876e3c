//! A job's source of processing time.

use std::sync::Arc;
use std::time::Duration;

use catchment_collect::engine::sync::{Instant, Mutex, SystemTime};
use catchment_core::time::Clock;
use crossbeam_utils::atomic::AtomicCell;

/// Which clock an environment gives its jobs.
#[derive(Clone)]
pub(crate) enum ClockChoice {
    System,
    Virtual,
    Custom(Arc<dyn Clock>),
}

/// The clock of one job.
pub(crate) struct JobClock {
    pub(crate) clock: Arc<dyn Clock>,
    /// The same clock, if the job's handle moves it.
    pub(crate) movable: Option<Arc<VirtualClock>>,
}

impl JobClock {
    pub(crate) fn new(choice: &ClockChoice) -> Self {
        let mut movable = None;
        let clock: Arc<dyn Clock> = match choice {
            ClockChoice::System => Arc::new(system_clock()),
            ClockChoice::Virtual => movable.insert(Arc::<VirtualClock>::default()).clone(),
            ClockChoice::Custom(clock) => clock.clone(),
        };
        Self { clock, movable }
    }
}

fn system_clock() -> impl Clock {
    let start = Instant::now();
    let wall = || SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    SteadyClock::new(move || start.elapsed(), wall)
}

/// How often the system's time is read.
const SYNC_INTERVAL: Duration = Duration::from_millis(100);

/// Milliseconds since 1970 that never fall: monotonic time, plus an offset that only rises. So it
/// catches up after the machine was suspended, and runs on if the system's time is set back.
struct SteadyClock<M, W> {
    monotonic: M,
    wall: W,
    offset: AtomicCell<i64>,
    /// The monotonic time at which to read the wall clock again.
    next_sync: AtomicCell<i64>,
}

impl<M: Fn() -> Duration, W: Fn() -> Duration> SteadyClock<M, W> {
    fn new(monotonic: M, wall: W) -> Self {
        Self { monotonic, wall, offset: i64::MIN.into(), next_sync: 0.into() }
    }

    #[cold]
    fn sync(&self) {
        // In this order, a delay between the two readings cannot put the clock ahead.
        let wall = (self.wall)();
        let monotonic = (self.monotonic)();
        self.offset.fetch_max(whole_millis(wall.saturating_sub(monotonic)));
        self.next_sync.store(whole_millis(monotonic + SYNC_INTERVAL));
    }
}

impl<M, W> Clock for SteadyClock<M, W>
where
    M: Fn() -> Duration + Send + Sync,
    W: Fn() -> Duration + Send + Sync,
{
    #[inline]
    fn now(&self) -> i64 {
        let monotonic = whole_millis((self.monotonic)());
        if monotonic >= self.next_sync.load() {
            self.sync();
        }
        monotonic.saturating_add(self.offset.load())
    }
}

#[inline]
fn whole_millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

/// A clock that starts at 0, and that only the job's handle moves.
#[derive(Debug, Default)]
pub(crate) struct VirtualClock(Mutex<Duration>);

impl VirtualClock {
    pub(crate) fn elapsed(&self) -> Duration {
        *self.0.lock()
    }

    pub(crate) fn advance_to(&self, time: Duration) {
        let mut now = self.0.lock();
        *now = time.max(*now);
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> i64 {
        whole_millis(self.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_catches_up_after_a_suspend_and_never_falls() {
        let [monotonic, wall] = [0, 1_000].map(AtomicCell::new);
        let seconds = |cell: &AtomicCell<u64>| Duration::from_secs(cell.load());
        let clock = SteadyClock::new(|| seconds(&monotonic), || seconds(&wall));
        let at = |monotonic_seconds, wall_seconds| {
            monotonic.store(monotonic_seconds);
            wall.store(wall_seconds);
            clock.now() / 1_000
        };
        assert_eq!(at(0, 1_000), 1_000);
        assert_eq!(at(1, 4_601), 4_601, "suspended for an hour");
        assert_eq!(at(2, 500), 4_602, "the system's time was set back");
    }
}
