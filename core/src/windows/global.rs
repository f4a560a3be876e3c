//! The one window that holds the whole input.

use alloc::collections::VecDeque;
use alloc::string::String;
use core::hash::Hash;

use super::function::WindowFunction;
use super::layout::{AllTime, Layout};
use super::saved::SavedStore;
use super::store::{Added, Store, StoreContext, WindowTime};
use super::tables::Tables;
use super::{Window, Windowed};
use crate::plumbing::{Drain, Gauges, Loader, Outlet, Progress, Resolution, Saver, TimeLimit};
use crate::{BoxError, KeySelector};

/// The window fires at the last watermark. Records that follow that open it again.
pub(super) struct WholeInput<K, A> {
    tables: Tables<K, A>,
    /// The slot of the only table, while that has entries.
    slot: Option<usize>,
    /// What is left to emit, once the table is closed.
    results: VecDeque<(K, A)>,
    /// Whether the records have timestamps, so that the results must have one too.
    is_timed: bool,
}

impl<K: Hash + Eq + Clone, A> WholeInput<K, A> {
    pub(super) fn new() -> Self {
        Self { tables: Tables::new(), slot: None, results: VecDeque::new(), is_timed: false }
    }

    /// The slot of the table, for something with this timestamp.
    #[inline(always)]
    fn open(&mut self, timestamp: Option<i64>) -> usize {
        self.is_timed = timestamp.is_some();
        *self.slot.get_or_insert_with(|| self.tables.open(0).0)
    }
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> Store<T, S, F>
    for WholeInput<S::Key, F::Acc>
{
    #[inline(always)]
    fn add_run(&mut self, elements: &mut Drain<'_, T>, cx: &mut StoreContext<S, F>) {
        if let (Some(slot), count @ 1..) = (self.slot, elements.records_before_mark()) {
            self.tables.add_run(slot, elements, count, cx);
        }
    }

    fn add(
        &mut self,
        record: T,
        timestamp: Option<i64>,
        cx: &mut StoreContext<S, F>,
        _: &mut Outlet<F::Out>,
    ) -> Result<Added<T>, BoxError> {
        let slot = self.open(timestamp);
        self.tables.add_one(slot, record, cx);
        Ok(Added::Stored)
    }

    fn fire(
        &mut self,
        cx: &mut StoreContext<S, F>,
        out: &mut Outlet<F::Out>,
        limit: &mut TimeLimit<'_>,
    ) -> Result<Progress, BoxError> {
        if self.slot.take().is_some() {
            self.tables.close(0, &mut self.results);
        }
        let window = Window::GLOBAL;
        let timestamp = self.is_timed.then_some(window.last);
        while let Some((key, value)) = self.results.pop_front() {
            cx.function.emit(Windowed { key, window, value }, &mut out.at(timestamp))?;
            if cx.must_pause(out, limit) {
                return Ok(Progress::Paused);
            }
        }
        Ok(Progress::Done)
    }

    #[inline(always)]
    fn next_due(&self, _: WindowTime) -> Option<i64> {
        self.slot.map(|_| i64::MAX)
    }

    fn resolution(&self, _: i64) -> Resolution {
        Resolution::none()
    }

    fn size(&self) -> usize {
        self.tables.len() + self.results.len()
    }

    #[cold]
    fn shrink(&mut self) {
        *self = Self::new();
    }

    fn gauges(&self) -> Gauges {
        Gauges { keys: self.tables.len() + self.results.len(), ..Gauges::default() }
    }
}

impl<T, S: KeySelector<T>, F: WindowFunction<T, S::Key>> SavedStore<T, S, F>
    for WholeInput<S::Key, F::Acc>
{
    const HAS_LATENESS: bool = false;

    fn describe(&self) -> String {
        Layout::<T>::describe(&AllTime)
    }

    fn save(
        &self,
        function: &F,
        to: &mut impl Saver<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        for (key, acc) in self.tables.iter().flat_map(|(_, entries)| entries) {
            to.key(key)?;
            // The key's next subtask may have had no record to tell this by.
            to.flag(self.is_timed);
            function.save(acc, to)?;
        }
        Ok(())
    }

    fn restore(
        &mut self,
        key: S::Key,
        cx: &mut StoreContext<S, F>,
        from: &mut impl Loader<S::Key, F::Value, F::Other>,
    ) -> Result<(), BoxError> {
        let slot = self.open(from.flag()?.then_some(Window::GLOBAL.last));
        Ok(self.tables.restore(slot, key, cx.function.load(from)?)?)
    }
}
