//! Each kind of window as a list of a record's windows, for a store that serves them all.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::{Range, RangeInclusive};

use super::Window;
use super::finder::Finder;
use super::grid::{Grid, Pane};
use super::tiling::Tiling;
use crate::BoxError;
use crate::plumbing::Resolution;
use crate::time::{TimeError, required};

/// Says which windows a record is in.
pub trait Layout<T>: Send + 'static {
    /// Whether a record has one window, which merges with those that it overlaps or touches.
    const MERGES: bool = false;

    /// Whether the only window is the global one, for which no record is late.
    const IS_GLOBAL: bool = false;

    /// The windows, in the words of a [kind](crate::plumbing::Stateful::kind).
    fn describe(&self) -> String;

    /// The watermarks that the windows can tell apart.
    fn resolution(&self, _lateness: i64) -> Resolution {
        if Self::IS_GLOBAL { Resolution::none() } else { Resolution::all() }
    }

    /// The spans within which timestamps make no difference to the windows.
    fn timestamp_resolution(&self) -> Option<Resolution> {
        None
    }

    /// If `windows` has one, as [`assign`](Self::assign) left it: that, and timestamps that would get
    /// just the same.
    #[inline(always)]
    fn last_window(&self, _windows: &[Window]) -> Option<(Window, RangeInclusive<i64>)> {
        None
    }

    /// Makes `windows` those of the record, earliest first. It is as the last call left it.
    ///
    /// # Errors
    /// If a user's function gives no valid window. That fails the job.
    fn assign(
        &mut self,
        record: &T,
        timestamp: Option<i64>,
        windows: &mut Vec<Window>,
    ) -> Result<(), BoxError>;
}

pub(super) struct OnGrid {
    grid: Grid,
    /// That of the last record.
    pane: Option<Pane>,
}

impl OnGrid {
    pub(super) fn new(grid: Grid) -> Self {
        Self { grid, pane: None }
    }

    #[inline(never)]
    fn enter(&mut self, timestamp: i64, windows: &mut Vec<Window>) {
        let pane = self.pane.insert(self.grid.pane(timestamp));
        windows.clear();
        let mut start = pane.earliest;
        while start <= pane.latest {
            windows.push(self.grid.window(start));
            start = self.grid.after(start);
        }
    }
}

impl<T> Layout<T> for OnGrid {
    fn describe(&self) -> String {
        self.grid.describe()
    }

    fn resolution(&self, lateness: i64) -> Resolution {
        self.grid.resolution(lateness)
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        self.grid.pane_ends()
    }

    #[inline(always)]
    fn last_window(&self, windows: &[Window]) -> Option<(Window, RangeInclusive<i64>)> {
        let (&[window], Some(pane)) = (windows, &self.pane) else { return None };
        Some((window, pane.from..=pane.to))
    }

    #[inline(always)]
    fn assign(
        &mut self,
        _: &T,
        timestamp: Option<i64>,
        windows: &mut Vec<Window>,
    ) -> Result<(), BoxError> {
        let timestamp = required(timestamp);
        if !self.pane.as_ref().is_some_and(|pane| pane.contains(timestamp)) {
            self.enter(timestamp, windows);
        }
        Ok(())
    }
}

impl<T, F> Layout<T> for Finder<F>
where
    F: FnMut(i64) -> Result<Range<i64>, BoxError> + Send + 'static,
{
    fn describe(&self) -> String {
        Tiling::describe(self)
    }

    #[inline(always)]
    fn assign(
        &mut self,
        _: &T,
        timestamp: Option<i64>,
        windows: &mut Vec<Window>,
    ) -> Result<(), BoxError> {
        set_only(windows, self.around(required(timestamp))?);
        Ok(())
    }
}

/// Sessions, with the function that gives a record's gap.
pub(super) struct Gaps<G> {
    pub(super) of: G,
    /// What that gives, if it is the same for all records.
    pub(super) fixed: Option<i64>,
}

impl<G> Gaps<G> {
    pub(super) fn describe(&self) -> String {
        self.fixed
            .map_or("sessions with dynamic gaps".into(), |gap| format!("sessions with gap {gap}"))
    }
}

impl<T, G: FnMut(&T) -> Result<i64, TimeError> + Send + 'static> Layout<T> for Gaps<G> {
    const MERGES: bool = true;

    fn describe(&self) -> String {
        Self::describe(self)
    }

    #[inline(always)]
    fn assign(
        &mut self,
        record: &T,
        timestamp: Option<i64>,
        windows: &mut Vec<Window>,
    ) -> Result<(), BoxError> {
        let start = required(timestamp);
        set_only(windows, Window::new(start, start.saturating_add((self.of)(record)? - 1)));
        Ok(())
    }
}

pub(super) struct AllTime;

impl<T> Layout<T> for AllTime {
    const IS_GLOBAL: bool = true;

    fn describe(&self) -> String {
        "the global window".into()
    }

    #[inline(always)]
    fn assign(&mut self, _: &T, _: Option<i64>, windows: &mut Vec<Window>) -> Result<(), BoxError> {
        set_only(windows, Window::GLOBAL);
        Ok(())
    }
}

#[inline(always)]
fn set_only(windows: &mut Vec<Window>, window: Window) {
    windows.clear();
    windows.push(window);
}
