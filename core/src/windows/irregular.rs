//! Tumbling windows whose bounds come from a function. All keys share them.

use alloc::collections::VecDeque;
use core::hash::Hash;
use core::ops::Range;

use super::finder::Finder;
use super::function::WindowFunction;
use super::store::{Added, Store, StoreContext, WindowTime};
use super::tables::Tables;
use super::{Firing, Window, Windowed};
use crate::plumbing::{Drain, Gauges, Mark, Outlet, Progress, Resolution, TimeLimit};
use crate::state::Timeline;
use crate::time::required;
use crate::{BoxError, KeySelector};

/// A window has a table once it has a record, and is then in exactly one of `unfired` and
/// `lingering`. No two overlap, so their order is also that of their ends.
pub(super) struct IrregularTables<K, A, G> {
    finder: Finder<G>,
    tables: Tables<K, A>,
    unfired: Timeline<Window, ()>,
    lingering: Timeline<Window, ()>,
    /// The window of the last record and the slot of its table, if it has not fired.
    current: Option<(Window, usize)>,
    /// The window that is firing, or fired last.
    firing: Window,
    /// What is left of that window, if its table was closed. It trades buffers with the tables.
    results: VecDeque<(K, A)>,
    /// If it lingers, the slot of its table and the index of the next entry to copy.
    copying: Option<(usize, usize)>,
}

impl<K: Hash + Eq + Clone, A, G> IrregularTables<K, A, G> {
    pub(super) fn new(finder: Finder<G>) -> Self {
        Self {
            finder,
            tables: Tables::new(),
            unfired: Timeline::default(),
            lingering: Timeline::default(),
            current: None,
            firing: Window::GLOBAL,
            results: VecDeque::new(),
            copying: None,
        }
    }

    /// The slot of the table of a window that has not expired.
    #[inline]
    fn table(&mut self, window: Window, has_fired: bool) -> usize {
        let (slot, is_new) = self.tables.open(window.start.into());
        if is_new {
            if has_fired { &mut self.lingering } else { &mut self.unfired }.insert(window, ());
        }
        slot
    }

    /// The next key and accumulator of the firing window.
    #[inline(always)]
    fn next_result(&mut self, copy: impl FnOnce(&A) -> A) -> Option<(K, A)> {
        let Some((slot, index)) = self.copying.take() else { return self.results.pop_front() };
        let (key, acc) = self.tables.entries(slot).get(index)?;
        self.copying = Some((slot, index + 1));
        Some((key.clone(), copy(acc)))
    }

    /// Drops the windows that have lingered long enough.
    fn expire(&mut self, time: WindowTime, mut discard: impl FnMut(A)) {
        while let Some(window) =
            self.lingering.first().filter(|window| time.is_expired(window.last))
        {
            self.lingering.pop_first();
            self.tables.close(window.start.into(), &mut self.results);
            self.results.drain(..).for_each(|(_, acc)| discard(acc));
        }
    }

    /// Starts firing the earliest window that is due, and says whether there was one.
    fn start_window(&mut self, time: WindowTime) -> bool {
        let Some(window) = self.unfired.first().filter(|window| time.is_due(window.last)) else {
            return false;
        };
        self.unfired.pop_first();
        (self.firing, self.current) = (window, None);
        if time.is_expired(window.last) {
            self.tables.close(window.start.into(), &mut self.results);
        } else {
            self.lingering.insert(window, ());
            self.copying = Some((self.table(window, true), 0));
        }
        true
    }
}

impl<T, S, F, G> Store<T, S, F> for IrregularTables<S::Key, F::Acc, G>
where
    S: KeySelector<T>,
    F: WindowFunction<T, S::Key>,
    G: FnMut(i64) -> Result<Range<i64>, BoxError>,
{
    #[inline(always)]
    fn add_run(&mut self, elements: &mut Drain<'_, T>, cx: &mut StoreContext<S, F>) {
        let Some((window, slot)) = self.current else { return };
        // The run may overtake the marks that fire nothing.
        let due = Store::<T, S, F>::next_due(self, cx.time);
        let fires_nothing = |mark| !matches!(mark, Mark::Watermark(time) if Some(time) >= due);
        if let count @ 1.. = elements.count_within(window.start, window.last, fires_nothing) {
            self.tables.add_run(slot, elements, count, cx);
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        record: T,
        timestamp: Option<i64>,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Added<T>, BoxError> {
        let window = self.finder.around(required(timestamp))?;
        if cx.time.is_expired(window.last) {
            return Ok(Added::Refused(record));
        }
        let has_fired = cx.time.is_due(window.last);
        let slot = self.table(window, has_fired);
        let late_key = has_fired.then(|| cx.selector.key(&record).into_owned());
        self.tables.add_one(slot, record, cx);
        let Some(key) = late_key else {
            self.current = Some((window, slot));
            return Ok(Added::Stored);
        };
        let value = self.tables.get(slot, &key).expect("the late record was added");
        let window = window.fired(Firing::Late);
        cx.function.emit_again(Windowed { key, window, value }, &mut out.at(Some(window.last)))?;
        Ok(Added::Fired)
    }

    fn fire(
        &mut self,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        loop {
            let window = self.firing;
            while let Some((key, value)) = self.next_result(|acc| cx.function.copy(acc)) {
                cx.function
                    .emit(Windowed { key, window, value }, &mut out.at(Some(window.last)))?;
                if cx.must_pause(out, limit) {
                    return Ok(Progress::Paused);
                }
            }
            self.expire(cx.time, |acc| cx.function.discard(acc));
            if !self.start_window(cx.time) {
                return Ok(Progress::Done);
            }
        }
    }

    #[inline]
    fn next_due(&self, time: WindowTime) -> Option<i64> {
        let fires = self.unfired.first().map(|window| window.last);
        let expires = self.lingering.first().map(|window| time.expiry(window.last));
        fires.into_iter().chain(expires).min()
    }

    fn resolution(&self, _: i64) -> Resolution {
        Resolution::none().at_late_records()
    }

    #[inline]
    fn size(&self) -> usize {
        self.tables.len()
    }

    fn is_refilling(&self) -> bool {
        self.unfired.first().is_some_and(|next| next.start == self.firing.end())
    }

    #[cold]
    fn shrink(&mut self) {
        self.current = None;
        self.results = VecDeque::new();
        self.tables.shrink();
    }

    fn gauges(&self) -> Gauges {
        let keys = self.tables.len() + self.results.len();
        Gauges { keys, timers: self.tables.tables(), ..Gauges::default() }
    }
}
