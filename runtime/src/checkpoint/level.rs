//! Giving all the subtasks of a keyed operator the same watermark in a checkpoint.
//!
//! They hear the same inputs, so at rest they differ only if one saw an input idle while another did
//! not. But keys change subtasks on a restore, and a window that has fired for one of a subtask's keys
//! has fired for all. So those behind are raised to the highest, as that race might have left them.

use std::sync::Arc;

use catchment_collect::engine::sync::Mutex;

#[derive(Debug)]
pub(crate) struct Level(Mutex<Watermarks>);

#[derive(Debug)]
struct Watermarks {
    /// By subtask, as of the last drain.
    seen: Vec<i64>,
    floor: i64,
}

impl Level {
    /// For subtasks that all begin at `floor`.
    pub(crate) fn new(subtasks: usize, floor: i64) -> Arc<Self> {
        Arc::new(Self(Mutex::new(Watermarks { seen: vec![floor; subtasks], floor })))
    }

    pub(crate) fn floor(&self) -> i64 {
        self.0.lock().floor
    }

    /// Has the subtasks of a job at rest rise to the highest, and says whether any must.
    pub(super) fn raise(&self) -> bool {
        let mut watermarks = self.0.lock();
        let highest = watermarks.seen.iter().copied().fold(watermarks.floor, i64::max);
        watermarks.floor = highest;
        watermarks.seen.iter().any(|&seen| seen < highest)
    }
}

/// The least watermark that one subtask may have.
pub(crate) struct Floor {
    level: Arc<Level>,
    /// `None` for the early half of a window, which only begins there.
    subtask: Option<usize>,
    has_begun: bool,
}

impl Floor {
    pub(crate) fn new(level: Arc<Level>, subtask: Option<usize>) -> Self {
        Self { level, subtask, has_begun: false }
    }

    /// The watermark that a subtask which is at `watermark` must rise to.
    pub(crate) fn rise(&mut self, watermark: i64, is_draining: bool) -> Option<i64> {
        let subtask = self.subtask.filter(|_| is_draining);
        if std::mem::replace(&mut self.has_begun, true) && subtask.is_none() {
            return None;
        }
        let mut watermarks = self.level.0.lock();
        subtask.into_iter().for_each(|subtask| watermarks.seen[subtask] = watermark);
        Some(watermarks.floor).filter(|&floor| floor > watermark)
    }
}

/// A subtask that has finished has no watermark to agree on, and the others finish before they rest.
impl Drop for Floor {
    fn drop(&mut self) {
        if let Some(subtask) = self.subtask {
            self.level.0.lock().seen[subtask] = i64::MAX;
        }
    }
}
