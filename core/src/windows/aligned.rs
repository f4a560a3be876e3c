//! Tumbling and sliding windows. All keys share their bounds, so no key needs a timer.

use alloc::borrow::ToOwned;
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::hash::Hash;
use core::iter;

use super::function::WindowFunction;
use super::grid::{Grid, Pane};
use super::operator::{Horizon, Store, Tools};
use super::panes::Panes;
use super::tables::Tables;
use super::{Window, Windowed};
use crate::KeySelector;
use crate::plumbing::{Batch, Element, Gauges, Outlet, Resolution};
use crate::time::TimeError;

/// Windows as `(start, slot)`, earliest first.
type Order = BinaryHeap<Reverse<(i128, usize)>>;

pub(super) struct Aligned<K, A> {
    grid: Grid,
    windows: Tables<K, A>,
    unfired: Order,
    /// The windows that have fired and wait for late records.
    lingering: Order,
    /// If set, it stands in for the windows that have not fired.
    shared: Option<Panes<K, A>>,
    /// The bounds of the last record's pane, if none of its windows has fired.
    current: Option<(i64, i64)>,
    /// The tables that a record of the current pane goes to.
    targets: Vec<usize>,
}

impl<K: Hash + Eq + Clone, A: Clone> Aligned<K, A> {
    pub(super) fn new(grid: Grid, any_order: bool) -> Self {
        Self {
            grid,
            windows: Tables::new(),
            unfired: Order::new(),
            lingering: Order::new(),
            shared: (any_order && grid.overlaps()).then(Panes::new),
            current: None,
            targets: Vec::new(),
        }
    }

    /// The table of a window that has not expired.
    #[inline]
    fn table(&mut self, start: i128, has_fired: bool) -> usize {
        let (slot, is_new) = self.windows.open(start);
        if is_new {
            let order = if has_fired { &mut self.lingering } else { &mut self.unfired };
            order.push(Reverse((start, slot)));
        }
        slot
    }

    /// Makes current a pane none of whose windows has fired.
    #[inline]
    fn enter(&mut self, pane: Pane) {
        self.current = Some((pane.from, pane.to));
        self.targets.clear();
        if let Some(shared) = &mut self.shared {
            return self.targets.push(shared.table(pane));
        }
        for start in starts(self.grid, pane) {
            let slot = self.table(start, false);
            self.targets.push(slot);
        }
    }

    #[inline(always)]
    fn target_tables(&mut self) -> (&mut Tables<K, A>, &[usize]) {
        let tables = self.shared.as_mut().map_or(&mut self.windows, |shared| &mut shared.open);
        (tables, &self.targets)
    }

    /// The first window that has records and has not fired.
    #[inline]
    fn next(&self) -> Option<i128> {
        match &self.shared {
            Some(shared) => shared.next(),
            None => self.unfired.peek().map(|&Reverse((start, _))| start),
        }
    }

    /// Drops the windows that have lingered long enough. `scratch` is empty before and after.
    #[inline]
    fn expire(&mut self, horizon: Horizon, scratch: &mut Vec<(K, A)>, mut discard: impl FnMut(A)) {
        while let Some(&Reverse((start, slot))) = self.lingering.peek()
            && horizon.is_expired(self.grid.window(start).last)
        {
            self.lingering.pop();
            self.windows.close(slot, scratch);
            scratch.drain(..).for_each(|(_, acc)| discard(acc));
        }
    }
}

fn starts(grid: Grid, pane: Pane) -> impl Iterator<Item = i128> {
    iter::successors(Some(pane.earliest), move |&start| Some(grid.after(start)))
        .take_while(move |&start| start <= pane.latest)
}

/// Adds a record some of whose windows have fired, and says whether any took it.
#[inline(never)]
fn add_late<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>>(
    store: &mut Aligned<S::Key, F::Acc>,
    record: &T,
    pane: Pane,
    Tools { selector, function, horizon }: &mut Tools<S, F>,
    out: &mut Outlet<F::Out>,
) -> bool {
    let (grid, key) = (store.grid, selector.key(record));
    let key: &S::Borrowed = &key;
    if pane.latest < pane.earliest || horizon.is_expired(grid.window(pane.latest).last) {
        return false;
    }
    let hashed = store.windows.hashed(key);
    for start in starts(grid, pane) {
        let window = grid.window(start);
        let has_fired = horizon.is_due(window.last);
        if let Some(shared) = store.shared.as_mut().filter(|_| !has_fired) {
            let entry = (key.to_owned(), function.start_ref(record));
            shared.enqueue(entry, (start, pane.latest), |acc, other| function.merge(acc, other));
            break;
        }
        if !horizon.is_expired(window.last) {
            let slot = store.table(start, has_fired);
            let acc = store.windows.add_ref(slot, hashed, record, function);
            if has_fired {
                let result = Windowed { key: key.to_owned(), window, value: function.copy(acc) };
                function.emit(result, &mut out.at(Some(window.last)));
            }
        }
    }
    true
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> Store<T, S, F>
    for Aligned<S::Key, F::Acc>
{
    fn prepare(&mut self, batch: &mut Batch<T>, tools: &mut Tools<S, F>) {
        let Some(pane) = batch.first_timestamp().map(|time| self.grid.pane(time)) else { return };
        let watermark = batch.watermark().unwrap_or(tools.horizon.watermark);
        let is_open = watermark.max(tools.horizon.watermark) < self.grid.window(pane.earliest).last;
        if !is_open || pane.latest < pane.earliest || !batch.lies_within(pane.from..=pane.to) {
            return;
        }
        if self.current != Some((pane.from, pane.to)) {
            self.enter(pane);
        }
        if let (tables, &[slot]) = self.target_tables() {
            tables.add_all(slot, &mut batch.records, tools);
            batch.times.clear();
            batch.marks.iter_mut().for_each(|(at, _)| *at = 0);
        }
    }

    #[inline(always)]
    fn absorb(
        &mut self,
        elements: &mut impl Iterator<Item = Element<T>>,
        tools: &mut Tools<S, F>,
    ) -> Option<Element<T>> {
        match (self.current, self.target_tables()) {
            (Some(pane), (tables, &[slot])) => tables.absorb(slot, pane, elements, tools),
            _ => elements.next(),
        }
    }

    #[inline]
    fn add(
        &mut self,
        record: T,
        time: Option<i64>,
        tools: &mut Tools<S, F>,
        out: &mut Outlet<F::Out>,
    ) -> Result<Option<T>, TimeError> {
        let time = time.ok_or(TimeError::NoTimestamps)?;
        if self.current.is_none_or(|(from, to)| time < from || time > to) {
            let pane = self.grid.pane(time);
            let first = self.grid.window(pane.earliest);
            if pane.latest < pane.earliest || tools.horizon.is_due(first.last) {
                return Ok((!add_late(self, &record, pane, tools, out)).then_some(record));
            }
            self.enter(pane);
        }
        let (tables, targets) = self.target_tables();
        tables.add_to_all(targets, record, tools);
        Ok(None)
    }

    #[inline]
    fn pop_due(
        &mut self,
        Tools { function, horizon, .. }: &mut Tools<S, F>,
        results: &mut Vec<(S::Key, F::Acc)>,
    ) -> Option<Window> {
        self.expire(*horizon, results, |acc| function.discard(acc));
        let start = self.next()?;
        let window = Some(self.grid.window(start)).filter(|window| horizon.is_due(window.last))?;
        let lingers = !horizon.is_expired(window.last);
        self.current = None;
        if let Some(shared) = &mut self.shared {
            shared.fire(start, self.grid, results, |acc, other| function.merge(acc, other));
            if lingers {
                let slot = self.table(start, true);
                for (key, acc) in results {
                    self.windows.insert(slot, key.clone(), function.copy(acc));
                }
            }
        } else if let Some(Reverse((_, slot))) = self.unfired.pop() {
            if lingers {
                self.lingering.push(Reverse((start, slot)));
                let entries = self.windows.entries(slot).iter();
                results.extend(entries.map(|(key, acc)| (key.clone(), function.copy(acc))));
            } else {
                self.windows.close(slot, results);
            }
        }
        Some(window)
    }

    fn next_due(&self) -> Option<i64> {
        self.next().map(|start| self.grid.window(start).last)
    }

    fn resolution(&self, lateness: i64) -> Resolution {
        self.grid.resolution(lateness)
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        self.grid.pane_ends()
    }

    fn gauges(&self) -> Gauges {
        let shared = self.shared.as_ref();
        Gauges {
            keys: self.windows.len() + shared.map_or(0, Panes::keys),
            timers: self.windows.tables() + shared.map_or(0, Panes::timers),
            ..Gauges::default()
        }
    }
}
