//! Where windows lie, if all keys share their bounds.

use alloc::string::String;
use core::iter;
use core::ops::Range;

use super::Window;
use super::finder::Finder;
use super::grid::{Grid, Pane};
use super::store::WindowTime;
use crate::BoxError;
use crate::plumbing::{Loader, Resolution, Saver};
use crate::time::clamp;

/// The bounds of [`Aligned`](super::aligned::Aligned) windows. Each window is known by an id, and
/// the ids are in the order of the windows' ends.
pub(super) trait Tiling {
    /// The pane around `timestamp`, with the ids of its first and last windows.
    ///
    /// # Errors
    /// If a user's function gives no valid window.
    fn pane_at(&mut self, timestamp: i64) -> Result<Pane, BoxError>;

    fn window_of(&self, id: i128) -> Window;

    /// The windows that hold `pane`, earliest first.
    fn ids(&self, pane: Pane) -> impl Iterator<Item = i128> + use<Self>;

    /// `pane` without its windows that have expired. Its latest must be live.
    fn live_part(&self, pane: Pane, time: WindowTime) -> Pane;

    /// Whether no window ends between these two.
    fn are_neighbours(&self, earlier: Window, later: Window) -> bool;

    /// The watermarks that the windows can tell apart.
    fn watermark_resolution(&self, lateness: i64) -> Resolution;

    /// The spans within which timestamps make no difference to the windows.
    fn timestamp_resolution(&self) -> Option<Resolution>;

    /// The windows, in the words of a [kind](crate::plumbing::Stateful::kind).
    fn describe(&self) -> String;

    fn save_id<K, V, W>(id: i128, to: &mut impl Saver<K, V, W>);

    /// Reads what [`save_id`](Self::save_id) wrote, which need not be [valid](Self::is_id).
    fn load_id<K, V, W>(from: &mut impl Loader<K, V, W>) -> Result<i128, BoxError>;

    fn is_id(&self, id: i128) -> bool;
}

/// A window's id is its start.
impl Tiling for Grid {
    #[inline(always)]
    fn pane_at(&mut self, timestamp: i64) -> Result<Pane, BoxError> {
        Ok(self.pane(timestamp))
    }

    #[inline(always)]
    fn window_of(&self, start: i128) -> Window {
        self.window(start)
    }

    #[inline(always)]
    fn ids(&self, pane: Pane) -> impl Iterator<Item = i128> + use<> {
        let grid = *self;
        iter::successors(Some(pane.earliest), move |&start| Some(grid.after(start)))
            .take_while(move |&start| start <= pane.latest)
    }

    fn live_part(&self, pane: Pane, time: WindowTime) -> Pane {
        self.without_expired(pane, time)
    }

    fn are_neighbours(&self, earlier: Window, later: Window) -> bool {
        self.after(earlier.last.into()) == later.last.into()
    }

    fn watermark_resolution(&self, lateness: i64) -> Resolution {
        self.resolution(lateness)
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        self.pane_ends()
    }

    fn describe(&self) -> String {
        Grid::describe(*self)
    }

    /// The start, cut off at `i64::MIN`. If it is that, then how much was cut off.
    fn save_id<K, V, W>(start: i128, to: &mut impl Saver<K, V, W>) {
        to.number(clamp(start));
        if let Ok(below) = u64::try_from(i128::from(i64::MIN) - start) {
            to.count(below);
        }
    }

    fn load_id<K, V, W>(from: &mut impl Loader<K, V, W>) -> Result<i128, BoxError> {
        let start = from.number()?;
        let below = if start == i64::MIN { from.count()? } else { 0 };
        Ok(i128::from(start) - i128::from(below))
    }

    fn is_id(&self, start: i128) -> bool {
        self.is_start(start)
    }
}

/// Each window is one pane. Its id has its last timestamp in the upper half and its first in the
/// lower, so the function need not be asked again.
impl<F: FnMut(i64) -> Result<Range<i64>, BoxError>> Tiling for Finder<F> {
    #[inline]
    fn pane_at(&mut self, timestamp: i64) -> Result<Pane, BoxError> {
        let Window { start, last, .. } = self.around(timestamp)?;
        let id = id_of(start, last);
        Ok(Pane { from: start, to: last, earliest: id, latest: id })
    }

    #[inline(always)]
    fn window_of(&self, id: i128) -> Window {
        Window::new(id as i64, (id >> 64) as i64)
    }

    #[inline(always)]
    fn ids(&self, pane: Pane) -> impl Iterator<Item = i128> + use<F> {
        iter::once(pane.latest)
    }

    fn live_part(&self, pane: Pane, _: WindowTime) -> Pane {
        pane
    }

    fn are_neighbours(&self, earlier: Window, later: Window) -> bool {
        earlier.end() == later.start
    }

    fn watermark_resolution(&self, _: i64) -> Resolution {
        Resolution::none().at_late_records()
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        None
    }

    fn describe(&self) -> String {
        "windows from a function".into()
    }

    fn save_id<K, V, W>(id: i128, to: &mut impl Saver<K, V, W>) {
        to.number(id as i64);
        to.number((id >> 64) as i64);
    }

    fn load_id<K, V, W>(from: &mut impl Loader<K, V, W>) -> Result<i128, BoxError> {
        Ok(id_of(from.number()?, from.number()?))
    }

    fn is_id(&self, id: i128) -> bool {
        let Window { start, last, .. } = self.window_of(id);
        start <= last
    }
}

#[inline]
fn id_of(start: i64, last: i64) -> i128 {
    i128::from(last) << 64 | i128::from(start.cast_unsigned())
}
