//! Finding windows with a user's function.

use core::ops::Range;

use super::Window;
use crate::BoxError;
use crate::state::Timeline;
use crate::time::TimeError;

/// How many windows are remembered.
const MAX_KNOWN: usize = 256;

/// Calls the function for each window and not for each record, since calendars are slow.
pub(super) struct Finder<F> {
    function: F,
    /// The starts of recent windows, by their last timestamps.
    known: Timeline<i64, i64>,
    len: usize,
}

impl<F: FnMut(i64) -> Result<Range<i64>, BoxError>> Finder<F> {
    pub(super) fn new(function: F) -> Self {
        Self { function, known: Timeline::default(), len: 0 }
    }

    /// The window around `timestamp`.
    #[inline]
    pub(super) fn around(&mut self, timestamp: i64) -> Result<Window, BoxError> {
        match self.known.at_or_after(timestamp) {
            Some((last, &mut start)) if start <= timestamp => Ok(Window::new(start, last)),
            _ => self.find(timestamp),
        }
    }

    #[cold]
    fn find(&mut self, timestamp: i64) -> Result<Window, BoxError> {
        let range = (self.function)(timestamp)?;
        // As in `Window::end`, the end of time stands for all beyond it.
        let last = if range.end == i64::MAX { i64::MAX } else { range.end.saturating_sub(1) };
        if range.is_empty() || !(range.start..=last).contains(&timestamp) {
            return Err(TimeError::OutsideWindow { timestamp, window: range }.into());
        }
        // Windows that overlap would make the results depend on what is remembered.
        for edge in [range.start, last] {
            let other = (self.function)(edge)?;
            if other != range {
                return Err(TimeError::OverlappingWindows {
                    window: range,
                    timestamp: edge,
                    other,
                }
                .into());
            }
        }
        if self.len == MAX_KNOWN {
            self.known.pop_first();
            self.len -= 1;
        }
        self.len += usize::from(self.known.insert(last, range.start));
        Ok(Window::new(range.start, last))
    }
}
