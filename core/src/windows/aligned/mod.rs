//! Tumbling and sliding windows, and those from a function. All keys share their bounds, so no key
//! needs a timer.

mod saved;

use alloc::borrow::Borrow;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::hash::Hash;
use core::mem;

use super::function::WindowFunction;
use super::grid::{Grid, Pane};
use super::panes::Panes;
use super::starts::Starts;
use super::store::{Added, Store, StoreContext, WindowTime};
use super::tables::Tables;
use super::tiling::Tiling;
use super::{Firing, Window, Windowed};
use crate::plumbing::{Drain, Gauges, Mark, Outlet, Progress, Resolution, TimeLimit};
use crate::time::required;
use crate::{BoxError, KeySelector};

/// How many results ahead of the one being emitted memory is loaded.
const RESULTS_AHEAD: usize = 12;

/// Fewer records than this go to their several windows more quickly one by one.
const SHORTEST_SHARED_RUN: usize = 4;

/// A window is unfired until the watermark reaches its last timestamp, lingers for the allowed
/// lateness, and then expires. It has a table once it has a record, and is then in exactly one of
/// `unfired` and `lingering`.
///
/// Unless `SLIDES`, the windows must not overlap. Each use of `panes` asks that first, so that a
/// program with only tumbling windows does not compile them.
pub(super) struct Aligned<K, A, const SLIDES: bool, G = Grid> {
    tiling: G,
    windows: Tables<K, A>,
    unfired: Starts,
    lingering: Starts,
    /// If set, it holds the records of unfired windows, and only lingering ones have tables.
    panes: Option<Panes<K, A>>,
    /// The pane of the last record, if none of its windows has fired. Any firing resets it.
    current: Option<Pane>,
    /// The slots of the tables that a record of the current pane goes to.
    targets: Vec<usize>,
    /// The window that is firing, or fired last.
    firing: Window,
    stage: Stage,
    /// What is left of that window, if its table was closed. It trades buffers with the tables.
    results: VecDeque<(K, A)>,
    /// The lingering windows that the last record has yet to fire again, latest first.
    refiring: Vec<Refiring<K>>,
}

/// Where the rest of the firing window's results come from.
#[derive(Clone, Copy)]
enum Stage {
    /// Its table was closed, so they are `results`. With none of those, nothing is firing.
    Closed,
    /// It lingers, so they are copies of its table's entries, from this index on.
    Copying { slot: usize, index: usize },
    /// Its panes are being sealed.
    Sealing { id: i128 },
    /// Its panes yield them. If it lingers, copies go to the table in this slot.
    Merging { lingers_in: Option<usize> },
}

struct Refiring<K> {
    key: K,
    window: Window,
    slot: usize,
}

impl<K: Hash + Eq + Clone, A: Clone, const SLIDES: bool> Aligned<K, A, SLIDES> {
    pub(super) fn new(grid: Grid, any_order: bool) -> Self {
        let panes = (SLIDES && any_order && grid.overlaps()).then(|| Panes::new(grid));
        Self { panes, ..Self::without_panes(grid) }
    }
}

impl<K: Hash + Eq + Clone, A: Clone, const SLIDES: bool, G: Tiling> Aligned<K, A, SLIDES, G> {
    pub(super) fn without_panes(tiling: G) -> Self {
        Self {
            tiling,
            windows: Tables::new(),
            unfired: Starts::default(),
            lingering: Starts::default(),
            panes: None,
            current: None,
            targets: Vec::new(),
            firing: Window::GLOBAL,
            stage: Stage::Closed,
            results: VecDeque::new(),
            refiring: Vec::new(),
        }
    }

    /// The slot of the table of a window that has not expired.
    #[inline]
    fn table(&mut self, id: i128, has_fired: bool) -> usize {
        let (slot, is_new) = self.windows.open(id);
        if is_new {
            let ids = if has_fired { &mut self.lingering } else { &mut self.unfired };
            ids.push(id);
        }
        slot
    }

    /// Makes current a pane none of whose windows has fired.
    #[inline]
    fn enter(&mut self, pane: Pane) {
        self.current = Some(pane);
        self.targets.clear();
        if SLIDES && let Some(panes) = &mut self.panes {
            return self.targets.push(panes.table(pane));
        }
        for id in self.tiling.ids(pane) {
            let slot = self.table(id, false);
            self.targets.push(slot);
        }
    }

    #[inline(always)]
    fn target_tables(&mut self) -> (&mut Tables<K, A>, &[usize]) {
        match &mut self.panes {
            Some(panes) if SLIDES => (&mut panes.open, &self.targets),
            _ => (&mut self.windows, &self.targets),
        }
    }

    /// The first window that has records and has not fired.
    #[inline]
    fn next_unfired(&self) -> Option<i128> {
        match &self.panes {
            Some(panes) if SLIDES => panes.next(),
            _ => self.unfired.first(),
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
        if pane.has_no_window() || cx.time.is_expired(self.tiling.window_of(pane.latest).last) {
            return Added::Refused(record);
        }
        for id in self.tiling.ids(self.tiling.live_part(pane, cx.time)) {
            let window = self.tiling.window_of(id);
            let has_fired = cx.time.is_due(window.last);
            if SLIDES && let Some(panes) = self.panes.as_mut().filter(|_| !has_fired) {
                let key = cx.selector.key(&record).into_owned();
                let acc = cx.function.start_ref(&record);
                panes.add_late(key, acc, id..=pane.latest, |acc, other| {
                    cx.function.merge(acc, other)
                });
                break;
            }
            let slot = self.table(id, has_fired);
            self.windows.add_ref(&[slot], &record, cx);
            if has_fired {
                let key = cx.selector.key(&record).into_owned();
                self.refiring.push(Refiring { key, window: window.fired(Firing::Late), slot });
            }
        }
        self.refiring.reverse();
        if self.refiring.is_empty() { Added::Stored } else { Added::Fired }
    }

    /// Emits the rest of the firing window.
    #[inline(always)]
    fn finish_window<T, S, F>(
        &mut self,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError>
    where
        F: WindowFunction<T, K, Acc = A>,
    {
        let window = self.firing;
        if SLIDES && let (Stage::Sealing { id }, Some(panes)) = (self.stage, &mut self.panes) {
            while panes.seal_next(|acc, other| cx.function.merge(acc, other)) {
                if limit.is_up_after_step() {
                    return Ok(Progress::Paused);
                }
            }
            let lingers = !cx.time.is_expired(window.last);
            self.stage = Stage::Merging { lingers_in: lingers.then(|| self.table(id, true)) };
        }
        let progress = match (&mut self.stage, &mut self.panes) {
            (Stage::Copying { slot, index }, _) => {
                let entries = self.windows.entries(*slot);
                emit_all(window, cx, out, limit, |function| {
                    let (key, acc) = entries.get(*index)?;
                    *index += 1;
                    Some((key.clone(), function.copy(acc)))
                })
            }
            (&mut Stage::Merging { lingers_in }, Some(panes)) if SLIDES => {
                emit_all(window, cx, out, limit, |function| {
                    let (key, acc) = panes.fire_next(|acc, other| function.merge(acc, other))?;
                    if let Some(slot) = lingers_in {
                        // The table is new, and each key comes once.
                        self.windows.merge(slot, key.clone(), function.copy(&acc), |_, _| ());
                    }
                    Some((key, acc))
                })
            }
            _ => emit_all(window, cx, out, limit, |_| {
                self.results.get(RESULTS_AHEAD).into_iter().for_each(|(_, acc)| F::prefetch(acc));
                self.results.pop_front()
            }),
        }?;
        if progress == Progress::Done {
            self.stage = Stage::Closed;
        }
        Ok(progress)
    }

    /// Drops the windows that have lingered long enough.
    fn expire(&mut self, time: WindowTime, mut discard: impl FnMut(A)) {
        while let Some(id) = self.lingering.first()
            && time.is_expired(self.tiling.window_of(id).last)
        {
            self.lingering.remove_first();
            self.windows.close(id, &mut self.results);
            while let Some((_, acc)) = self.results.pop_front() {
                discard(acc);
            }
        }
    }

    /// Starts firing the earliest window that is due, and says whether there was one.
    fn start_window(&mut self, time: WindowTime) -> bool {
        let due = self.next_unfired().filter(|&id| time.is_due(self.tiling.window_of(id).last));
        let Some(id) = due else { return false };
        self.firing = self.tiling.window_of(id);
        self.current = None;
        if SLIDES && let Some(panes) = &mut self.panes {
            panes.start_firing(id);
            self.stage = Stage::Sealing { id };
        } else if time.is_expired(self.firing.last) {
            self.unfired.remove_first();
            self.windows.close(id, &mut self.results);
        } else {
            self.unfired.remove_first();
            self.lingering.push(id);
            self.stage = Stage::Copying { slot: self.table(id, true), index: 0 };
        }
        true
    }
}

/// Emits for `window` the keys and accumulators that `next` gives, until it must pause.
#[inline(always)]
fn emit_all<T, K, S, F: WindowFunction<T, K>>(
    window: Window,
    cx: &mut StoreContext<S, F>,
    out: &mut Outlet<F::Out>,
    limit: &mut TimeLimit<'_>,
    mut next: impl FnMut(&mut F) -> Option<(K, F::Acc)>,
) -> Result<Progress, BoxError> {
    while let Some((key, value)) = next(&mut cx.function) {
        cx.function.emit(Windowed { key, window, value }, &mut out.at(Some(window.last)))?;
        if cx.must_pause(out, limit) {
            return Ok(Progress::Paused);
        }
    }
    Ok(Progress::Done)
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>, const SLIDES: bool, G: Tiling>
    Store<T, S, F> for Aligned<S::Key, F::Acc, SLIDES, G>
{
    #[inline(always)]
    fn add_run(&mut self, elements: &mut Drain<'_, T>, cx: &mut StoreContext<S, F>) {
        let Some(pane) = &self.current else { return };
        let Some((&last, others)) = self.targets.split_last() else { return };
        let has_others = SLIDES && !others.is_empty();
        // A key that owns memory costs more to clone than the run would save.
        if has_others && mem::needs_drop::<S::Key>() {
            return;
        }
        // The run may overtake the marks that fire nothing.
        let mut due = None;
        let count = elements.count_within(pane.from, pane.to, |mark| {
            let Mark::Watermark(watermark) = mark else { return true };
            let due = due.get_or_insert_with(|| Store::<T, S, F>::next_due(self, cx.time));
            due.is_some_and(|due| watermark < due)
        });
        if count < if has_others { SHORTEST_SHARED_RUN } else { 1 } {
            return;
        }
        let (tables, targets) = self.target_tables();
        if has_others {
            tables.add_refs(&targets[..targets.len() - 1], &elements.records()[..count], cx);
        }
        tables.add_run(last, elements, count, cx);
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
            let pane = self.tiling.pane_at(timestamp)?;
            if pane.has_no_window() || cx.time.is_due(self.tiling.window_of(pane.earliest).last) {
                return Ok(self.add_late(record, pane, cx));
            }
            self.enter(pane);
        }
        let (tables, targets) = self.target_tables();
        tables.add(if SLIDES { targets } else { &targets[..1] }, record, cx);
        Ok(Added::Stored)
    }

    #[inline(always)]
    fn fire(
        &mut self,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        while let Some(Refiring { key, window, slot }) = self.refiring.pop() {
            let value = self.windows.get(slot, &key).expect("the late record was added");
            let result = Windowed { key, window, value };
            cx.function.emit_again(result, &mut out.at(Some(window.last)))?;
            if cx.must_pause(out, limit) {
                return Ok(Progress::Paused);
            }
        }
        while self.finish_window(cx, out, limit)? == Progress::Done {
            self.expire(cx.time, |acc| cx.function.discard(acc));
            if !self.start_window(cx.time) {
                return Ok(Progress::Done);
            }
        }
        Ok(Progress::Paused)
    }

    #[inline]
    fn next_due(&self, time: WindowTime) -> Option<i64> {
        let fires = self.next_unfired().map(|id| self.tiling.window_of(id).last);
        let Some(oldest) = self.lingering.first() else { return fires };
        let expires = time.expiry(self.tiling.window_of(oldest).last);
        Some(fires.map_or(expires, |fires| fires.min(expires)))
    }

    fn resolution(&self, lateness: i64) -> Resolution {
        self.tiling.watermark_resolution(lateness)
    }

    fn timestamp_resolution(&self) -> Option<Resolution> {
        self.tiling.timestamp_resolution()
    }

    #[inline]
    fn size(&self) -> usize {
        self.windows.len() + if SLIDES { self.panes.as_ref().map_or(0, Panes::size) } else { 0 }
    }

    fn is_refilling(&self) -> bool {
        let next = self.next_unfired().map(|id| self.tiling.window_of(id));
        next.is_some_and(|next| self.tiling.are_neighbours(self.firing, next))
    }

    #[cold]
    fn shrink(&mut self) {
        self.current = None;
        self.targets = Vec::new();
        self.results = VecDeque::new();
        self.refiring = Vec::new();
        self.windows.shrink();
        self.unfired.shrink();
        self.lingering.shrink();
        if SLIDES && let Some(panes) = &mut self.panes {
            panes.shrink();
        }
    }

    fn gauges(&self) -> Gauges {
        let panes = self.panes.as_ref().filter(|_| SLIDES);
        Gauges {
            keys: self.windows.len() + self.results.len() + panes.map_or(0, Panes::keys),
            timers: self.windows.tables() + panes.map_or(0, Panes::timers),
            ..Gauges::default()
        }
    }
}
