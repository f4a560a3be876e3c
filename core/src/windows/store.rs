//! The contract between the window operator and where its accumulators live.

use super::function::WindowFunction;
use crate::plumbing::{Drain, Gauges, Outlet, Progress, Resolution, TimeLimit};
use crate::time::Clock;
use crate::{BoxError, KeySelector};

/// How far time has come for the windows. A window is known here by its last timestamp.
#[derive(Clone, Copy)]
pub(super) struct WindowTime {
    pub(super) watermark: i64,
    pub(super) lateness: i64,
}

impl WindowTime {
    pub(super) const START: Self = Self { watermark: i64::MIN, lateness: 0 };

    /// The watermark that ends the life of a window.
    #[inline]
    pub(super) fn expiry(self, last: i64) -> i64 {
        last.saturating_add(self.lateness)
    }

    #[inline]
    pub(super) fn is_due(self, last: i64) -> bool {
        last <= self.watermark
    }

    #[inline]
    pub(super) fn is_expired(self, last: i64) -> bool {
        self.expiry(last) <= self.watermark
    }
}

/// What the operator lends to its store.
pub(super) struct StoreContext<S, F> {
    pub(super) selector: S,
    pub(super) function: F,
    pub(super) time: WindowTime,
}

impl<S, F> StoreContext<S, F> {
    /// Counts a result as a step, finishes emitting it, and says whether firing must pause.
    #[inline(always)]
    pub(super) fn must_pause<T, K>(
        &mut self,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> bool
    where
        F: WindowFunction<T, K>,
    {
        limit.is_up_after_step()
            || self.function.resume(out, limit) == Progress::Paused
            || out.is_full()
    }
}

/// What became of a record.
pub(super) enum Added<T> {
    /// It is in its windows, and none of them is due.
    Stored,
    /// It made a window fire, or left windows for [`Store::fire`].
    Fired,
    /// It has no live window.
    Refused(T),
}

/// Where the accumulators of one kind of window live.
///
/// The operator adds records only after [`fire`](Self::fire) is `Done`. So
/// to the methods that add, a window that is due is one that has fired.
pub(super) trait Store<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> {
    /// Whether the watermark fires the windows. If not, records do.
    const GOES_BY_TIME: bool = true;

    /// Starts loading the state that a new batch will need.
    fn prefetch(&self, _records: &[T], _selector: &mut S) {}

    /// Takes the records that come next, if they need nothing but folding in and it has a quicker
    /// way than [`add`](Self::add).
    #[inline(always)]
    fn add_run(&mut self, _elements: &mut Drain<'_, T>, _cx: &mut StoreContext<S, F>) {}

    /// Like [`add_run`](Self::add_run), for records that may fire their own windows. Says whether it
    /// stopped because it [must pause](StoreContext::must_pause).
    #[inline(always)]
    fn add_firing_run(
        &mut self,
        _elements: &mut Drain<'_, T>,
        _cx: &mut StoreContext<S, F>,
        _out: &mut Outlet<F::Out>,
        _limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        Ok(Progress::Done)
    }

    /// Adds a record to its live windows. It emits for one of them at most.
    fn add(
        &mut self,
        record: T,
        timestamp: Option<i64>,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Added<T>, BoxError>;

    /// Emits the windows that are due, earliest first, and drops those that have expired. After
    /// each result it asks whether it [must pause](StoreContext::must_pause).
    #[inline(always)]
    fn fire(
        &mut self,
        _cx: &mut StoreContext<S, F>,
        _out: &mut Outlet<F::Out>,
        _limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        Ok(Progress::Done)
    }

    /// A watermark below which no window fires or expires.
    #[inline(always)]
    fn next_due(&self, _: WindowTime) -> Option<i64> {
        None
    }

    /// Reads the clock if that fires windows early, and says whether it has any to [fire](Self::fire).
    #[inline(always)]
    fn see_clock(&mut self, _: &dyn Clock) -> bool {
        false
    }

    /// A time before which the clock fires no window early.
    #[inline(always)]
    fn next_alarm(&self) -> Option<i64> {
        None
    }

    /// The watermarks that the windows can tell apart.
    fn resolution(&self, lateness: i64) -> Resolution;

    /// The spans within which timestamps make no difference to the windows.
    fn timestamp_resolution(&self) -> Option<Resolution> {
        None
    }

    /// How many entries it holds, of any kind. Its memory is in proportion, apart from spare room.
    fn size(&self) -> usize;

    /// Whether the window straight after the last to fire has records, and may well grow as large.
    fn is_refilling(&self) -> bool {
        false
    }

    /// Frees the spare room. Nothing is left to fire when this is called.
    fn shrink(&mut self);

    fn gauges(&self) -> Gauges;
}
