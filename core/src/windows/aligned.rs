//! Tumbling and sliding windows. All keys share their bounds, so no key needs a timer.

use alloc::borrow::Borrow;
use alloc::collections::{BinaryHeap, VecDeque};
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::hash::Hash;
use core::{iter, mem};

use super::function::WindowFunction;
use super::grid::{Grid, Pane};
use super::panes::Panes;
use super::store::{Added, Store, StoreContext, WindowTime};
use super::tables::Tables;
use super::{Window, Windowed};
use crate::plumbing::{Drain, Gauges, Mark, Outlet, Resolution};
use crate::time::required;
use crate::{BoxError, KeySelector};

/// The starts of windows, earliest first.
type Starts = BinaryHeap<Reverse<i128>>;

/// A window is unfired until the watermark reaches its last timestamp, lingers for the allowed
/// lateness, and then expires. It has a table once it has a record, and is then in exactly one of
/// `unfired` and `lingering`.
pub(super) struct Aligned<K, A> {
    grid: Grid,
    windows: Tables<K, A>,
    unfired: Starts,
    lingering: Starts,
    /// If set, it holds the records of unfired windows, and only lingering ones have tables.
    panes: Option<Panes<K, A>>,
    /// The pane of the last record, if none of its windows has fired. Any firing resets it.
    current: Option<Pane>,
    /// The slots of the tables that a record of the current pane goes to.
    targets: Vec<usize>,
    /// The window that is being emitted.
    firing: Window,
    /// What is left of it.
    results: VecDeque<(K, A)>,
    /// The lingering windows that the last record has yet to fire again, latest first.
    refiring: Vec<Refiring<K>>,
}

struct Refiring<K> {
    key: K,
    window: Window,
    slot: usize,
}

impl<K: Hash + Eq + Clone, A: Clone> Aligned<K, A> {
    pub(super) fn new(grid: Grid, any_order: bool) -> Self {
        Self {
            grid,
            windows: Tables::new(),
            unfired: Starts::new(),
            lingering: Starts::new(),
            panes: (any_order && grid.overlaps()).then(Panes::new),
            current: None,
            targets: Vec::new(),
            firing: Window::GLOBAL,
            results: VecDeque::new(),
            refiring: Vec::new(),
        }
    }

    /// The slot of the table of a window that has not expired.
    #[inline]
    fn table(&mut self, start: i128, has_fired: bool) -> usize {
        let (slot, is_new) = self.windows.open(start);
        if is_new {
            let starts = if has_fired { &mut self.lingering } else { &mut self.unfired };
            starts.push(Reverse(start));
        }
        slot
    }

    /// Makes current a pane none of whose windows has fired.
    #[inline]
    fn enter(&mut self, pane: Pane) {
        self.current = Some(pane);
        self.targets.clear();
        if let Some(panes) = &mut self.panes {
            return self.targets.push(panes.table(pane));
        }
        for start in starts(self.grid, pane) {
            let slot = self.table(start, false);
            self.targets.push(slot);
        }
    }

    #[inline(always)]
    fn target_tables(&mut self) -> (&mut Tables<K, A>, &[usize]) {
        let tables = self.panes.as_mut().map_or(&mut self.windows, |panes| &mut panes.open);
        (tables, &self.targets)
    }

    /// The start of the first window that has records and has not fired.
    #[inline]
    fn next_unfired(&self) -> Option<i128> {
        match &self.panes {
            Some(panes) => panes.next(self.grid),
            None => self.unfired.peek().map(|&Reverse(start)| start),
        }
    }

    /// Adds a record some of whose windows have fired, or that has none.
    #[inline(never)]
    fn add_late<T, S, F>(&mut self, record: T, pane: Pane, cx: &mut StoreContext<S, F>) -> Added<T>
    where
        S: KeySelector<T, Key = K>,
        F: WindowFunction<T, K, Acc = A>,
        K: Borrow<S::Borrowed>,
    {
        let grid = self.grid;
        if pane.has_no_window() || cx.time.is_expired(grid.window(pane.latest).last) {
            return Added::Refused(record);
        }
        for start in starts(grid, grid.without_expired(pane, cx.time)) {
            let window = grid.window(start);
            let has_fired = cx.time.is_due(window.last);
            if let Some(panes) = self.panes.as_mut().filter(|_| !has_fired) {
                let key = cx.selector.key(&record).into_owned();
                let acc = cx.function.start_ref(&record);
                let more = grid.steps(start, pane.latest);
                panes.enqueue(key, acc, start, more, |acc, other| cx.function.merge(acc, other));
                break;
            }
            let slot = self.table(start, has_fired);
            self.windows.add_ref(&[slot], &record, cx);
            if has_fired {
                let key = cx.selector.key(&record).into_owned();
                self.refiring.push(Refiring { key, window, slot });
            }
        }
        self.refiring.reverse();
        if self.refiring.is_empty() { Added::Stored } else { Added::Fired }
    }

    /// Fills the empty `results` with those of the earliest window that is due, and says whether
    /// there was one. Drops expired windows on the way.
    fn take_due<T, F>(
        &mut self,
        function: &mut F,
        time: WindowTime,
        results: &mut Vec<(K, A)>,
    ) -> bool
    where
        F: WindowFunction<T, K, Acc = A>,
    {
        while let Some(&Reverse(start)) = self.lingering.peek()
            && time.is_expired(self.grid.window(start).last)
        {
            self.lingering.pop();
            self.windows.close(start, results);
            results.drain(..).for_each(|(_, acc)| function.discard(acc));
        }

        let Some(start) = self.next_unfired() else { return false };
        let window = self.grid.window(start);
        if !time.is_due(window.last) {
            return false;
        }
        self.firing = window;
        self.current = None;
        let lingers = !time.is_expired(window.last);
        if let Some(panes) = &mut self.panes {
            panes.fire(start, self.grid, results, |acc, other| function.merge(acc, other));
            if lingers {
                let slot = self.table(start, true);
                for (key, acc) in results {
                    self.windows.insert(slot, key.clone(), function.copy(acc));
                }
            }
        } else if lingers {
            self.unfired.pop();
            self.lingering.push(Reverse(start));
            let entries = self.windows.entries(start).iter();
            results.extend(entries.map(|(key, acc)| (key.clone(), function.copy(acc))));
        } else {
            self.unfired.pop();
            self.windows.close(start, results);
        }
        true
    }

    /// Like [`Store::fire_next`], when no result of the last window is left.
    #[inline(never)]
    fn fire_other<T, S, F>(
        &mut self,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<bool, BoxError>
    where
        F: WindowFunction<T, K, Acc = A>,
    {
        if let Some(Refiring { key, window, slot }) = self.refiring.pop() {
            let value = self.windows.get(slot, &key).expect("the late record was added");
            let result = Windowed { key, window, value };
            cx.function.emit_again(result, &mut out.at(Some(window.last)))?;
            return Ok(true);
        }
        // Neither conversion moves or allocates anything.
        let mut results = Vec::from(mem::take(&mut self.results));
        let is_due = self.take_due(&mut cx.function, cx.time, &mut results);
        self.results = results.into();
        Ok(is_due)
    }
}

/// The starts of the windows that hold `pane`.
fn starts(grid: Grid, pane: Pane) -> impl Iterator<Item = i128> {
    iter::successors(Some(pane.earliest), move |&start| Some(grid.after(start)))
        .take_while(move |&start| start <= pane.latest)
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> Store<T, S, F>
    for Aligned<S::Key, F::Acc>
{
    #[inline(always)]
    fn add_run(&mut self, elements: &mut Drain<'_, T>, cx: &mut StoreContext<S, F>) {
        let (Some(pane), &[slot]) = (&self.current, &self.targets[..]) else { return };
        // The run may overtake the marks that fire nothing.
        let mut due = None;
        let count = elements.count_within(pane.from, pane.to, |mark| {
            let Mark::Watermark(watermark) = mark else { return true };
            let due = due.get_or_insert_with(|| Store::<T, S, F>::next_due(self, cx.time));
            due.is_some_and(|due| watermark < due)
        });
        if count > 0 {
            self.target_tables().0.add_run(slot, elements, count, cx);
        }
    }

    #[inline(always)]
    fn add(
        &mut self,
        record: T,
        timestamp: Option<i64>,
        cx: &mut StoreContext<S, F>,
        _: &mut Outlet<F::Out>,
    ) -> Result<Added<T>, BoxError> {
        let timestamp = required(timestamp);
        if !self.current.as_ref().is_some_and(|pane| pane.contains(timestamp)) {
            let pane = self.grid.pane(timestamp);
            if pane.has_no_window() || cx.time.is_due(self.grid.window(pane.earliest).last) {
                return Ok(self.add_late(record, pane, cx));
            }
            self.enter(pane);
        }
        let (tables, targets) = self.target_tables();
        tables.add(targets, record, cx);
        Ok(Added::Stored)
    }

    #[inline(always)]
    fn fire_next(
        &mut self,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<bool, BoxError> {
        let Some((key, value)) = self.results.pop_front() else { return self.fire_other(cx, out) };
        let window = self.firing;
        cx.function.emit(Windowed { key, window, value }, &mut out.at(Some(window.last)))?;
        Ok(true)
    }

    #[inline]
    fn next_due(&self, time: WindowTime) -> Option<i64> {
        let fires = self.next_unfired().map(|start| self.grid.window(start).last);
        let Some(&Reverse(oldest)) = self.lingering.peek() else { return fires };
        let expires = time.expiry(self.grid.window(oldest).last);
        Some(fires.map_or(expires, |fires| fires.min(expires)))
    }

    fn resolution(&self, lateness: i64) -> Resolution {
        self.grid.resolution(lateness)
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        self.grid.pane_ends()
    }

    #[inline]
    fn size(&self) -> usize {
        self.windows.len() + self.panes.as_ref().map_or(0, Panes::size)
    }

    #[cold]
    fn shrink(&mut self) {
        self.current = None;
        self.targets = Vec::new();
        self.results = VecDeque::new();
        self.refiring = Vec::new();
        self.windows.shrink();
        self.unfired.shrink_to_fit();
        self.lingering.shrink_to_fit();
        if let Some(panes) = &mut self.panes {
            panes.shrink();
        }
    }

    fn gauges(&self) -> Gauges {
        let panes = self.panes.as_ref();
        Gauges {
            keys: self.windows.len() + self.results.len() + panes.map_or(0, Panes::keys),
            timers: self.windows.tables() + panes.map_or(0, Panes::timers),
            ..Gauges::default()
        }
    }
}
