//! The two clocks that come with the runtime.

use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use catchment_core::time::Clock;

use crate::util::lock;

/// Milliseconds since 1970, which never fall even if the system's time is set back.
pub(super) fn system() -> impl Clock {
    let origin = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let start = Instant::now();
    move || whole_millis(origin + start.elapsed())
}

fn whole_millis(time: Duration) -> i64 {
    time.as_millis().try_into().unwrap_or(i64::MAX)
}

/// A clock that starts at 0, and that only the job's handle moves.
#[derive(Debug, Default)]
pub(crate) struct VirtualClock(Mutex<Duration>);

impl VirtualClock {
    pub(crate) fn elapsed(&self) -> Duration {
        *lock(&self.0)
    }

    pub(crate) fn advance_to(&self, time: Duration) {
        let mut now = lock(&self.0);
        *now = time.max(*now);
    }
}

impl Clock for VirtualClock {
    fn now(&self) -> i64 {
        whole_millis(self.elapsed())
    }
}
